"""KITTI's 41 recall slots, and the R11 and R40 averages over them.

These are not the textbook interpolations. Slots are filled by position, one for each chosen true
positive, so with N <= 40 labels a perfect result fills only N of them.
"""

from bisect import bisect_left
from functools import partial

import numpy as np
from numpy.typing import NDArray

SLOTS = 41


def cutoff_ranks(true_positives: int, labels: int) -> NDArray[np.intp]:
    """The true positives at which precision is sampled, as 0-based ranks by descending score.

    For each recall 0, 1/40, ... in turn it is the nearest one not yet used, and the last one is
    always chosen. There are at most 41, and none without a true positive.
    """

    def is_nearest(recall: float, rank: int) -> bool:
        return (rank + 2) / labels - recall >= recall - (rank + 1) / labels

    ranks: list[int] = []
    rank, recall = 0, 0.0
    while rank < true_positives and len(ranks) < SLOTS:
        rank = bisect_left(range(true_positives - 1), True, rank, key=partial(is_nearest, recall))
        ranks.append(rank)
        rank += 1
        recall += 1 / (SLOTS - 1)  # Summed, as the devkit does: its rounding decides ties.
    return np.array(ranks, np.intp)


def fill_slots(precision: NDArray[np.float64]) -> NDArray[np.float64]:
    """The (41,) curve from the precision at each cut-off: 0 beyond them, and never rising."""
    slots = np.zeros(SLOTS)
    slots[: len(precision)] = precision
    return np.maximum.accumulate(slots[::-1])[::-1]


def r11(slots: NDArray[np.float64]) -> float:
    """The mean of slots 0, 4, ..., 40."""
    return float(slots[::4].mean())


def r40(slots: NDArray[np.float64]) -> float:
    """The mean of slots 1 to 40."""
    return float(slots[1:].mean())
