"""The graph's own checks stop a result that a fault has spoilt."""

from dataclasses import replace

import polars as pl
import pytest

import highbeam
from highbeam.protocols import boxes
from highbeam.storage import files

BOX = {"sample": "a", "class": "chair", "x": 0.0, "y": 0.0, "z": 0.0, "yaw": 0.0}
ROOM = pl.DataFrame([BOX | {"dx": 1.0, "dy": 1.0, "dz": 1.0}])


def evaluate(output):
    predictions = ROOM.with_columns(score=0.9)
    highbeam.evaluate("boxes", truth=ROOM, predictions=predictions, output=output)


def test_records_that_the_storage_loses_block_the_run(tmp_path, monkeypatch):
    def lose_a_row(path, content, write=files.write, **options):
        write(path, content.filter(kind="label") if "class=chair" in path else content, **options)

    monkeypatch.setattr(files, "write", lose_a_row)
    with pytest.raises(highbeam.QualityError, match="chair: 2 written, 1 stored"):
        evaluate(tmp_path)
    assert not (tmp_path / "run.json").exists()


def test_a_metric_outside_its_range_blocks_the_run(tmp_path, monkeypatch):
    def finish(*arguments, finish=boxes.BENCHMARK.finish):
        scores = finish(*arguments)
        return replace(scores, metrics={**scores.metrics, "mAP@0.25": 1.5})

    monkeypatch.setattr(boxes, "BENCHMARK", replace(boxes.BENCHMARK, finish=finish))
    with pytest.raises(highbeam.QualityError, match=r"mAP@0\.25 is 1\.5"):
        evaluate(tmp_path)
    assert not (tmp_path / "run.json").exists()
