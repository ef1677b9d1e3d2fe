"""Input far past a stated limit is refused by the real command, under caps on memory and CPU."""

import base64
import gzip
import json
import resource
import struct
import subprocess
import sys
import zlib

import polars as pl
import pytest

from tests.faults.launcher import PATIENCE_S
from tests.nights import CARS

pytestmark = pytest.mark.slow

# The cap is on address space, of which the libraries' threads reserve 1.8 GB in the smallest run.
MEMORY_BYTES, CPU_SECONDS = 3 << 30, 30


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))


def submission(folder, synthetic, value):
    """The synthetic submission, gzipped, with the pieces of `value` for its first sample."""
    with open(synthetic.candidate) as original:
        document = json.load(original)
    document["results"][next(iter(document["results"]))] = "HERE"
    before, after = json.dumps(document).encode().split(b'"HERE"')
    with gzip.open(path := folder / "submission.json.gz", "wb", compresslevel=1) as stream:
        stream.writelines([before, *value, after])
    return "nuscenes", "--truth", synthetic.truth, "--split", "demo", "--predictions", path


def a_huge_sample(folder, synthetic):
    return submission(folder, synthetic, [b"[", *[b"0," * 2**19] * 100, b"0]"])


def deep_nesting(folder, synthetic):
    return submission(folder, synthetic, [b"[" * 10**6, b"]" * 10**6])


def a_crowded_sample(folder, _):
    """All against all, its overlaps alone would take 80 GB."""
    crowd = CARS[[0] * 100_000].with_columns(score=pl.lit(0.5))
    crowd.write_parquet(path := folder / "boxes.parquet")
    return "boxes", "--truth", path, "--predictions", path


def an_endless_line(folder, _):
    CARS.write_csv(truth := folder / "truth.csv")
    with open(path := folder / "predictions.csv", "wb") as stream:
        stream.truncate(2 * MEMORY_BYTES)
    return "boxes", "--truth", truth, "--predictions", path


def a_huge_image(folder, _):
    """A PNG whose header promises ten gigapixels."""
    chunks = [b"IHDR" + struct.pack(">2I5B", 10**5, 10**5, 8, 0, 0, 0, 0), b"IDAT", b"IEND"]
    png = b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )
    (path := folder / "key.json").write_text(json.dumps({1: [base64.b64encode(png).decode()] * 2}))
    return "lyft", "--truth", path, "--predictions", path


@pytest.mark.parametrize(
    ("write", "status", "limit"),
    [
        (a_huge_sample, 2, "limit of 67,108,864 bytes"),
        (deep_nesting, 2, "nests too deeply"),
        (a_crowded_sample, 3, "20,000"),
        (an_endless_line, 2, "limit of 1,048,576 bytes"),
        (a_huge_image, 3, "limit of 33,177,600"),
    ],
)
def test_input_past_a_limit_is_refused(tmp_path, synthetic, write, status, limit):
    arguments = "evaluate", *write(tmp_path, synthetic), "--output", tmp_path / "run"

    ended = subprocess.run(
        [sys.executable, "-m", "highbeam", *arguments],
        preexec_fn=cap,
        capture_output=True,
        text=True,
        timeout=PATIENCE_S,
    )

    assert limit in ended.stderr
    assert ended.returncode == status
    assert not (tmp_path / "run" / "run.json").exists()
