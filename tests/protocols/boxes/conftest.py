import polars as pl
import pytest

from highbeam.protocols.boxes import Boxes
from tests.plain_runs import run_plainly


@pytest.fixture
def run(tmp_path):
    def save(name, rows, ending):
        table, path = pl.DataFrame(rows, infer_schema_length=None), tmp_path / f"{name}.{ending}"
        writers = {
            "parquet": table.write_parquet,
            "csv": table.write_csv,
            "feather": table.write_ipc,
        }
        writers.get(ending, table.write_ndjson)(path)
        return str(path)

    def run(truth, predictions, benchmark=Boxes, ending="parquet", **settings):
        for name in settings.keys() & {"poses", "ignore_zones"}:
            settings[name] = save(name, settings[name], ending)
        paths = save("truth", truth, ending), save("predictions", predictions, ending)
        return run_plainly(benchmark, *paths, **settings)

    return run
