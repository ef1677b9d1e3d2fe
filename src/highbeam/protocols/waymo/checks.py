"""What warns in a Waymo run, beside the checks on any table of boxes."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from highbeam.detection import box_tables
from highbeam.protocols.waymo.filters import known_class
from highbeam.protocols.waymo.settings import CLASSES, WaymoSettings
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import Check, Finding

_NEAR_M = 3.0

NO_SIZE = replace(
    box_tables.SIZE_NOT_POSITIVE,
    severity="warning",
    remedy="As in the official tool, such a box counts and matches nothing.",
)
NO_SCORE = Check("no_score", "error", "predictions have no score", "Give every prediction one.")
SCORE_RANGE = Check(
    "score_out_of_range",
    "warning",
    "predictions have a score that is not from 0 to 1",
    "As in the official tool, one above 1 takes part at every cut-off, and a negative or NaN one "
    "at none. If these are logits, apply a sigmoid.",
)
UNKNOWN_TYPE = Check(
    "unknown_class",
    "warning",
    "boxes have a type that Waymo does not score, and are left out",
    f"The types are 1 to 4: {', '.join(CLASSES)}.",
)
NO_LABELS = Check(
    "no_labels",
    "error",
    "runs have no label that counts",
    "A label needs a known type, and num_lidar_points_in_box above 0. Check that --truth and "
    "--predictions are not exchanged.",
)
WRONG_FRAME = Check(
    "wrong_frame",
    "warning",
    f"frames have their best prediction over {_NEAR_M:g} m from every label",
    "Boxes are in the vehicle's frame, with x forward, y left and z up. These seem to be in "
    "another, such as the world's or a camera's, or to belong to other timestamps.",
    tolerance=0.75,
    min_examined=10,
)
SIZE_SWAPPED = Check(
    "width_length_swapped",
    "warning",
    "predictions on long labels are wider than long",
    "The length lies along the heading. In a Box message, field 4 is the width and 5 the length.",
    tolerance=0.5,
    min_examined=10,
)
BOTTOM_CENTRE = Check(
    "origin_differs",
    "warning",
    "predictions that lie on a label are half its height above or below it",
    "z is the centre of a box. If the predictions give the bottom face, as mmdetection3d does in "
    "memory, --set prediction_origin=bottom.",
    tolerance=0.5,
    min_examined=10,
)


def check_scores(predictions: pl.DataFrame, place: pl.Expr) -> Iterator[Finding]:
    score = pl.col("score")
    yield NO_SCORE.test(predictions, score.is_null(), place)
    yield SCORE_RANGE.test(predictions, ~score.is_between(0, 1), pl.format("{}: {}", place, score))


def check_types(boxes: pl.DataFrame, place: pl.Expr) -> Finding:
    unknown = known_class(boxes).is_null()
    return UNKNOWN_TYPE.test(boxes, unknown, pl.format("{}: type {}", place, "class"))


def check_totals(totals: Totals) -> Iterator[Finding]:
    read, kept = totals.counts[0].labels, totals.counts[-1].labels
    yield NO_LABELS.found([] if kept else [f"{read:,} were read"], examined=1)


def recognise_mistakes(batch: Batch, _: WaymoSettings) -> Batch:
    """Looks at each frame's best predictions."""
    best = batch.predictions.filter(pl.col("score") == pl.max("score").over("sample", "class"))
    pairs = box_tables.best_on_labels(replace(batch, predictions=best))
    apart = ((pl.col("x") - pl.col("x_right")) ** 2 + (pl.col("y") - pl.col("y_right")) ** 2).sqrt()
    frames = (
        best.sort("score", descending=True, maintain_order=True)
        .unique("sample", keep="first")
        .select("sample", "x", "y")
        .join(batch.labels.select("sample", "x", "y"), "sample")
        .group_by("sample")
        .agg(apart=apart.min().round(1))
        .sort("sample")
    )
    return batch.noting(
        WRONG_FRAME.test(
            frames, pl.col("apart") > _NEAR_M, pl.format("{}: {} m", "sample", "apart")
        ),
        SIZE_SWAPPED.test(
            pairs.filter(pl.col("dx_label") > 1.5 * pl.col("dy_label")),
            pl.col("dy") > pl.col("dx"),
            pl.format(
                "{}: length {}, width {}", "sample", pl.col("dx").round(2), pl.col("dy").round(2)
            ),
        ),
        box_tables.check_origin(pairs, BOTTOM_CENTRE),
    )
