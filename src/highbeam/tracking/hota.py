"""HOTA: how well boxes are detected, and how well their tracks agree, over 19 thresholds."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.tracking.pairs import EPSILON, Pairs, assign, totals

ALPHAS = 0.05 + np.arange(19) * 0.05
"""The similarities from which a pair is a true positive."""

TALLIES = ("hota_hits", "hota_similarity", "AssA", "AssRe", "AssPr")
"""Sums over the true positives, each at every threshold."""


def match(pairs: Pairs, label_track: Indices, predicted_track: Indices) -> Mask:
    """One assignment serves every threshold. It favours tracks that keep company over the scene."""
    similarity = pairs.similarity
    union = totals(pairs.prediction, similarity) + _row_sums(pairs) - similarity
    share = np.divide(similarity, union, out=np.zeros_like(union), where=union > EPSILON)
    one, other = label_track[pairs.label], predicted_track[pairs.prediction]
    together = totals(number_pairs(one, other), share)
    lengths = np.bincount(label_track)[one] + np.bincount(predicted_track)[other]
    return assign(pairs, together / (lengths - together) * similarity)


def _row_sums(pairs: Pairs) -> Floats:
    """Each label's total similarity, added in the order in which NumPy adds a row of the matrix.

    The last bit can decide between two assignments of equal weight. Two terms have only one order.
    """
    sums, crowded = totals(pairs.label, pairs.similarity), totals(pairs.label) > 2
    at = np.flatnonzero(crowded)
    for width in np.unique(pairs.width[at]):
        own = at[pairs.width[at] == width]
        labels, row = np.unique(pairs.label[own], return_inverse=True)
        matrix = np.zeros((len(labels), width))
        matrix[row, pairs.column[own]] = pairs.similarity[own]
        sums[own] = matrix.sum(axis=1)[row]
    return sums


def number_pairs(one: Indices, other: Indices) -> Indices:
    """A number from 0 for each distinct pair of numbers."""
    return np.unique(one * (other.max(initial=0) + 1) + other, return_inverse=True)[1]


def levels(similarity: Floats) -> Indices:
    """How many of the thresholds each similarity reaches."""
    return (ALPHAS - EPSILON).searchsorted(similarity, "right")


class Matches(NamedTuple):
    """Matched labels. `couple` numbers the two tracks of each, and `scores` are by couple."""

    similarity: Floats
    level: Indices
    couple: Indices
    scores: Mapping[str, Floats]

    @classmethod
    def of(
        cls, similarity: Floats, tracks: tuple[Indices, Indices], lengths: tuple[Indices, Indices]
    ) -> "Matches":
        """All the matches of whole scenes, with the number and the length of both their tracks."""
        level, couple = levels(similarity), number_pairs(*tracks)
        _, first = np.unique(couple, return_index=True)
        shared = at_each_threshold(couple, len(first), level)
        labelled, predicted = (each[first, None] for each in lengths)
        scores = {
            "AssA": shared / (labelled + predicted - shared),
            "AssRe": shared / labelled,
            "AssPr": shared / predicted,
        }
        return cls(similarity, level, couple, scores)


def tally(matches: Matches, group: Indices, groups: int) -> dict[str, Floats]:
    """The `TALLIES` of each group of matches. A match keeps the scores of its whole tracks."""
    cell = number_pairs(group, matches.couple)
    _, first = np.unique(cell, return_index=True)
    hits = at_each_threshold(cell, len(first), matches.level)
    sums = {name: np.zeros((groups, len(ALPHAS))) for name in matches.scores}
    for name, scores in matches.scores.items():
        np.add.at(sums[name], group[first], hits * scores[matches.couple[first]])
    return sums | {
        "hota_hits": at_each_threshold(group, groups, matches.level),
        "hota_similarity": at_each_threshold(group, groups, matches.level, matches.similarity),
    }


def at_each_threshold(
    group: Indices, groups: int, level: Indices, values: Floats | None = None
) -> Floats:
    """(groups, thresholds): the sum of `values` over the matches that reach it, or their count."""
    span = len(ALPHAS) + 1
    by_level = np.bincount(group * span + level, values, groups * span).reshape(groups, span)
    return by_level[:, :0:-1].cumsum(axis=1, dtype=np.float64)[:, ::-1]


def curves(sums: Mapping[str, Floats]) -> dict[str, Floats]:
    """Each figure at every threshold, which is the last axis. A metric is the mean of its curve."""
    hits, labels, predictions = sums["hota_hits"], sums["labels"], sums["predictions"]
    detection = hits / np.maximum(labels[:, None] + predictions[:, None] - hits, 1)
    association = {name: sums[name] / np.maximum(hits, 1) for name in ("AssA", "AssRe", "AssPr")}
    return {
        "HOTA": np.sqrt(detection * association["AssA"]),
        "DetA": detection,
        "DetRe": hits / np.maximum(labels[:, None], 1),
        "DetPr": hits / np.maximum(predictions[:, None], 1),
        **association,
        # TrackEval deliberately gives 1 where there is no true positive.
        "LocA": np.where(hits > 0, sums["hota_similarity"] / np.maximum(hits, 1), 1.0),
    }
