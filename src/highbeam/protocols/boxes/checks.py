"""The checks that `boxes` adds to those on any table of boxes."""

import polars as pl

from highbeam.detection.box_tables import best_on_labels, check_origin
from highbeam.detection.box_tables.classes import tallied
from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.benchmark import Batch, Totals
from highbeam.schemas.checks import Check, Finding

FEW_LABELS = Check(
    "few_labels",
    "warning",
    "classes have too few labels to fill the 41 recall slots",
    "With r11 and r40, even a perfect result then scores below 1. Score more samples, or "
    "--set interpolation=all.",
)
SIZE_ORDER = Check(
    "size_order",
    "warning",
    "predictions that lie on a label fit it far better with dy and dz exchanged",
    "The sizes of one table seem to be in l, h, w order. dx, dy and dz are length, width and "
    "height.",
    tolerance=0.5,
    min_examined=10,
)
ORIGIN_DIFFERS = Check(
    "origin_differs",
    "warning",
    "predictions that lie on a label are half its height above or below it",
    "One table seems to give z at the bottom face, as mmdet3d does. Set `origin` for both tables, "
    "and `prediction_origin` where the predictions differ, to center or bottom.",
    tolerance=0.5,
    min_examined=10,
)


def check_conventions(batch: Batch, _: BoxSettings) -> Batch:
    """Looks for faults that every box shares, which would otherwise show only as a low AP."""
    pairs = best_on_labels(batch)
    as_given = _ratio("dy", "dy_label") + _ratio("dz", "dz_label")
    exchanged = _ratio("dz", "dy_label") + _ratio("dy", "dz_label")
    return batch.noting(
        SIZE_ORDER.test(
            pairs.filter(_ratio("dy_label", "dz_label") > 0.1),
            2 * exchanged < as_given,
            pl.format(
                "sample {}, {}: dy and dz are {} and {}, and the label's {} and {}",
                *("sample", "class", "dy", "dz", "dy_label", "dz_label"),
            ),
        ),
        check_origin(pairs, ORIGIN_DIFFERS),
    )


def check_recall_slots(totals: Totals, settings: BoxSettings) -> list[Finding]:
    if settings.interpolation == "all":
        return []
    labels = tallied("labels", totals)
    scored = [name for name in settings.listed_classes or sorted(labels) if labels[name]]
    few = (f"{name} has {labels[name]}" for name in scored if labels[name] < SLOTS)
    return [FEW_LABELS.found(few, examined=len(scored))]


def _ratio(one: str, other: str) -> pl.Expr:
    return (pl.col(one) / pl.col(other)).log().abs()
