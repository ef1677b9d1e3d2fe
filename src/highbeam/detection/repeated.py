"""Ranked lists in which every item is repeated as often as its unit is drawn.

Writing out such a list would cost a full pass a replicate. Instead, running totals are kept for
each unit, once. Their product with the weights gives every replicate's totals at the edges of
blocks, and only the blocks that are asked about are stepped through. An item's copies are adjacent.
"""

from collections.abc import Iterator
from math import isqrt

import numpy as np
import scipy  # Loads scipy.sparse on first use, which an evaluation never comes to.
from numpy.typing import NDArray

from highbeam.detection.pairs import Floats, Indices
from highbeam.schemas.bootstrap import Weights

Resampled = tuple[Indices, Weights] | None
"""In a bootstrap, each sample's unit and the units' weights. Otherwise everything counts once."""

_CELLS_AT_ONCE = 1 << 18
_EDGES_A_STEP = 64
"""About how many edges cost as much as one step within the blocks."""


class RepeatedList:
    """N items, each of the unit that `units` gives, under R rows of weights.

    The list ends in a guard that is always there once, and serves as both item N and item -1.
    `replicate` and `item` are flat arrays of one length, M.
    """

    def __init__(self, units: Indices, weights: Weights) -> None:
        replicates, guard = weights.shape
        self._units, self._weights = units, weights
        self._guarded, self._stride = np.append(units, guard), guard + 1
        self._flat = np.column_stack([weights, np.ones(replicates)]).astype(np.int32).ravel()

    def nearest_present(self, replicate: Indices, item: Indices, step: int) -> Indices:
        """The first item from `item` on, in steps of 1 or -1, that has a copy."""
        item, row = item.copy(), replicate * self._stride
        absent = np.flatnonzero(self._copies(row, item) == 0)
        while len(absent):
            item[absent] = moved = item[absent] + step
            absent = absent[self._copies(row[absent], moved) == 0]
        return item

    def locate(self, place: Floats) -> tuple[Indices, Indices]:
        """The item at each 0-based `place` (R, Q), and how many of its copies come before that.

        A place may be as high as the list's length, which is the guard's.
        """
        size = self._block_size(1)
        edges = self._weights @ self._by_unit(None, size).T
        replicate, span = np.arange(len(place))[:, None], edges.shape[1]
        # One binary search for all rows: a call for each would keep passing the interpreter's lock.
        first = replicate * span
        edge = np.repeat(first, place.shape[1], axis=1)
        while half := span // 2:
            edge += half * (edges.ravel()[half:].take(edge) <= place)
            span -= half
        rest = (place - edges.take(edge)).astype(np.int32)
        item, row = (edge - first) * size, replicate * self._stride
        for _ in range(size - 1):
            copies = self._copies(row, item)
            passed = copies <= rest
            item += passed
            rest -= copies * passed
        return item, rest.astype(np.int64)

    def sums_before(self, values: Floats, replicate: Indices, item: Indices) -> Floats:
        """The sums (K, M) of `values` (K, N) over all copies of the items before each `item`."""
        size = self._block_size(len(values))
        block, within = np.divmod(item, size)
        ends = np.append(0, within.cumsum())
        items = np.arange(ends[-1]) + np.repeat(item - ends[1:], within)
        copies = self._copies(np.repeat(replicate * self._stride, within), items)
        rest = (
            scipy.sparse.csr_array((copies, items, ends), shape=(len(item), len(self._units)))
            @ values.T
        )
        edge = block + replicate * (len(self._units) // size + 1)
        at_edges = [(self._weights @ self._by_unit(row, size).T).take(edge) for row in values]
        return np.asarray(at_edges + rest.T)

    def _copies(self, row: Indices, item: Indices) -> NDArray[np.int32]:
        return np.asarray(self._flat.take(self._guarded.take(item) + row))

    def _block_size(self, sums: int) -> int:
        return max(isqrt(len(self._units) * sums // _EDGES_A_STEP), 1)

    def _by_unit(self, values: Floats | None, size: int) -> Floats:
        """Each unit's sum of `values`, or its count, before each block: (blocks, units)."""
        count, width = len(self._units), self._weights.shape[1]
        cells = (np.arange(count) // size + 1) * width + self._units
        sums = np.bincount(cells, values, (count // size + 2) * width).reshape(-1, width)
        return sums[:-1].cumsum(axis=0, dtype=np.float64)


def count_copies(units: Indices, weights: Weights) -> Floats:
    """How many copies (R,) there are of all the items."""
    return np.asarray(weights @ np.bincount(units, minlength=weights.shape[1]))


def count_of(samples: Indices, resampled: Resampled) -> Floats:
    """How many copies (R,) there are of some objects, given the sample of each."""
    if resampled is None:
        return np.array([len(samples)], float)
    return count_copies(resampled[0][samples], resampled[1])


def few_at_once(replicates: int, items: int) -> Iterator[slice]:
    """The replicates in groups, so small that a value for each and each item stays in the cache."""
    step = max(_CELLS_AT_ONCE // max(items, 1), 1)
    return (slice(start, start + step) for start in range(0, replicates, step))


def first_beyond(totals: Floats, places: Indices) -> Indices:
    """In each row of running `totals` (R, N), the first that exceeds each of `places` (R, Q)."""
    rows = np.arange(len(totals))[:, None]
    apart = rows * (totals[:, -1].max() + 2)  # So that one search serves all the rows.
    found = (totals + apart).ravel().searchsorted(places + apart, "right")
    return np.asarray(found - rows * totals.shape[1])


def misses_before(
    units: Indices, hits: NDArray[np.bool_], weights: Weights, hit: Indices
) -> Floats:
    """How many copies of the other items come before the `hit`-th hit, for each of (R, Q).

    The hit after the last stands for the end of the list.
    """
    asked = np.zeros(np.count_nonzero(hits) + 1, bool)
    asked[hit] = True
    rows, width = np.append(0, asked.cumsum()), weights.shape[1]
    gaps = np.diff(np.flatnonzero(hits), prepend=-1, append=len(hits)) - 1
    # Single precision halves the memory that is read, and holds whole numbers up to 2**24.
    precision: type = np.float32 if weights.max() * len(units) < 2**24 else np.float64
    table: Floats = np.zeros((rows[-1] + 1, width), precision)
    np.add.at(table.ravel(), np.repeat(rows[:-1] * width, gaps) + units[~hits], precision(1))
    _accumulate(table)
    narrow: Floats = weights.astype(precision)
    columns: list[Indices] = list(rows[hit.T])
    counts = [np.einsum("ru,ru->r", table.take(at, axis=0), narrow) for at in columns]
    return np.array(counts, np.float64).T


def _accumulate(rows: Floats) -> None:
    """Running sums down a tall table, in place. `np.cumsum` would stride through it by column."""
    size = isqrt(len(rows))
    for offset in range(1, size):
        later = rows[offset::size]
        later += rows[offset - 1 :: size][: len(later)]
    for start in range(size, len(rows), size):
        rows[start : start + size] += rows[start - 1]
