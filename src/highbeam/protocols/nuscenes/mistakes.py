"""Mistakes of convention, which leave a valid file and a mysteriously low score.

Each is tested only on the boxes that can tell it from a correct result.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import pi, radians, tau

import polars as pl

from highbeam.detection.headings import ROTATION, angle_between, rotation, yaw
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.columns import CENTER
from highbeam.protocols.nuscenes.filters import label_class, measure_ranges
from highbeam.protocols.nuscenes.geometry import near_pairs
from highbeam.protocols.nuscenes.settings import FilterSettings, NuScenesSettings
from highbeam.quality.duplicates import check_duplicates
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Check, Finding

_SAME_OBJECT_M = 1.0
_LONG_RATIO = 1.5
_SAME_HEADING = radians(15)
_PLACE = pl.format("sample {}, box {}", "sample", "row")


def recognise_mistakes(batch: Batch, settings: NuScenesSettings) -> Batch:
    boxes = _confident(batch)
    pairs = _pairs(boxes, batch.labels, settings)
    size = pl.format("width {}, length {}", pl.col("width").round(2), pl.col("length").round(2))
    return batch.noting(
        check_duplicates(boxes, ["sample_index", "category", "score", *CENTER], _PLACE),
        *_of_positions(boxes, settings),
        _quaternion_order(boxes, pairs),
        _test(checks.SIZE_SWAPPED, pairs, pl.lit(True), pl.col("width") > pl.col("length"), size),
        *_of_headings(pairs, settings),
    )


def recognise_misplacement(batch: Batch, settings: FilterSettings) -> Batch:
    """For a task that scores the centres alone."""
    return batch.noting(*_of_positions(_confident(batch), settings))


def _confident(batch: Batch) -> pl.DataFrame:
    """The predictions above half of their sample's best score."""
    confident = batch.predictions.filter(
        pl.col("score") >= pl.col("score").max().over("sample_index") / 2
    )
    boxes = measure_ranges(Batch(batch.samples, batch.labels, confident)).predictions
    ego = batch.samples.select("sample", "ego_x", "ego_y", "ego_yaw")[boxes["sample_index"]]
    return boxes.hstack(ego).with_columns(rotation().struct.field(*ROTATION))


def _of_positions(boxes: pl.DataFrame, settings: FilterSettings) -> Iterator[Finding]:
    centre = pl.format("centre ({}, {})", pl.col("x").round(1), pl.col("y").round(1))
    range_m, reach_m = pl.col("range_m").fill_nan(None), max(settings.class_range.values())
    yield _test(
        checks.WRONG_FRAME,
        boxes,
        telling=_norm("ego_x", "ego_y") > 2 * reach_m,
        offends=_norm("x", "y") < range_m,
        shown=centre,
    )
    yield _test(checks.OUT_OF_RANGE, boxes, range_m.is_not_null(), range_m > 2 * reach_m, centre)


def _quaternion_order(boxes: pl.DataFrame, pairs: pl.DataFrame) -> Finding:
    # Upright is (cos, 0, 0, sin). In the other order it reads (0, 0, sin, cos), and a half turn
    # is the same in both.
    finding = _test(
        checks.QUATERNION_ORDER,
        boxes,
        telling=_norm("qw", "qx", "qy") > 0.2 * _norm(*ROTATION),
        offends=_norm("qw", "qx") < _norm("qy") / 4,
        shown=pl.format("rotation [{}]", pl.concat_str(pl.col(ROTATION).round(3), separator=", ")),
    )
    return _explaining(finding, pairs, _along(2 * pl.arctan2("qy", "qz"), pl.col("true_yaw"), tau))


def _pairs(boxes: pl.DataFrame, labels: pl.DataFrame, settings: NuScenesSettings) -> pl.DataFrame:
    """The predictions that lie on a long label of their class, with that label's `true_yaw`."""
    long = labels.filter(pl.col("length") > _LONG_RATIO * pl.col("width"))
    prediction, label, _ = near_pairs(boxes, long, _SAME_OBJECT_M)
    true = long.select(true_class=label_class(settings), true_yaw=yaw(), true_row="row")[label]
    pairs = boxes[prediction].hstack(true).filter(pl.col("category") == pl.col("true_class"))
    return pairs.with_columns(yaw=yaw()).sort("sample_index", "row", "true_row")


def _of_headings(pairs: pl.DataFrame, settings: NuScenesSettings) -> Iterator[Finding]:
    found, true = pl.col("yaw"), pl.col("true_yaw")
    shown = pl.format("yaw {} where the label has {}", found.round(2), true.round(2))
    across, backwards = _along(found, true + pi / 2, pi), _along(found, true + pi, tau)
    unlike_a_mirror = angle_between(-true, true + pi / 2, pi) > 2 * _SAME_HEADING
    for check, telling, offends in (
        (checks.YAW_TURNED, unlike_a_mirror, across),
        (checks.YAW_REVERSED, pl.lit(True), backwards),
    ):
        yield _explaining(_test(check, pairs, telling, offends, shown), pairs, offends)
    for (frame, turned), check in checks.YAW_MIRRORED.items():
        if frame == "global" and settings.frame == "ego":
            continue
        axis = pl.col("ego_yaw") if frame == "ego" else pl.lit(0.0)
        mirrored = 2 * axis - true - turned * pi / 2
        telling = angle_between(mirrored, true, pi / 2) > 1.5 * _SAME_HEADING
        finding = _test(check, pairs, telling, _along(found, mirrored, pi), shown)
        yield _explaining(finding, pairs, _along(found, mirrored, tau))


def _test(
    check: Check, boxes: pl.DataFrame, telling: pl.Expr, offends: pl.Expr, shown: pl.Expr
) -> Finding:
    return check.test(boxes.filter(telling), offends, _PLACE + ": " + shown)


def _explaining(finding: Finding, pairs: pl.DataFrame, mended: pl.Expr) -> Finding:
    """Counted over all the pairs, because each mistake is told by different ones."""
    return replace(finding, explains=pairs.select(mended.sum()).item())


def _along(a: pl.Expr, b: pl.Expr, period: float) -> pl.Expr:
    return angle_between(a, b, period) < _SAME_HEADING


def _norm(*columns: str) -> pl.Expr:
    return pl.sum_horizontal(pl.col(columns) ** 2).sqrt()
