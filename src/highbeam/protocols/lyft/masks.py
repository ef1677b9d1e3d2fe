"""Boolean masks of shape (height, width), with row 0 at the top."""

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from highbeam.protocols.lyft.settings import LyftSettings

Bitmap: TypeAlias = NDArray[np.bool_]


def car_and_road(class_ids: NDArray[Any], settings: LyftSettings) -> tuple[Bitmap, Bitmap]:
    """From `hood_row` down, a car is the ego's own hood, and belongs to neither class."""
    car = _any_of(class_ids, settings.car_ids)
    if settings.hood_row is not None:
        car[settings.hood_row :] = False
    return car, _any_of(class_ids, settings.road_ids)


def _any_of(class_ids: NDArray[Any], wanted: Iterable[int]) -> Bitmap:
    # For a few ids, this is many times faster than np.isin.
    found: Bitmap = reduce(np.logical_or, (class_ids == each for each in wanted))
    return found


def count_overlap(truth: Bitmap, predicted: Bitmap) -> tuple[int, int, int]:
    """The pixels in the truth, in the prediction, and in both."""
    return _count(truth), _count(predicted), _count(truth & predicted)


def fit_better_swapped(truth: Sequence[Bitmap], predicted: Sequence[Bitmap]) -> bool:
    """Whether two classes' predictions would hit more of the truth in the other order."""

    def hits(order: Iterable[Bitmap]) -> int:
        return sum(_count(true & found) for true, found in zip(truth, order, strict=True))

    return hits(reversed(predicted)) > hits(predicted)


def _count(mask: Bitmap) -> int:
    return int(np.count_nonzero(mask))
