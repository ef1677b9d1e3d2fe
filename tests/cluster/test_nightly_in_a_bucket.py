import io
import subprocess
import sys

import polars as pl
import pytest

from tests.cluster.s3 import BUCKET
from tests.nights import Site

pytestmark = pytest.mark.cluster


def test_overlapping_invocations_leave_a_whole_history_in_a_bucket(s3, tmp_path):
    site = Site(tmp_path / "site")
    for day, found in {2: 100, 3: 101, 4: 60}.items():
        site.deliver(day, found)

    def at_once(*days):
        command = [sys.executable, "-m", "highbeam"]
        jobs = [subprocess.Popen([*command, *site.arguments(day)]) for day in days]
        return [job.wait() for job in jobs]

    predictions = s3.upload(site.folder / "predictions", "predictions")
    site.configure(
        output=f"s3://{BUCKET}/nightly",
        predictions=predictions + "/*/{date}.csv",
        beam_flags=s3.flags,
    )
    assert at_once(2, 3, 2) == [0, 0, 0]
    assert at_once(4, 5) == [4, 2]
    stored = s3.objects("nightly/")
    assert at_once(2) == [0]
    assert s3.objects("nightly/") == stored
    nights = pl.read_parquet(io.BytesIO(stored["history.parquet"]))
    first, second, *rest = nights["status"]
    assert (first, rest) == ("baseline", ["failed", "missing"])
    assert second in ("passed", "baseline")  # It may be judged before the first has a score.
    assert all(f"{run}/run.json" in stored for run in nights["run"].drop_nulls())
    assert not any(s3.secret.encode() in content for content in stored.values())
