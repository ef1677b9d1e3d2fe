"""How mmdetection3d and its forks write a nuScenes box, and how the labels tell which way it is.

A wrong convention leaves valid boxes and plausible figures, so the given one is put to a test.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from .errors import InputError


class Convention(NamedTuple):
    width_first: bool = False
    yaw_mirrored: bool = False
    results_in_vehicle_frame: bool = False


MMDET3D_1 = "mmdet3d-1"
CONVENTIONS = {
    "mmdet3d-0": Convention(width_first=True, yaw_mirrored=True),
    MMDET3D_1: Convention(),
    "uniad-2": Convention(width_first=True),
    "bevdet-2": Convention(results_in_vehicle_frame=True),
}
VEHICLES = ("car", "truck", "bus")
"""The classes that are always longer than wide, and that move along their length."""

_SAME_OBJECT_M = 1.5
_SAME_HEADING = np.radians(20)
_FAST_M_S = 3.0
_ENOUGH_BOXES, _CLEAR_MAJORITY = 10, 4
_SHORTENED = (0.02, 0.7)
"""The share of a velocity that a displacement between two frames is, at 2 Hz or more."""


def standard(boxes: Any, name: str | None) -> Any:
    """(N, 9) boxes of this convention as length, width, height and a counter-clockwise yaw."""
    if name not in CONVENTIONS:
        raise InputError(
            f"mmdetection3d changed its sizes and yaw at 1.0, and convention is {name!r}. Give "
            "convention='mmdet3d-0' for 0.x and its forks, 'mmdet3d-1' from 1.0.0rc0 on, "
            "'uniad-2' for UniAD 2.0, or 'bevdet-2' for BEVDet from 2.0 on."
        )
    convention, boxes = CONVENTIONS[name], boxes.copy()
    if convention.width_first:
        boxes[:, [3, 4]] = boxes[:, [4, 3]]
    if convention.yaw_mirrored:
        boxes[:, 6] = -boxes[:, 6] - np.pi / 2
    return boxes


def like_vehicles(boxes: Any) -> Any:
    """Which standard boxes are longer than wide and, if they are fast, head where they move."""
    course = np.arctan2(boxes[:, 8], boxes[:, 7])
    fast = np.hypot(boxes[:, 7], boxes[:, 8]) > _FAST_M_S
    return (boxes[:, 3] > boxes[:, 4]) & (~fast | _aligned(boxes[:, 6], course))


def labels_under(boxes: Any, labels: Any) -> Any:
    """For each standard box, the label that has its place, heading and long side, or else NaN."""
    labels = np.vstack([labels, np.full(9, np.nan)])
    apart = np.linalg.norm(boxes[:, None, :2] - labels[:, :2], axis=2)
    nearest = labels[np.nan_to_num(apart, nan=_SAME_OBJECT_M).argmin(1)]
    same = np.linalg.norm(boxes[:, :2] - nearest[:, :2], axis=1) < _SAME_OBJECT_M
    same &= _aligned(boxes[:, 6], nearest[:, 6]) & (boxes[:, 3] > boxes[:, 4])
    return np.where(same[:, None], nearest, np.nan)


def better_than(given: str, fits: Mapping[str, Any]) -> list[str]:
    """The conventions that fit clearly more boxes than the given one does, if there are any.

    `fits` says by convention which boxes fit. Only those that tell two conventions apart count.
    """
    better = {
        name: int(fit.sum())
        for name, fit in fits.items()
        if (fit & ~fits[given]).sum()
        >= max(_ENOUGH_BOXES, _CLEAR_MAJORITY * (fits[given] & ~fit).sum())
    }
    return [name for name, count in better.items() if count == max(better.values())]


def require_best(given: str, fits: Mapping[str, Any], evidence: str) -> None:
    if better := better_than(given, fits):
        raise InputError(
            f"convention={given!r} does not fit: {fits[given].sum():,} {evidence}, and "
            f"{fits[better[0]].sum():,} do with convention={' or '.join(map(repr, better))}."
        )


def require_velocities(boxes: Any, labels: Any) -> None:
    """Refuses boxes that move like their labels, row by row, but all by a fraction as much."""
    fast = np.hypot(labels[:, 7], labels[:, 8]) > _FAST_M_S
    found, true = boxes[fast, 7:], labels[fast, 7:]
    share = np.abs((found * true).sum(1)) / (true**2).sum(1)
    short = (share > _SHORTENED[0]) & (share < _SHORTENED[1])
    if short.sum() >= max(_ENOUGH_BOXES, _CLEAR_MAJORITY * (~short).sum()):
        raise InputError(
            f"{short.sum():,} of {len(short):,} predictions on fast vehicles have about "
            f"{np.median(share):.2f} of their speed. They seem to hold the displacement between "
            "two frames, as those of BEVDet4D do. Give the seconds between those frames as "
            "interval, or interval=1 if they are velocities."
        )


def _aligned(one: Any, other: Any) -> Any:
    """Whether two angles lie along one line, since a model often mistakes front for back."""
    return np.abs(np.sin(one - other)) < np.sin(_SAME_HEADING)
