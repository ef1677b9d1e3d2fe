"""nuScenes' boxes, as the recognisers of mistakes read them."""

from collections.abc import Collection

import polars as pl

from highbeam.detection.headings import yaw
from highbeam.detection.mistakes import Aspect, Recogniser
from highbeam.protocols.nuscenes.filters import label_class
from highbeam.protocols.nuscenes.settings import FilterSettings
from highbeam.schemas.benchmark import Batch

_COLUMNS = {
    "sample": pl.col("sample_index"),
    "class": pl.col("category"),
    "dx": pl.col("length"),
    "dy": pl.col("width"),
    "dz": pl.col("height"),
    "yaw": yaw(),
}
_SIZE_ORDER = "The order is width, length, height, and the length lies along the heading."
_REMEDIES = {
    "wrong_frame": "Move centres, rotations and velocities to the global frame, through "
    "calibrated_sensor and ego_pose.",
    "out_of_range": "Check their frame and units against the truth's, and the setting frame.",
    "width_length_swapped": f"Width and length seem swapped. {_SIZE_ORDER}",
    "size_order": _SIZE_ORDER,
}


def recognise_mistakes(batch: Batch, settings: FilterSettings) -> Batch:
    """Matches are made on the ground, so no figure depends on z."""
    return _recogniser(settings, ("footprint", "height", "direction"))(batch)


def recognise_misplacement(batch: Batch, settings: FilterSettings) -> Batch:
    """For a task that scores the centres alone."""
    return _recogniser(settings, ())(batch)


def _recogniser(settings: FilterSettings, scored: Collection[Aspect]) -> Recogniser:
    return Recogniser(
        _COLUMNS,
        label_columns={"class": label_class(settings)},
        scored=scored,
        classes=settings.classes,
        reach_m=max(settings.class_range.values()),
        remedies=_REMEDIES,
    )
