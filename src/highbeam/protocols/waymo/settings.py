"""Waymo 3D detection: the protocol's constants, the metrics' names and the settings."""

from math import inf
from typing import Literal, NamedTuple

import numpy as np
from pydantic import PositiveFloat

from highbeam.detection.settings import DetectionSettings
from highbeam.schemas.settings import TableSettings

MIN_IOU = {"vehicle": 0.7, "pedestrian": 0.5, "sign": 0.5, "cyclist": 0.5}
CLASSES = tuple(MIN_IOU)
"""In the order of their type numbers, from 1."""
MEAN_CLASSES = ("vehicle", "pedestrian", "cyclist")

LEVELS = (1, 2)
MOST_POINTS_OF_LEVEL_2 = 5

CUTOFFS = (np.arange(101) / 100).astype(np.float32)
"""The scores at which the boxes are matched. Elsewhere a *cut-off* is an index into these."""

MAX_TANGLED_PAIRS = 10_000


class Range(NamedTuple):
    """Metres from the vehicle, in three dimensions. `ending` is that of the metrics' names."""

    low: float
    high: float
    ending: str


RANGES = (Range(0, 30, "_0_30m"), Range(30, 50, "_30_50m"), Range(50, inf, "_50m_up"))


def metric_name(kind: str, level: int, name: str, ending: str = "") -> str:
    """`kind` is `ap` or `aph`."""
    return f"{kind}_l{level}_{name}{ending}"


class WaymoSettings(TableSettings, DetectionSettings):
    prediction_origin: Literal["center", "bottom"] = "center"
    """Whether `z` is the centre of a predicted box or its bottom face."""
    distance_bands: tuple[PositiveFloat, ...] = (10.0, 20.0, 30.0, 40.0, 50.0, 60.0, 70.0)

    NEUTRAL = frozenset({"prediction_origin"})
