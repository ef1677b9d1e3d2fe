"""The labels and predictions that resemble each other, and their assignment frame by frame.

All of a shard is handled at once. A *frame* here is one class in one sample, and a *sequence* is
one class in one scene. Nearly every frame has an obvious assignment, so only the others are solved
one by one.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
import scipy  # Loads scipy.optimize on first use.

from highbeam.detection.pairs import Floats, Indices, Mask
from highbeam.schemas.errors import InputError

EPSILON = 2.0**-52
"""TrackEval lets a similarity fall short of a threshold by this much."""

THRESHOLD = 0.5
"""The similarity from which CLEAR and Identity take a prediction to be on a label."""

MAX_PAIRS_A_FRAME = 10_000_000

_CLEAR_LEAD = 1e-9  # A lead of less might be rounding, which only the solver can decide.

Similar: TypeAlias = Iterable[tuple[Indices, Indices, Floats]]
"""In chunks and in any order: rows of the labels, rows of the predictions, and their similarity."""

Similarity: TypeAlias = Callable[[pl.DataFrame, pl.DataFrame], Similar]
"""From labels and predictions to those pairs of one `frame` that may have any similarity."""


class Pairs(NamedTuple):
    """Pairs with a similarity above zero, ordered by label and then by prediction.

    `label` and `prediction` are rows of their tables. Each pair is also a cell of its frame's
    matrix, of labels by predictions, which has the shape `height` by `width`.
    """

    label: Indices
    prediction: Indices
    similarity: Floats
    frame: Indices
    row: Indices
    column: Indices
    height: Indices
    width: Indices

    def where(self, kept: Mask) -> "Pairs":
        return Pairs._make(each[kept] for each in self)

    def close(self) -> "Pairs":
        """Those that reach `THRESHOLD`."""
        return self.where(self.similarity >= THRESHOLD - EPSILON)


def by_frame(samples: pl.DataFrame, *sides: pl.DataFrame) -> list[pl.DataFrame]:
    """Labels and predictions with the number of their `frame`, ordered by it and then by `row`.

    `samples` must be in order of scene and time. The frames of a sequence are then consecutive.
    """
    classes = pl.Enum(pl.concat(side["class"].unique() for side in sides).unique().sort())
    place, kind = (
        pl.col(name).cast(values).to_physical().cast(pl.Int64)
        for name, values in (("sample", pl.Enum(samples["sample"])), ("class", classes))
    )
    frame = kind * samples.height + place
    return [side.with_columns(frame=frame).sort("frame", "row") for side in sides]


def find_pairs(labels: pl.DataFrame, predictions: pl.DataFrame, similarity: Similarity) -> Pairs:
    """`labels` and `predictions` are as `by_frame` gives them."""
    frames = [side["frame"].to_numpy() for side in (labels, predictions)]
    count = 1 + max(each.max(initial=0) for each in frames)
    heights, widths = (np.bincount(each, minlength=count) for each in frames)
    if (heights * widths)[crowded := (heights * widths).argmax()] > MAX_PAIRS_A_FRAME:
        name, sample = labels.filter(frame=crowded).select("class", "sample").row(0)
        raise InputError(
            f"Sample {sample} has {heights[crowded]:,} labels and {widths[crowded]:,} predictions "
            f"of {name}, and their product may be {MAX_PAIRS_A_FRAME:,} at most. Check that it is "
            "one frame, and drop the lowest scores."
        )
    nothing = np.empty(0, np.int64), np.empty(0, np.int64), np.empty(0)
    chunks = zip(nothing, *similarity(labels, predictions), strict=True)
    label, prediction, value = map(np.concatenate, chunks)
    order = np.argsort(label * predictions.height + prediction)
    label, prediction, value = (
        each[order[value[order] > 0]] for each in (label, prediction, value)
    )
    frame = frames[0][label]
    row = label - (heights.cumsum() - heights)[frame]
    column = prediction - (widths.cumsum() - widths)[frame]
    return Pairs(label, prediction, value, frame, row, column, heights[frame], widths[frame])


def assign(pairs: Pairs, weights: Floats) -> Mask:
    """Which pairs are in the one-to-one assignment of their frame that has the greatest weight."""
    rivals = totals(pairs.label, weights) + totals(pairs.prediction, weights) - 2 * weights
    # A pair that outweighs all its rivals together is in every best assignment.
    chosen = weights > rivals + _CLEAR_LEAD
    settled = totals(pairs.label, chosen) + totals(pairs.prediction, chosen) > 0
    for frame in frames_with(pairs, ~settled):
        chosen[frame] = solve(pairs, frame, weights[frame])
    return chosen


def solve(pairs: Pairs, frame: slice, weights: Floats) -> Mask:
    """As `assign`, for the pairs of one frame.

    The solver gets the whole matrix, with its empty rows, so that ties fall as in TrackEval.
    """
    row, column = pairs.row[frame], pairs.column[frame]
    costs = np.zeros((pairs.height[frame.start], pairs.width[frame.start]))
    costs[row, column] = -weights
    rows, columns = scipy.optimize.linear_sum_assignment(costs)
    partner = np.full(len(costs), -1)
    partner[rows] = columns
    return np.asarray(partner[row] == column)


def frames_with(pairs: Pairs, marked: Mask) -> Iterable[slice]:
    """In order, the pairs of each frame that has a marked one."""
    frames = np.unique(pairs.frame[marked])
    return map(
        slice, *(pairs.frame.searchsorted(frames, end).tolist() for end in ("left", "right"))
    )


def totals(owner: Indices, values: Floats | Mask | None = None) -> Floats:
    """For each entry, the sum of `values` over the entries of its owner, or else their count."""
    return np.asarray(np.bincount(owner, values)[owner], np.float64)


def paired_with_ignored(
    labels: pl.DataFrame, predictions: pl.DataFrame, similarity: Similarity
) -> pl.Series:
    """For each prediction, whether the label on which it lies has `ignore`. Null without a label.

    This assignment serves only to excuse predictions. Each metric then makes its own.
    """
    pairs = find_pairs(labels, predictions, similarity).close()
    pairs = pairs.where(assign(pairs, pairs.similarity))
    unpaired = pl.Series(dtype=pl.Boolean).clear(predictions.height)
    return unpaired.scatter(pairs.prediction, labels["ignore"].gather(pairs.label))
