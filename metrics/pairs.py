"""Candidate pairs for matching, without a loop over samples."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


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
