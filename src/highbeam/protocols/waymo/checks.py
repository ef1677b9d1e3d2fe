"""What warns in a Waymo run, beside the checks on any table of boxes."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import polars as pl

from highbeam.detection.box_tables.checks import MAX_MAGNITUDE, SIZE_NOT_POSITIVE
from highbeam.detection.mistakes import WHOLE_BOX, Recogniser
from highbeam.protocols.waymo.filters import HAS_LEVEL, known_class
from highbeam.protocols.waymo.settings import CLASSES, WaymoSettings
from highbeam.quality.coverage import check_any_label, check_any_prediction
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.checks import Check, Finding

NO_SIZE = replace(
    SIZE_NOT_POSITIVE,
    severity="warning",
    remedy="As in the official tool, such a box counts and matches nothing.",
)
NO_SCORE = Check("no_score", "error", "predictions have no score", "Give every prediction one.")
NO_POINT_COUNT = Check(
    "no_point_count",
    "error",
    "labels have neither a count of points nor a difficulty",
    "One of the two decides whether a label counts, and at which level. Give it.",
)
NEGATIVE_POINT_COUNT = Check(
    "negative_point_count",
    "mistake",
    "labels have a negative count of points",
    "As in the official tool, they are dropped. For a count that is not known, leave the cell "
    "empty and give the label a difficulty.",
    tolerance=0.1,
)
SCORE_RANGE = Check(
    "score_out_of_range",
    "warning",
    "predictions have a score that is not from 0 to 1",
    "As in the official tool, one above 1 takes part at every cut-off, and a negative or NaN one "
    "at none.",
)
SCORES_NOT_FRACTIONS = Check(
    "scores_not_fractions",
    "mistake",
    "predictions have a score below 0 or above 1",
    "They seem to be logits or percentages, and the cut-offs run from 0 to 1. Apply a sigmoid, or "
    "divide by 100.",
    tolerance=0.5,
    min_examined=10,
)
UNKNOWN_TYPE = Check(
    "unknown_class",
    "warning",
    "boxes have a type that Waymo does not score, and are left out",
    f"The types are 1 to 4: {', '.join(CLASSES)}.",
)
UNBOUNDED = Check(
    "unbounded_box",
    "warning",
    f"predictions have a value that is infinite or beyond {MAX_MAGNITUDE:g}",
    "As in the official tool, such a box counts and matches nothing. Look for an overflow in the "
    "model's box decoder.",
)
CAMERA_DIFFERS = Check(
    "camera_name",
    "error",
    "predicted frames are in the truth only under another camera_name",
    "The camera is part of a frame's key, so nothing would match. For 3D detection, leave "
    "camera_name unset in both files.",
)
ON_EMPTY_LABELS = Check(
    "labels_without_points",
    "warning",
    "false positives with a score of 0.5 or more lie on labels without lidar points",
    "As in the official tool, such labels are dropped, and a box on one is false. So even the "
    "labels do not score 1 against themselves, unless those without points are left out.",
    tolerance=0.5,
)

recognise_mistakes = Recogniser(
    # Signs are in no mean and few models predict them, so it is no news that none is found.
    label_columns={"class": pl.when(pl.col("class") != "sign").then("class")},
    scored=WHOLE_BOX,
    remedies={
        "wrong_frame": "Boxes are in the vehicle's frame, with x forward, y left and z up.",
        "width_length_swapped": "The length lies along the heading. In a Box message, field 4 is "
        "the width and 5 the length.",
        "origin_differs": "z is the centre of a box. If the predictions give the bottom face, as "
        "mmdetection3d does in memory, --set prediction_origin=bottom.",
        "classes_swapped": "The types are 1 vehicle, 2 pedestrian, 3 sign and 4 cyclist.",
    },
)


def check_scores(predictions: pl.DataFrame, place: pl.Expr) -> Iterator[Finding]:
    score = pl.col("score")
    yield NO_SCORE.test(predictions, score.is_null(), place)
    for check in (SCORE_RANGE, SCORES_NOT_FRACTIONS):
        yield check.test(predictions, ~score.is_between(0, 1), pl.format("{}: {}", place, score))


def check_points(labels: pl.DataFrame, place: pl.Expr) -> Iterator[Finding]:
    points = pl.col("points")
    yield NO_POINT_COUNT.test(labels, points.is_null() & ~HAS_LEVEL, place)
    yield NEGATIVE_POINT_COUNT.test(labels, points < 0, place)


def check_types(boxes: pl.DataFrame, place: pl.Expr) -> Finding:
    unknown = known_class(boxes).is_null()
    return UNKNOWN_TYPE.test(boxes, unknown, pl.format("{}: type {}", place, "class"))


def check_totals(totals: Totals, settings: WaymoSettings) -> Iterator[Finding]:
    hint = (
        "One counts if it has a known type, and num_lidar_points_in_box above 0. Are --truth and "
        "--predictions exchanged?"
    )
    yield check_any_label(totals.counts[-1].labels, totals, hint)
    yield check_any_prediction(totals, settings)


def check_cameras(labelled: Iterable[str], predicted: Sequence[str]) -> Finding:
    """Frames of both kinds may be meant, so only a wholesale difference is reported."""
    known = set(labelled)
    if not known.isdisjoint(predicted):
        return Finding(CAMERA_DIFFERS, len(predicted), 0)
    by_moment = {_moment(name): name for name in sorted(known)}
    lines = (
        f"the predictions have {name}, and the truth {by_moment[_moment(name)]}"
        for name in predicted
        if _moment(name) in by_moment
    )
    return CAMERA_DIFFERS.found(lines, examined=len(predicted))


def _moment(sample: str) -> str:
    return sample.partition("/camera-")[0]
