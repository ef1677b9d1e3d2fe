"""The ranked predictions that every curve starts from."""

from typing import NamedTuple

import numpy as np

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.repeated import count_copies
from highbeam.schemas.bootstrap import Weights


class Draws(NamedTuple):
    """How often each object counts in R replicates: as often as its unit, a column of `weights`."""

    units: Indices
    label_units: Indices
    weights: Weights


class Ranking(NamedTuple):
    """The N predictions of one class that count in one matching, best first, and its labels.

    `values` is (E, K), for the K hits. Only in a bootstrap are there `draws`.
    """

    scores: Floats
    hits: Mask
    labels: int
    values: Floats = np.empty((0, 0))
    draws: Draws | None = None

    def label_copies(self) -> Floats:
        """The labels in each replicate, (R,). Without draws there is one."""
        if self.draws is None:
            return np.array([self.labels], float)
        return count_copies(self.draws.label_units, self.draws.weights)


def best_first(scores: Floats, given: Indices) -> Indices:
    """The order of descending score. Equal scores stay in the `given` order."""
    # A stable sort of floats takes five times as long as these two unstable ones. The second puts
    # each run of equal scores back in order. They work in place, since they set the peak memory.
    falling = scores.take(given)
    order = np.argsort(np.negative(falling, out=falling))
    falling.sort()
    starts_run = falling[1:] != falling[:-1]
    del falling
    runs = starts_run.astype(np.int64)
    runs <<= 32
    order[1:] += runs.cumsum(out=runs)
    order.sort()
    order &= (1 << 32) - 1
    return given.take(order)


def at_least(ranked: Floats, limits: Floats) -> Indices:
    """How many of the descending scores reach each limit."""
    return len(ranked) - ranked[::-1].searchsorted(limits)
