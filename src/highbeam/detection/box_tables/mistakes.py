"""The shared recognisers of mistakes, in the terms of a user's own tables."""

from collections.abc import Collection, Mapping
from typing import TypeVar

import polars as pl

from highbeam.detection.box_tables.filters import STEPS
from highbeam.detection.box_tables.settings import BoxTableSettings
from highbeam.detection.mistakes import BY_VOLUME, Aspect, Recogniser
from highbeam.schemas.benchmark import Step

S = TypeVar("S", bound=BoxTableSettings)

SCORED_BY: Mapping[str, tuple[Aspect, ...]] = {
    "iou_3d": BY_VOLUME,
    "iou_bev": ("footprint",),
    "center_distance": (),
}

_SIZES = "dx, dy and dz are the length along the heading, the width and the height."
_REMEDIES = {
    "size_order": f"The sizes of one table seem to be in another order, such as l, h, w. {_SIZES}",
    "width_length_swapped": f"Width and length seem swapped in one table. {_SIZES}",
    "origin_differs": "One table seems to give z at the bottom face, as mmdet3d does. Set `origin` "
    "for both tables, and `prediction_origin` where the predictions differ, to center or bottom.",
    "classes_swapped": "The tables seem to name or number their classes differently. Mend one, or "
    "join the names by category_map.",
}


def recogniser(
    settings: BoxTableSettings, scored: Collection[Aspect], **columns: pl.Expr
) -> Recogniser:
    """It passes over ignored boxes. `scored` and `columns` are as in `Recogniser`."""
    columns = {"x": pl.when(~pl.col("ignore")).then("x"), **columns}
    classes = settings.listed_classes or None
    return Recogniser(columns, scored=scored, classes=classes, remedies=_REMEDIES)


def steps_with(recognise: Step[S]) -> dict[str, Step[S]]:
    """Mistakes are looked for before the filters, which would drop boxes in another frame."""
    center, rename, *filtering = STEPS.items()
    return dict([center, rename, ("recognise mistakes", recognise), *filtering])
