"""Predictions as they are packed for Waymo's server, and with the columns of version 2."""

import tarfile

import polars as pl
import pytest

import highbeam
from highbeam.bridge.waymo import encode_frame
from highbeam.protocols.waymo import Waymo
from highbeam.protocols.waymo.reading import inputs, objects
from highbeam.synthetic.waymo import make_frames
from tests.plain_runs import run_plainly

FRAMES = list(make_frames(8, 10, 20, reach_m=45))
PREDICTED = [encode_frame("a", n, **frame.predictions) for n, frame in enumerate(FRAMES)]
TASK, ACCOUNT, OBJECT_TYPES = b"\x08\x02", b"\x12\x07Example", b"\x60\x01"


def submission(frames, head=TASK + ACCOUNT):
    content, length = b"".join(frames), bytearray()
    left = len(content)
    while left >= 0x80:
        length.append(left & 0x7F | 0x80)
        left >>= 7
    return head + b"\x5a" + bytes([*length, left]) + content + OBJECT_TYPES


@pytest.fixture
def score(tmp_path):
    truth = tmp_path / "gt.bin"
    truth.write_bytes(b"".join(encode_frame("a", n, **f.truth) for n, f in enumerate(FRAMES)))

    def score(name, content=None):
        if content is not None:
            (tmp_path / name).write_bytes(content)
        return run_plainly(Waymo, truth, tmp_path / name).metrics

    return score


@pytest.fixture
def expected(score):
    metrics = score("plain.bin", b"".join(PREDICTED))
    assert metrics["maph_l2"] > 0
    return metrics


@pytest.fixture
def packed(tmp_path):
    (folder := tmp_path / "shards").mkdir()
    for number in range(3):
        (folder / f"part{number}").write_bytes(submission(PREDICTED[number::3]))
    (folder / "part3").write_bytes(TASK + ACCOUNT)
    (folder / "._part0").write_bytes(b"\x00\x05\x16\x07 Mac OS X")
    for name, mode in (("shards.tar.gz", "w:gz"), ("shards.tgz", "w:gz"), ("shards.tar", "w")):
        with tarfile.open(tmp_path / name, mode) as archive:
            archive.add(folder, "shards")
    return tmp_path


@pytest.mark.parametrize("name", ["shards", "shards.tar.gz", "shards.tgz", "shards.tar"])
def test_shards_score_as_their_objects(score, expected, packed, name):
    assert score(name) == expected


@pytest.mark.parametrize("head", [TASK + ACCOUNT, ACCOUNT, b""])
def test_one_shard_needs_no_task_and_no_account(score, expected, head):
    assert score("part0", submission(PREDICTED, head)) == expected


@pytest.mark.parametrize(
    ("name", "kept"), [("shards.tar.gz", -4), ("shards.tar.gz", 5000), ("shards/part1", -300)]
)
def test_a_submission_that_is_cut_short_is_refused(score, packed, name, kept):
    (packed / name).write_bytes((packed / name).read_bytes()[:kept])
    with pytest.raises(highbeam.InputError, match=f"{name} is (cut short|not a whole gzip)"):
        score(name.removesuffix("/part1"))


@pytest.mark.parametrize(
    ("content", "is_cut"),
    [
        (submission(PREDICTED), True),
        (submission(PREDICTED[:4]) + submission(PREDICTED[4:]), False),
    ],
    ids=["one", "two in a file"],
)
def test_a_large_shard_is_read_in_spans(tmp_path, content, is_cut):
    def rows(name, content):
        (tmp_path / name).write_bytes(content)
        spans = objects.objects_spans(str(tmp_path / name), span_bytes=3000)
        pieces = [piece.rows for span in spans for piece in span.read(inputs.PREDICTION_COLUMNS)]
        return pl.concat(pieces).rows(), len(spans) > 1

    assert rows("part0", content) == (rows("plain.bin", b"".join(PREDICTED))[0], is_cut)


def test_predictions_with_version_2_columns_need_a_score_and_no_points(score, expected, tmp_path):
    names = [*(f"{part}.{axis}" for part in ("center", "size") for axis in "xyz"), "heading"]
    table = pl.concat(
        pl.DataFrame(own["boxes"], [f"[LiDARBoxComponent].box.{n}" for n in names]).with_columns(
            pl.lit("a").alias("key.segment_context_name"),
            pl.lit(number).alias("key.frame_timestamp_micros"),
            pl.Series("[LiDARBoxComponent].type", own["types"]),
            pl.Series("score", own["scores"]),
            pl.lit(own.get("overlap_with_nlz", False)).alias("overlap_with_nlz"),
        )
        for number, own in enumerate(frame.predictions for frame in FRAMES)
    )
    table.write_parquet(tmp_path / "scored.parquet")
    assert score("scored.parquet") == expected
    table.drop("score").write_parquet(tmp_path / "bare.parquet")
    with pytest.raises(highbeam.InputError, match="score"):
        score("bare.parquet")
