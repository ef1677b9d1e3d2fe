import pytest

from highbeam.protocols.boxes import Boxes
from tests.detection.warehouse_runs import FOUND, TRUTH
from tests.plain_runs import run_plainly


@pytest.fixture
def score(tmp_path):
    def run(truth=TRUTH, found=FOUND, benchmark=Boxes, shards=2, **settings):
        truth.write_csv(tmp_path / "t.csv")
        found.write_parquet(tmp_path / "p.parquet")
        return run_plainly(
            benchmark, tmp_path / "t.csv", tmp_path / "p.parquet", shards=shards, **settings
        )

    return run
