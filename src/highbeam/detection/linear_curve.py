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
    rank. Only the hits are visited, and one more that has no copy and stands for the list's end.
    """
    ranks = np.append(np.flatnonzero(ranking.hits), len(ranking.hits))
    false_before, labels = ranks - np.arange(len(ranks)), ranking.label_copies()[:, None]
    if ranking.draws is None:
        found = np.arange(1.0, len(ranks) + 1).clip(max=len(ranks) - 1)
        return _from_counts(found[None], false_before[None], labels, recalls)
    units, _, weights = ranking.draws
    since_last_hit = scipy.sparse.csr_array(
        (np.ones(false_before[-1]), units[~ranking.hits], np.append(0, false_before)),
        shape=(len(ranks), weights.shape[1]),
    )
    since_last_hit.sum_duplicates()
    curves, of_hits = [], np.append(units[ranking.hits], 0)
    for some in few_at_once(len(weights), len(ranks) + len(recalls)):
        copies = weights[some].take(of_hits, axis=1)
        copies[:, -1] = 0
        false = (since_last_hit @ weights[some].T).T.cumsum(axis=1)
        curves.append(_from_counts(copies.cumsum(axis=1), false, labels[some], recalls))
    return np.concatenate(curves)


def _from_counts(found: Floats, false: Floats, labels: Floats, recalls: Floats) -> Floats:
    """From the true and the false positives (R, K) up to each hit, and the labels (R, 1)."""
    labels, total = np.maximum(labels, 1), found[:, -1:]
    # The curve drops at each recall that it reaches, so the rounding of that quotient decides.
    reached = np.rint(recalls * labels)
    reached -= reached / labels > recalls
    reached = np.minimum(reached, total)
    next_hit = first_beyond(found, reached.astype(np.int64)).clip(max=found.shape[1] - 1)
    end = np.take_along_axis(best_from_here(found / np.maximum(found + false, 1)), next_hit, 1)
    kept = reached + np.take_along_axis(false, next_hit, 1)
    start = np.maximum(reached / np.maximum(kept, 1), end)
    between = start + (recalls * labels - reached) * (end - start)
    return np.where(recalls > total / labels, 0.0, between)
