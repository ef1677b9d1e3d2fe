"""A bug that is planted in a run blocks its result."""

import json
import math
from dataclasses import replace

import pytest

import highbeam
from highbeam.protocols import boxes
from highbeam.storage import files
from tests.nights import CARS, METRIC


def blocking_checks(output):
    with pytest.raises(highbeam.QualityError):
        highbeam.evaluate(
            "boxes", truth=CARS, predictions=CARS.with_columns(score=0.9), output=output
        )
    assert not (output / "run.json").exists()
    checks = json.loads((output / "quality.json").read_text())["checks"]
    return {check["name"]: check["examples"] for check in checks if not check["passed"]}


def test_a_record_that_is_lost_on_its_way_to_the_disk(tmp_path, monkeypatch):
    def lose_a_record(path, content, write=files.write, **options):
        write(path, content.head(-1) if "/class=car/" in path else content, **options)

    monkeypatch.setattr(files, "write", lose_a_record)

    assert blocking_checks(tmp_path)["records_read_back"] == ["car: 240 written, 239 stored"]


def test_metrics_outside_their_range(tmp_path, monkeypatch):
    wrong = {METRIC: 1.001, "mAP@0.25": -0.001, "AP/car@0.5": math.nan}

    def miscalculate(*arguments, finish=boxes.Boxes.finish):
        scores = finish(*arguments)
        return replace(scores, metrics={**scores.metrics, **wrong, "AP/car@0.25": None})

    monkeypatch.setattr(boxes.Boxes, "finish", miscalculate)

    ((name, examples),) = blocking_checks(tmp_path).items()
    assert name == "metrics_in_range"
    assert sorted(examples) == sorted(f"{metric} is {value}" for metric, value in wrong.items())
