import polars as pl
import pytest

import highbeam
from examples import fleet
from tests.protocols.boxes.logs import DRIVES, clean_tables, logs


def test_bags_score_as_the_same_boxes_in_clean_tables(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame([fleet.DEPOT]).write_csv("zones.csv")
    for drive in DRIVES:
        fleet.record(drive, tmp_path / "bags")
    found, poses = "found.csv", "poses.parquet"
    flags = ("--topic", "/old/objects", "--output", found, "--poses", poses)
    assert command("convert", "rosbag", "bags", *flags).status == 0

    def metrics(truth, predictions, output, **more):
        rules = {"criterion": "center_distance", "thresholds": [0.15], "class_range": {"car": 40}}
        inputs = {"truth": truth, "predictions": predictions, "output": output}
        return highbeam.evaluate("boxes", **inputs, settings=rules | more).metrics

    expected = metrics(*clean_tables(compensated=True), "clean")
    assert 0.5 < expected["mAP@0.15"] < 1
    assert pytest.approx(expected, abs=1e-12) == metrics(
        logs()[0],
        found,
        "recorded",
        poses=poses,
        timestamp_unit="ns",
        prediction_frame="ego",
        compensate_motion=True,
        ignore_zones="zones.csv",
        category_map={"bicycle": "cyclist"},
    )
