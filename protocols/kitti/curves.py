"""The score cut-offs of a class, and the totals at each, in a run or in each of its replicates."""

from collections.abc import Iterator

import numpy as np

from highbeam.detection.pairs import Floats, Mask
from highbeam.detection.ranking import Ranking, at_least
from highbeam.detection.recall_slots import SLOTS, cutoff_ranks
from highbeam.detection.repeated import few_at_once, first_beyond

RECALLS = np.arange(SLOTS) / (SLOTS - 1)


def choose_cutoffs(candidates: Ranking, labels: Floats) -> Floats:
    """The scores (R, 41), from the true positives of the first pass. An empty slot is infinite."""
    cutoffs, scores = np.empty((len(labels), SLOTS)), np.append(np.inf, candidates.scores)
    for some, found in _running_totals(candidates, candidates.hits):
        ranks = cutoff_ranks(found[:, -1], labels[some])
        cutoffs[some] = scores[first_beyond(found, ranks)]
    return cutoffs


def total_above(
    ranking: Ranking, cutoffs: Floats, chosen: Mask, values: Floats | None = None
) -> Floats:
    """The count of the `chosen` detections that reach each cut-off, or the sum of their values."""
    reached, totals = at_least(ranking.scores[chosen], cutoffs), np.empty_like(cutoffs)
    for some, running in _running_totals(ranking, chosen, values):
        totals[some] = np.take_along_axis(running, reached[some], axis=1)
    return totals


def _running_totals(
    ranking: Ranking, chosen: Mask, values: Floats | None = None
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
