"""A slice's figures in one class, and its metrics from those of all: for a run or its replicates.

A slice by a property that only labels have gives recalls, and one that only predictions have gives
precisions. Any other has all the metrics.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.operating_points import (
    FALSE_PER_SAMPLE,
    operating_metrics,
    recall_thresholds,
)
from highbeam.detection.pairs import Mask
from highbeam.detection.ranking import ratio
from highbeam.detection.repeated import Resampled, count_of
from highbeam.detection.scoring import LABELS, PREDICTIONS, ByClass, score_part
from highbeam.detection.slices import Slice
from highbeam.schemas.bootstrap import Replicates

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

PRECISION = "precision"

_FOUND, _TRUE = "found ", "true predictions"
"""The counts of a one-sided slice. `_FOUND` is followed by the name of a recall, or by nothing."""


def slice_scorer(
    benchmark: BoxBenchmark[Any], name: str, records: ClassRecords
) -> Callable[[Slice, Resampled], Replicates]:
    """A function that gives the figures of any slice of one class."""

    @cache
    def marks() -> dict[str, Mask]:
        """Which labels count, which are found, and which are found at each operating point."""
        main, found_at = records.main, np.full(len(records.main.found) + 1, -np.inf)
        np.maximum.at(found_at, main.taken, records.scores[main.ranks])
        thresholds = recall_thresholds(benchmark.settings, name, Part(records).main)
        at_points = {_FOUND + key: found_at[:-1] >= least for key, least in thresholds.items()}
        return {LABELS: main.counted, _FOUND: main.found, **at_points}

    def figures(piece: Slice, resampled: Resampled) -> Replicates:
        part = replace(piece.part, resampled=resampled)
        if piece.side == "prediction":
            return _of_predictions(benchmark, name, part)
        found = {} if piece.side else dict(score_part(benchmark, name, part))
        if piece.side or piece.in_doubt:
            owners = records.label_samples[part.labels]
            found |= {
                key: count_of(owners[of[part.labels]], resampled) for key, of in marks().items()
            }
        return found

    return figures


def one_sided(benchmark: BoxBenchmark[Any], by_class: Mapping[str, Replicates]) -> ByClass | None:
    """A slice's recalls or precisions, or None if it has all the metrics.

    Where the predictions of one class lack the slice's column, every class gives recalls.
    """
    if any(PREDICTIONS not in each for each in by_class.values()):
        return _recalls(benchmark, by_class)
    return _precisions(by_class) if any(_TRUE in each for each in by_class.values()) else None


def without_recalls(figures: Replicates) -> Replicates:
    """Drops the counts that a slice kept in case it would turn out to be `one_sided`."""
    return {key: each for key, each in figures.items() if not key.startswith(_FOUND)}


def one_sided_names(benchmark: BoxBenchmark[Any], classes: Sequence[str | None]) -> list[str]:
    """The metrics that only one-sided slices have. The class None stands for all together."""
    rates = benchmark.wording.recall_metric, PRECISION
    return [_of_class(rate, name) for rate in rates for name in classes]


def _of_class(metric: str, name: str | None) -> str:
    return metric if name is None else f"{metric}_{name}"


def _recalls(benchmark: BoxBenchmark[Any], by_class: Mapping[str, Replicates]) -> ByClass:
    """The recalls of each class, and the recall of all their labels together."""
    pooled = {key: sum(each[key] for each in by_class.values()) for key in (LABELS, _FOUND)}
    recalls: ByClass = {}
    for name, counts in [(None, pooled), *by_class.items()]:
        overall = _of_class(benchmark.wording.recall_metric, name)
        recalls[name] = {
            key.removeprefix(_FOUND) or overall: ratio(found, counts[LABELS])
            for key, found in counts.items()
            if key.startswith(_FOUND)
        } | {LABELS: np.asarray(counts[LABELS])}
    return recalls


def _precisions(by_class: Mapping[str, Replicates]) -> ByClass:
    """The precision of each class, and that of all their predictions together."""
    pooled = {key: sum(each[key] for each in by_class.values()) for key in (PREDICTIONS, _TRUE)}
    return {
        name: {
            _of_class(PRECISION, name): ratio(counts[_TRUE], counts[PREDICTIONS]),
            **{key: np.asarray(values) for key, values in counts.items() if key != _TRUE},
        }
        for name, counts in [(None, pooled), *by_class.items()]
    }


def _of_predictions(benchmark: BoxBenchmark[Any], name: str, part: Part) -> Replicates:
    """One class's figures in a slice by a property that only predictions have."""
    records, rows = part.records, part.main_predictions
    owners, states = records.samples[rows], records.main.states[rows]
    points = operating_metrics(benchmark.settings, name, part)
    return {
        **{key: each for key, each in points if key.startswith((PRECISION, FALSE_PER_SAMPLE))},
        PREDICTIONS: count_of(owners[states >= 0], part.resampled),
        _TRUE: count_of(owners[states == 1], part.resampled),
    }
