"""The checks that `boxes` adds to those on any table of boxes."""

import polars as pl

from highbeam.detection.box_tables.classes import tallied
from highbeam.detection.mistakes import BY_VOLUME, Aspect, Recogniser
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

_SCORED_BY: dict[str, tuple[Aspect, ...]] = {"iou_3d": BY_VOLUME, "iou_bev": ("footprint",)}
_SCORED_BY_ERRORS: tuple[Aspect, ...] = ("footprint", "height", "direction")
_SIZES = "dx, dy and dz are the length along the heading, the width and the height."
_REMEDIES = {
    "size_order": f"The sizes of one table seem to be in another order, such as l, h, w. {_SIZES}",
    "width_length_swapped": f"Width and length seem swapped in one table. {_SIZES}",
    "origin_differs": "One table seems to give z at the bottom face, as mmdet3d does. Set `origin` "
    "for both tables, and `prediction_origin` where the predictions differ, to center or bottom.",
    "classes_swapped": "The tables seem to name or number their classes differently. Mend one, or "
    "join the names by category_map.",
}


def recognise_mistakes(batch: Batch, settings: BoxSettings) -> Batch:
    return Recogniser(
        {"x": pl.when(~pl.col("ignore")).then("x")},
        scored={*_SCORED_BY.get(settings.criterion, ()), *_SCORED_BY_ERRORS * settings.errors},
        classes=settings.listed_classes or None,
        remedies=_REMEDIES,
    )(batch)


def check_recall_slots(totals: Totals, settings: BoxSettings) -> list[Finding]:
    if settings.interpolation == "all":
        return []
    labels = tallied("labels", totals)
    scored = [name for name in settings.listed_classes or sorted(labels) if labels[name]]
    few = (f"{name} has {labels[name]}" for name in scored if labels[name] < SLOTS)
    return [FEW_LABELS.found(few, examined=len(scored))]
