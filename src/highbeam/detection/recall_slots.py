"""KITTI's 41 recall slots, and the R11 and R40 averages over them.

These are not the textbook interpolations. Slots are filled by position, one for each chosen true
positive, so with N <= 40 labels a perfect result fills only N of them.
"""

from bisect import bisect_left
from functools import lru_cache, partial

import numpy as np

from highbeam.detection.pairs import Floats, Indices

SLOTS = 41


def cutoff_ranks(true_positives: Floats, labels: Floats) -> Indices:
    """The true positives at which precision is sampled, as 0-based ranks by descending score.

    For each recall 0, 1/40, ... in turn it is the nearest one not yet used, and the last one is
    always chosen. The counts are (R,), and the ranks (R, 41), with -1 for a slot that stays empty.
    """
    nearest = np.array([_nearest_ranks(max(int(count), 1)) for count in labels])
    ranks = np.minimum(nearest, true_positives.astype(np.int64)[:, None] - 1)
    ranks[:, 1:][ranks[:, 1:] == ranks[:, :-1]] = -1
    return np.asarray(ranks)


@lru_cache(1 << 14)
def _nearest_ranks(labels: int) -> Indices:
    """The cut-offs if true positives never run out."""

    def is_nearest(recall: float, rank: int) -> bool:
        return (rank + 2) / labels - recall >= recall - (rank + 1) / labels

    ranks, recall = [-1], 0.0
    for _ in range(SLOTS):
        ranks.append(
            bisect_left(range(labels + SLOTS), True, ranks[-1] + 1, key=partial(is_nearest, recall))
        )
        recall += 1 / (SLOTS - 1)  # Summed, as the devkit does: its rounding decides ties.
    return np.array(ranks[1:])


def r11(slots: Floats) -> Floats:
    """The mean of slots 0, 4, ..., 40, along the last axis."""
    return np.asarray(slots[..., ::4].mean(axis=-1))


def r40(slots: Floats) -> Floats:
    """The mean of slots 1 to 40, along the last axis."""
    return np.asarray(slots[..., 1:].mean(axis=-1))
