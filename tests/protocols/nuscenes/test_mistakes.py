"""Warnings about predictions that are valid, and probably not what their author meant."""

from math import pi

import polars as pl
import pytest

from highbeam.protocols.nuscenes.columns import LABELS, PREDICTIONS
from highbeam.protocols.nuscenes.mistakes import recognise_mistakes
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import pool
from tests.nuscenes_cases import box


def cars(headings, **fields):
    return [box(x=3.0 * n - 30, yaw=heading, **fields) for n, heading in enumerate(headings)]


def findings(labels, predictions, ego_yaw=0.0, **settings):
    samples = pl.DataFrame({"sample": ["s"], "ego_x": 0.0, "ego_y": 0.0, "ego_yaw": ego_yaw})
    tables = (
        pl.DataFrame(boxes, schema).with_columns(row=pl.int_range(pl.len()))
        for boxes, schema in ((labels, LABELS), (predictions, PREDICTIONS))
    )
    return recognise_mistakes(Batch(samples, *tables), NuScenesSettings(**settings)).findings


def warnings(*shards):
    totals = pool(finding for shard in shards for finding in shard)
    return [each.check.name for each in totals if each.failed > each.check.allowed(each.examined)]


@pytest.mark.parametrize("frame", ["global", "ego"])
def test_two_equal_remedies_are_offered_once_in_the_frame_of_the_boxes(frame):
    shard = findings(cars([0.4] * 12), cars([-0.4] * 12), frame=frame)
    assert warnings(shard) == [f"yaw_mirrored_in_{frame}_frame"]


def test_the_remedy_that_mends_most_boxes_of_the_whole_run_is_the_only_one():
    # A mirror reverses the cars that cross, and only the few others tell the two mistakes apart.
    crossing = findings(cars([pi / 2] * 20), cars([-pi / 2] * 20), ego_yaw=1.0)
    askew = findings(cars([0.4] * 10), cars([-0.4] * 10), ego_yaw=1.0)
    assert warnings(crossing) == ["yaw_off_by_180_degrees"]
    assert warnings(crossing, crossing, askew) == ["yaw_mirrored_in_global_frame"]


@pytest.mark.parametrize("scale", [1, 2.0**600, 2.0**-600])
def test_a_quaternion_in_another_order_gets_no_remedy_for_its_yaw(scale):
    labels = cars([pi / 2] * 12)
    reordered = [b | {"qw": 0.0, "qy": b["qz"] * scale, "qz": b["qw"] * scale} for b in labels]
    assert warnings(findings(labels, reordered)) == ["quaternion_order"]


def test_repeated_predictions_warn_and_other_classes_of_one_box_do_not():
    labels = cars([0.4] * 12)
    assert warnings(findings(labels, labels * 2)) == ["duplicate_predictions"]
    assert warnings(findings(labels, labels + cars([0.4] * 12, category="truck"))) == []
