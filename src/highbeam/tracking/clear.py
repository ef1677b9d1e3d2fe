"""CLEAR MOT: a label keeps its partner for as long as it can, and each change is counted."""

from collections.abc import Mapping

import numpy as np

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.tracking.pairs import Pairs, frames_with, solve, totals

_LOYALTY = 1000.0
"""Added to the similarity of the pairs of the step before, so that they outweigh any others."""

MOSTLY_TRACKED, MOSTLY_LOST = 0.8, 0.2


def steps(label_frame: Indices, predicted_frame: Indices) -> Indices:
    """For each label, the count of the frames before its own that have labels and predictions.

    TrackEval deliberately passes over any other frame, so the last pairs stand through it.
    """
    return np.intersect1d(label_frame, predicted_frame).searchsorted(label_frame)


def match(pairs: Pairs, couple: Indices, step: Indices) -> Mask:
    """Which of the close pairs are matches. Each has the number of its two tracks, and its step."""
    chosen: Mask = (totals(pairs.label) == 1) & (totals(pairs.prediction) == 1)
    earlier = _previous(couple)
    continues = (earlier >= 0) & (step[earlier] == step - 1)
    for frame in frames_with(pairs, ~chosen):
        kept = continues[frame] & chosen[earlier[frame]]
        chosen[frame] = solve(pairs, frame, _LOYALTY * kept + pairs.similarity[frame])
    return chosen


def events(label_track: Indices, partner: Indices, step: Indices) -> tuple[Indices, Mask, Mask]:
    """For matches in time order: the label's match before, and which ones switch or resume.

    A match switches if the last partner, however long ago, was another track. It resumes a track
    that had no match in the step before, even for want of a label.
    """
    earlier = _previous(label_track)
    known = earlier >= 0
    return earlier, known & (partner[earlier] != partner), known & (step[earlier] != step - 1)


def _previous(owner: Indices) -> Indices:
    """For each entry, the last one before it with the same owner, or -1."""
    order = np.argsort(owner, kind="stable")
    same = owner[order[1:]] == owner[order[:-1]]
    previous = np.full(len(owner), -1)
    previous[order[1:][same]] = order[:-1][same]
    return previous


def figures(sums: Mapping[str, Floats]) -> dict[str, Floats]:
    hits = sums["hits"]
    return {
        "MOTA": (hits - sums["false_positives"] - sums["IDSW"]) / np.maximum(sums["labels"], 1),
        "MOTP": sums["similarity"] / np.maximum(hits, 1),
        **{name: sums[name] for name in ("IDSW", "Frag", "MT", "ML")},
    }
