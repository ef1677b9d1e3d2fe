"""From the match records to the totals at each cut-off, and from those to AP and APH."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection.class_records import ClassRecords, Part, Rows
from highbeam.detection.curves import Curve
from highbeam.detection.pairs import Floats, Indices, Mask, pairs_in_spans
from highbeam.protocols.waymo import settings as waymo
from highbeam.protocols.waymo.curves import Singles, average_precision
from highbeam.protocols.waymo.records import PARTNERS
from highbeam.protocols.waymo.settings import CUTOFFS, LEVELS, RANGES, metric_name
from highbeam.schemas.bootstrap import Replicates

KINDS = ("ap", "aph")
OF_PREDICTIONS = (
    pl.when("overlap_with_nlz").then(-1).otherwise("cutoff").cast(pl.Int8).alias("cutoff"),
    "range",
)
OF_LABELS = ("range", "level", *PARTNERS)

_ENDINGS = ("", *(each.ending for each in RANGES))
_SLOTS = len(CUTOFFS) + 1


class _Spans(NamedTuple):
    """The partners of all labels. Those of label n are from `starts[n]` to `starts[n + 1]`."""

    starts: Indices
    places: Indices
    low: Indices
    high: Indices
    accuracy: Floats
    excused: Mask


class _Arrays(NamedTuple):
    """A class's own columns. A prediction that cannot be false has the `cutoff` -1."""

    cutoff: Indices
    range: Indices
    label_range: Indices
    level: Indices
    spans: Sequence[_Spans]


def with_arrays(records: ClassRecords) -> ClassRecords:
    """From records that were loaded with `OF_PREDICTIONS` and `OF_LABELS`."""

    def spans(lists: pl.Series) -> _Spans:
        _, low, high, accuracy, excused = (
            lists.filter(lists.list.len() > 0).explode().struct.unnest()
        )
        # On this grid float64 adds without rounding, so the order of the labels cannot matter.
        exact = np.round(accuracy.to_numpy().astype(np.float64) * 2**24) / 2**24
        starts = np.append(0, lists.list.len().to_numpy().cumsum(dtype=np.int64))
        return _Spans(
            starts,
            np.arange(len(low), dtype=np.int32),
            low.to_numpy(),
            high.to_numpy(),
            exact,
            excused.to_numpy(),
        )

    columns = [*records.predictions["cutoff", "range"], *records.labels["range", "level"]]
    cutoff, own_range, label_range, level = (each.to_numpy() for each in columns)
    partners = [spans(records.labels.drop_in_place(name)) for name in PARTNERS]
    return replace(records, own=_Arrays(cutoff, own_range, label_range, level, partners))


def score(name: str, part: Part) -> Replicates:
    areas = average_precision(*_curves(part)).astype(np.float64)
    return {
        metric_name(kind, level, name, ending): areas[:, group, level - 1, number]
        for (group, ending), level, (number, kind) in product(
            enumerate(_ENDINGS), LEVELS, enumerate(KINDS)
        )
    }


def over_classes(by_class: Mapping[str, Replicates]) -> Replicates:
    return {
        f"m{kind}_l{level}": mean_of_known(
            by_class[name][metric_name(kind, level, name)] for name in waymo.MEAN_CLASSES
        )
        for level, kind in product(LEVELS, KINDS)
    }


def summarise(records: ClassRecords) -> dict[tuple[str, int], Curve]:
    """The whole type's curves, by kind and level."""
    precision, recall = (each[0, 0].astype(np.float64) for each in _curves(Part(records)))
    scores = CUTOFFS.astype(np.float64)
    return {
        (kind, level): Curve(recall[level - 1, number], precision[level - 1, number], scores)
        for level, (number, kind) in product(LEVELS, enumerate(KINDS))
    }


def _curves(part: Part) -> tuple[Singles, Singles]:
    """Precision and recall by replicate, group, level, kind and cut-off.

    A match is a true positive at both levels. Only the misses differ between them.
    """
    true, heading, false, *missed = np.moveaxis(_totals(part), 2, 0).astype(np.float32)
    precision = np.stack([true, heading], axis=2) / np.maximum(true + false, 1)[:, :, None]
    recall = np.stack([true / np.maximum(true + each, 1) for each in missed], axis=2)
    both = np.broadcast_arrays(precision[:, :, None], recall[:, :, :, None])
    return np.ascontiguousarray(both[0]), np.ascontiguousarray(both[1])


def _totals(part: Part) -> Floats:
    """By replicate and group, at each cut-off: TP, their heading accuracy, FP, and FN by level."""
    records, replicates = part.records, len(part.resampled[1]) if part.resampled else 1
    if (own := records.own) is None:
        return np.zeros((replicates, len(_ENDINGS), 5, len(CUTOFFS)))
    rows, labels = part.predictions(""), _indices(part.labels, len(own.level))

    def running(
        samples: Indices, ranges: Indices, slot: Indices | int, values: Floats | Mask | None = None
    ) -> Floats:
        """The sums (R, range, cut-off) of the values whose slot lies above each cut-off."""
        cell = ranges.astype(np.int32) * _SLOTS + slot
        cells = len(RANGES) * _SLOTS
        if part.resampled:
            units, weights = part.resampled
            by_unit = np.bincount(units[samples] * cells + cell, values, weights.shape[1] * cells)
            sums = weights @ by_unit.reshape(-1, cells)
        else:
            sums = np.bincount(cell, values, cells).astype(np.float64)
        return np.asarray(
            sums.reshape(-1, len(RANGES), _SLOTS)[..., :0:-1].cumsum(axis=2)[..., ::-1]
        )

    def matched(spans: _Spans) -> Floats:
        owner, at = pairs_in_spans(spans.starts[labels], spans.starts[labels + 1], spans.places)
        label = labels[owner]
        place = records.label_samples[label], own.label_range[label]
        sums = (None, spans.accuracy[at], ~spans.excused[at], own.level[label] == 1)
        low, high = spans.low[at], spans.high[at]
        true, heading, counted, easy = (
            running(*place, high + 1, each) - running(*place, low, each) for each in sums
        )
        return np.stack(
            [true, heading, taking_part - counted, of_level_1 - easy, of_both - true], axis=2
        )

    taking_part = running(records.samples[rows], own.range[rows], own.cutoff[rows] + 1)
    of_labels = records.label_samples[labels], own.label_range[labels], len(CUTOFFS)
    of_both, of_level_1 = running(*of_labels), running(*of_labels, own.level[labels] == 1)
    whole, by_range = map(matched, own.spans)
    return np.concatenate([whole.sum(axis=1, keepdims=True), by_range], axis=1).clip(min=0)


def _indices(rows: Rows, count: int) -> Indices:
    return np.arange(count) if isinstance(rows, slice) else rows
