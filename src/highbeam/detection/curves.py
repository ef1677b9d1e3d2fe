"""Precision over recall, and average precision by the usual interpolations."""

from collections.abc import Iterable
from math import isfinite
from typing import Literal, NamedTuple

import numpy as np
import scipy  # Loads scipy.sparse on first use, which an evaluation never comes to.

from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked
from highbeam.detection.recall_slots import cutoff_ranks, r11, r40
from highbeam.detection.repeated import few_at_once, first_beyond
from highbeam.schemas.display import Series

Interpolation = Literal["all", "r11", "r40"]


class Curve(NamedTuple):
    """The precision and the score at each of some recalls."""

    recall: Floats
    precision: Floats
    score: Floats

    def series(self, name: str) -> Series:
        """For a chart, from which a threshold can be read."""
        hover = score_texts(np.where(self.precision > 0, self.score, np.nan))
        return Series(name, self.recall.tolist(), self.precision.tolist(), hover=hover)


def score_texts(scores: Iterable[float]) -> list[str]:
    """What a curve shows at each point. One without a finite score shows nothing."""
    return [f"score {score:.3f}" if isfinite(score) else "" for score in scores]


def best_from_here(precision: Floats) -> Floats:
    """Each value raised to the highest after it, along the last axis."""
    return np.maximum.accumulate(precision[..., ::-1], axis=-1)[..., ::-1]


def envelope(ranking: Ranked) -> Curve:
    """The best precision at or beyond 101 recalls, for drawing. It is 0 beyond the last hit."""
    ranks, recall = np.flatnonzero(ranking.hits), np.arange(101) / 100
    found = np.arange(1, len(ranks) + 1)
    reached = np.searchsorted(found / max(ranking.labels, 1), recall)
    at_hits = best_from_here(found / (ranks + 1)), ranking.scores[ranks]
    return Curve(recall, *(np.append(each, 0.0)[reached] for each in at_hits))


def average_precision(ranking: Ranked, interpolation: Interpolation) -> Floats:
    """AP (R,), from the precision at each hit. Without one it is 0."""
    ranks, labels = np.flatnonzero(ranking.hits), ranking.label_copies()
    if not len(ranks):
        return np.zeros(len(labels))
    false_before = ranks - np.arange(len(ranks))
    if ranking.draws is None:
        return _from_counts(
            np.ones((1, len(ranks))), 1.0 * false_before[None], labels, interpolation
        )
    units, _, weights = ranking.draws
    ends = np.append(0, false_before)
    since_last_hit = scipy.sparse.csr_array(
        (np.ones(ends[-1]), units[~ranking.hits][: ends[-1]], ends),
        shape=(len(ranks), weights.shape[1]),
    )
    aps, of_hits = [], units[ranks]
    for some in few_at_once(len(weights), len(ranks)):
        false = (since_last_hit @ weights[some].T).T.cumsum(axis=1)
        copies = weights[some].take(of_hits, axis=1)
        aps.append(_from_counts(copies, false, labels[some], interpolation))
    return np.concatenate(aps)


def _from_counts(
    copies: Floats, false: Floats, labels: Floats, interpolation: Interpolation
) -> Floats:
    """From the `copies` (R, K) of each hit, and how many `false` positives come before it."""
    found = copies.cumsum(axis=1)
    if interpolation == "all":
        # Precision rises over a hit's copies, so all of them take that of the last.
        best = best_from_here(found / np.maximum(found + false, 1))
        return np.asarray((copies * best).sum(axis=1) / np.maximum(labels, 1))
    ranks = cutoff_ranks(found[:, -1], labels)
    kept = ranks + 1 + np.take_along_axis(false, first_beyond(found, ranks), axis=1)
    slots = best_from_here((ranks + 1) / np.maximum(kept, 1))
    return r11(slots) if interpolation == "r11" else r40(slots)
