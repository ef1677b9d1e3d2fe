"""The matches at all 101 score cut-offs, without solving 101 assignments for each frame.

Nearly every prediction may match one label at most. Such a label goes to the best of its rivals
that take part, which is a running maximum down the scores. The rest form small *tangles*, each of
which is solved once for each score in it. Only where a tangle has two best assignments is its whole
group solved, because the official solver's choice then depends on every other box.
"""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from highbeam.detection.pairs import Indices, Mask, linked_groups
from highbeam.protocols.waymo.assignment import Weights, assign, is_only_best
from highbeam.protocols.waymo.geometry import Pairs
from highbeam.protocols.waymo.settings import CUTOFFS, MAX_TANGLED_PAIRS


class Matches(NamedTuple):
    """Each pair is matched at the cut-offs from `low` to `high`. They are ordered by label, and
    then from the highest cut-off down."""

    prediction: Indices
    label: Indices
    low: Indices
    high: Indices


class TooTangledError(Exception):
    def __init__(self, label: int, pairs: int) -> None:
        self.label, self.pairs = label, pairs


def match_at_cutoffs(pairs: Pairs, top: Indices, groups: tuple[Indices, Indices]) -> Matches:
    """`top` is the highest cut-off at which each prediction takes part.

    `groups` numbers those of the predictions and of the labels, which are both in file order.
    """
    shared = np.bincount(pairs.prediction)[pairs.prediction] > 1
    tangled = np.isin(pairs.label, pairs.label[shared])
    matches = _best_rivals(pairs.where(~tangled), top)
    if not tangled.any():
        return matches
    joined = np.hstack([matches, _untangle(pairs, tangled, top, groups)])
    return Matches(*joined[:, np.argsort(joined[1], kind="stable")])


def _best_rivals(pairs: Pairs, top: Indices) -> Matches:
    """For predictions that may match one label each. Of equal rivals, the earliest wins."""
    # From here on, a pair's position is its merit, and rises from one label to the next.
    by_row = pairs.where(np.argsort(-pairs.prediction))
    pairs = by_row.where(np.argsort((by_row.label << 20) + by_row.weight, kind="stable"))
    high = top[pairs.prediction]
    arrivals = np.argsort((high - (pairs.label << 7)), kind="stable")[::-1]
    holders = arrivals[arrivals == np.maximum.accumulate(arrivals)]
    label, high, low = pairs.label[holders], high[holders], np.zeros(len(holders), np.int64)
    low[:-1] = np.where(label[1:] == label[:-1], high[1:] + 1, 0)
    return Matches(pairs.prediction[holders], label, low, high)


def _untangle(
    pairs: Pairs, tangled: Mask, top: Indices, groups: tuple[Indices, Indices]
) -> Matches:
    labels = np.unique(pairs.label[tangled])
    partners = np.full((len(labels), len(CUTOFFS) + 1), -1)
    whole = _WholeGroups(pairs, top, groups)
    for tangle in _tangles(pairs.where(tangled)):
        own, rows = np.unique(tangle.label), np.unique(tangle.prediction)
        weights, places = _weights(tangle, rows, own), labels.searchsorted(own).tolist()
        taking_part = list(zip(rows.tolist(), top[rows].tolist(), weights, strict=True))
        for below, high in pairwise([-1, *sorted({each[1] for each in taking_part})]):
            names, _, present = zip(*(each for each in taking_part if each[1] >= high), strict=True)
            if is_only_best(present, best := assign(present)):
                for column, row in best.items():
                    partners[places[column], below + 1 : high + 1] = names[row]
                continue
            for cutoff in range(below + 1, high + 1):
                chosen = whole.solve(groups[1][own[0]], cutoff)
                partners[places, cutoff] = [chosen.get(label, -1) for label in own.tolist()]
    return _spans(partners, labels)


def _tangles(pairs: Pairs) -> Iterator[Pairs]:
    """The pairs that are linked through their boxes, group by group."""
    tangle = linked_groups(pairs.prediction, pairs.label)
    sizes = np.bincount(tangle)
    if sizes.max() > MAX_TANGLED_PAIRS:
        raise TooTangledError(int(pairs.label[tangle == sizes.argmax()][0]), int(sizes.max()))
    return map(pairs.where, np.split(np.argsort(tangle), sizes.cumsum()[:-1]))


def _weights(pairs: Pairs, predictions: Indices, labels: Indices) -> Sequence[Weights]:
    """The matrix of those rising `predictions` and `labels`."""
    places = predictions.searchsorted(pairs.prediction), labels.searchsorted(pairs.label)
    rows: list[dict[int, int]] = [{} for _ in predictions]
    for row, column, weight in sorted(np.column_stack([*places, pairs.weight]).tolist()):
        rows[row][column] = weight
    return rows


def _spans(partners: Indices, labels: Indices) -> Matches:
    """From each label's partner, or -1, at each cut-off and at one beyond the last."""
    falling = partners[:, ::-1].ravel()
    starts = np.flatnonzero(np.diff(falling, prepend=-1))
    lengths, matched = np.diff(starts, append=len(falling)), falling[starts] >= 0
    label, steps_down = np.divmod(starts[matched], partners.shape[1])
    high = len(CUTOFFS) - steps_down
    return Matches(falling[starts[matched]], labels[label], high - lengths[matched] + 1, high)


class _WholeGroups:
    """Solves groups as the official evaluator does, and each matrix only once."""

    def __init__(self, pairs: Pairs, top: Indices, groups: tuple[Indices, Indices]) -> None:
        self._pairs, self._top, self._groups = pairs, top, groups
        self._matrices: dict[int, tuple[Indices, Indices, Sequence[Weights]]] = {}
        self._solved: dict[tuple[int, int], dict[int, int]] = {}

    def solve(self, group: int, cutoff: int) -> dict[int, int]:
        """The prediction of each matched label."""
        if group not in self._matrices:
            predictions, labels = (np.flatnonzero(each == group) for each in self._groups)
            own = self._pairs.where(self._group_of_pair == group)
            self._matrices[group] = predictions, labels, _weights(own, predictions, labels)
        predictions, labels, weights = self._matrices[group]
        rows = np.flatnonzero(self._top[predictions] >= cutoff)
        if (key := (group, len(rows))) not in self._solved:
            best = assign([weights[row] for row in rows.tolist()])
            partners = predictions[rows[list(best.values())]].tolist()
            self._solved[key] = dict(zip(labels[list(best)].tolist(), partners, strict=True))
        return self._solved[key]

    @cached_property
    def _group_of_pair(self) -> Indices:
        return self._groups[1][self._pairs.label]
