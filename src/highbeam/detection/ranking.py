"""The ranked predictions that every curve starts from."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.detection.repeated import count_copies, few_at_once
from highbeam.schemas.bootstrap import Weights


class Draws(NamedTuple):
    """How often each object counts in R replicates: as often as its unit, a column of `weights`."""

    units: Indices
    label_units: Indices
    weights: Weights


class Ranked(NamedTuple):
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


def total_above(
    ranking: Ranked, cutoffs: Floats, chosen: Mask, values: Floats | None = None
) -> Floats:
    """The count of the `chosen` predictions that reach each cut-off, or the sum of their values."""
    reached, totals = at_least(ranking.scores[chosen], cutoffs), np.empty_like(cutoffs)
    for some, running in running_totals(ranking, chosen, values):
        totals[some] = np.take_along_axis(running, reached[some], axis=1)
    return totals


def running_totals(
    ranking: Ranked, chosen: Mask, values: Floats | None = None
) -> Iterator[tuple[slice, Floats]]:
    """For some replicates at a time, the totals (R, 1 + N) from before the first to the last."""
    units, weights = np.zeros(np.count_nonzero(chosen), np.int64), np.ones((1, 1))
    if ranking.draws:
        units, weights = ranking.draws.units[chosen], ranking.draws.weights
    units = np.append(0, units)
    for some in few_at_once(len(weights), len(units)):
        copies = weights[some].take(units, axis=1)
        copies[:, 0] = 0
        if values is not None:
            copies[:, 1:] *= values
        yield some, copies.cumsum(axis=1, out=copies)


def mean_over_hits(ranking: Ranked, values: Floats) -> Floats:
    """The mean (R,) of one value per hit. NaN values are left out, and of none it is NaN."""
    known = ~np.isnan(values)
    totals = np.array([[values[known].sum()], [known.sum()]], float)
    if draws := ranking.draws:
        units, size = draws.units[ranking.hits][known], draws.weights.shape[1]
        totals = np.array(
            [draws.weights @ np.bincount(units, each, size) for each in (values[known], None)]
        )
    return ratio(totals[0], totals[1])


def ratio(part: Floats | int, whole: Floats | int) -> Floats:
    """`part / whole`, which is NaN where the whole is 0."""
    return np.asarray(part / np.where(whole, whole, np.nan))
