"""Candidate pairs for matching, without a loop over samples."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import scipy  # Loads scipy.sparse on first use.
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.int64]
Mask = NDArray[np.bool_]

PAIRS_AT_ONCE = 1 << 18
_STRIP_M, _MARGIN_M = 1e4, 1e-3


class Bounds(NamedTuple):
    """N axis-aligned boxes. `low` and `high` are (axes, N), and `group` is (N,), from 0."""

    group: Indices
    low: Floats
    high: Floats


class _Spans(NamedTuple):
    """Box `rows[i]` of one side is paired with the boxes `others[first[i]:stop[i]]`."""

    rows: Indices
    first: Indices
    stop: Indices
    others: Indices


def same_group_pairs(left_groups: Indices, right_groups: Indices) -> tuple[Indices, Indices]:
    """Every (left, right) pair of rows with an equal group, ordered by left and then right row."""
    by_group = np.argsort(right_groups, kind="stable")
    ordered = right_groups[by_group]
    first = np.searchsorted(ordered, left_groups, side="left")
    stop = np.searchsorted(ordered, left_groups, side="right")
    return pairs_in_spans(first, stop, by_group)


def pairs_in_spans(first: Indices, stop: Indices, right: Indices) -> tuple[Indices, Indices]:
    """Pairs each left row `i` with the rows `right[first[i]:stop[i]]`."""
    counts = stop - first
    left = np.repeat(np.arange(len(counts)), counts)
    shift = first - (np.cumsum(counts) - counts)
    return left, right[np.arange(len(left)) + shift[left]]


def pairs_along_x(
    left: tuple[Indices, Floats], right: tuple[Indices, Floats], reach: Floats | float
) -> tuple[Indices, Indices]:
    """Every (left, right) pair of one sample that is within `reach` along x, and perhaps others.

    Each side has the sample and the x of its points. `reach` may have a value for each left one.
    """
    (sample, x), (right_sample, right_x) = left, right
    origin = np.zeros(1 + max(sample.max(initial=0), right_sample.max(initial=0)))
    origin[right_sample] = right_x
    # Each sample gets a strip of one line, so that a point's neighbours are one span of it.
    # Clipping to the strip and the margin for rounding can only let in more pairs.
    places = 3 * _STRIP_M * right_sample + (right_x - origin[right_sample]).clip(
        -_STRIP_M, _STRIP_M
    )
    order = np.argsort(places)
    middle, offset, places = 3 * _STRIP_M * sample, x - origin[sample], places[order]
    first = places.searchsorted(middle + (offset - reach).clip(-_STRIP_M, _STRIP_M) - _MARGIN_M)
    stop = places.searchsorted(middle + (offset + reach).clip(-_STRIP_M, _STRIP_M) + _MARGIN_M)
    return pairs_in_spans(first, stop, order)


def linked_groups(left: Indices, right: Indices) -> Indices:
    """A number from 0 for each pair, which the pairs that are linked through their rows share."""
    rows, ends = np.unique([2 * left, 2 * right + 1], return_inverse=True)
    links = np.ones(len(left), bool), tuple(ends.reshape(2, -1))
    graph = scipy.sparse.coo_array(links, shape=(len(rows), len(rows)))
    _, groups = scipy.sparse.csgraph.connected_components(graph, directed=False)
    return np.asarray(groups[links[1][0]], np.int64)


def touching_pairs(
    left: Bounds, right: Bounds, at_once: int = PAIRS_AT_ONCE
) -> Iterator[tuple[Indices, Indices]]:
    """Every (left, right) pair of boxes of one group that touch, in chunks and in no order.

    Each group is swept along whichever of the first two axes has fewer of its pairs overlap. About
    `at_once` of those are held at a time.
    """
    groups = 1 + max(left.group.max(initial=0), right.group.max(initial=0))
    sweeps = [_sweep(left, right, axis) for axis in range(len(left.low[:2]))]
    overlaps = [
        sum(
            np.bincount(side.group[spans.rows], spans.stop - spans.first, groups)
            for side, spans in zip((left, right), sweep, strict=True)
        )
        for sweep in sweeps
    ]
    best_axis = np.array(overlaps).argmin(axis=0)
    for axis, (from_left, from_right) in enumerate(sweeps):
        for rows, others in _chunks(from_left, (best_axis == axis)[left.group], at_once):
            yield _touching(left, right, rows, others)
        for rows, others in _chunks(from_right, (best_axis == axis)[right.group], at_once):
            yield _touching(left, right, others, rows)


def _sweep(left: Bounds, right: Bounds, axis: int) -> tuple[_Spans, _Spans]:
    """For the boxes of each side, those of the other that start within them on an axis."""
    # Each group gets a stretch of its own. Rounding keeps the order, and can only add candidates.
    ends = [[side.low[axis], side.high[axis]] for side in (left, right)]
    least = min(each.min(initial=0) for each, _ in ends)
    scale = 0.5 / (max(each.max(initial=0) for _, each in ends) - least + 1)
    lows, highs = (
        [
            side.group + (own[end] - least) * scale
            for side, own in zip((left, right), ends, strict=True)
        ]
        for end in (0, 1)
    )
    orders = [np.argsort(low) for low in lows]

    def spans(own: int, other: int) -> _Spans:
        rows, starts = orders[own], lows[other][orders[other]]
        # A pair that starts at one place belongs to the left side alone.
        first = starts.searchsorted(lows[own][rows], "right" if own else "left")
        return _Spans(rows, first, starts.searchsorted(highs[own][rows], "right"), orders[other])

    return spans(0, 1), spans(1, 0)


def _chunks(spans: _Spans, wanted: Mask, at_once: int) -> Iterator[tuple[Indices, Indices]]:
    rows, first, stop = (each[wanted[spans.rows]] for each in spans[:3])
    cuts = np.flatnonzero(np.diff(np.cumsum(stop - first) // at_once)) + 1
    for start, end in pairwise([0, *cuts, len(rows)]):
        own, others = pairs_in_spans(first[start:end], stop[start:end], spans.others)
        yield rows[start:end][own], others


def _touching(
    left: Bounds, right: Bounds, rows: Indices, others: Indices
) -> tuple[Indices, Indices]:
    for axis in range(len(left.low)):
        meet = left.low[axis][rows] <= right.high[axis][others]
        meet &= right.low[axis][others] <= left.high[axis][rows]
        rows, others = rows[meet], others[meet]
    return rows, others
