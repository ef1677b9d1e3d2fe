"""Precision at given recalls, on straight lines between the points of the curve."""

import numpy as np
import scipy  # Loads scipy.sparse on first use, which an evaluation never comes to.

from highbeam.detection.curves import best_from_here
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked
from highbeam.detection.repeated import few_at_once, first_beyond


def precision_at(ranking: Ranked, recalls: Floats) -> Floats:
    """`np.interp(recalls, recall, precision, right=0)` in each replicate, (R, Q).

    The curve has a point for each prediction, whose precision is raised to the best at any later
    rank. Precision only rises over consecutive hits, so the list is taken in runs: false positives
    and hits by turns, ending with a run of no hits.
    """
    size, labels = len(ranking.hits), ranking.label_copies()[:, None]
    changes = np.flatnonzero(np.diff(ranking.hits, prepend=False, append=False))
    edges = np.concatenate([[0], changes, [size, size]])
    if ranking.draws is None:
        return _from_runs(np.diff(edges)[None], labels, recalls)
    units, _, weights = ranking.draws
    shape = len(edges) - 1, weights.shape[1]
    by_unit = scipy.sparse.csr_array((np.ones(size), units, edges), shape, copy=True)
    by_unit.sum_duplicates()
    return np.concatenate(
        [
            _from_runs((by_unit @ weights[some].T).T, labels[some], recalls)
            for some in few_at_once(len(weights), len(edges) + len(recalls))
        ]
    )


def _from_runs(lengths: Floats, labels: Floats, recalls: Floats) -> Floats:
    """From the length of each run (R, 2K), and the labels (R, 1)."""
    false, found = (np.ascontiguousarray(lengths[:, k::2]).cumsum(axis=1) for k in (0, 1))
    labels, total = np.maximum(labels, 1), found[:, -1:]
    # The curve drops at each recall that it reaches, so the rounding of that quotient decides.
    reached = np.rint(recalls * labels)
    reached -= reached / labels > recalls
    reached = np.minimum(reached, total)
    next_run = first_beyond(found, reached.astype(np.int64)).clip(max=found.shape[1] - 1)
    end = np.take_along_axis(best_from_here(found / np.maximum(found + false, 1)), next_run, 1)
    kept = reached + np.take_along_axis(false, next_run, 1)
    start = np.maximum(reached / np.maximum(kept, 1), end)
    between = start + (recalls * labels - reached) * (end - start)
    return np.where(recalls > total / labels, 0.0, between)
