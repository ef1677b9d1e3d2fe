"""Candidate pairs for matching, without a loop over samples."""

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int64]


def same_group_pairs(left_groups: Indices, right_groups: Indices) -> tuple[Indices, Indices]:
    """Every (left, right) pair of rows with an equal group, ordered by left and then right row."""
    by_group = np.argsort(right_groups, kind="stable")
    ordered = right_groups[by_group]
    first = np.searchsorted(ordered, left_groups, side="left")
    counts = np.searchsorted(ordered, left_groups, side="right") - first
    left = np.repeat(np.arange(len(left_groups)), counts)
    shift = np.repeat(first - (np.cumsum(counts) - counts), counts)
    return left, by_group[np.arange(len(left)) + shift]
