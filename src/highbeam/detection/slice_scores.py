"""A slice's figures in one class, and its metrics from those of all: for a run or its replicates.

A slice by a property that only labels have gives recalls, and one that only predictions have gives
precisions. Any other has all the metrics.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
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
from highbeam.detection.pairs import Floats, Mask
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
    """What gives the figures of any slice of one class."""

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
    """The `score_part` among the figures of a slice that is not `one_sided`."""
    return {key: each for key, each in figures.items() if not key.startswith(_FOUND)}


def one_sided_names(benchmark: BoxBenchmark[Any], classes: Iterable[str]) -> list[str]:
    """The metrics that only one-sided slices have."""
    endings = ["", *(f"_{name}" for name in classes)]
    return [
        start + end for start in (benchmark.wording.recall_metric, PRECISION) for end in endings
    ]


def _recalls(benchmark: BoxBenchmark[Any], by_class: Mapping[str, Replicates]) -> ByClass:
    """Those of each class, and that of all their labels."""
    pooled = {key: sum(each[key] for each in by_class.values()) for key in (LABELS, _FOUND)}
    found: ByClass = {}
    for name, each in [(None, pooled), *by_class.items()]:
        plain = benchmark.wording.recall_metric + ("" if name is None else f"_{name}")
        found[name] = {
            key.removeprefix(_FOUND) or plain: _share(count, each[LABELS])
            for key, count in each.items()
            if key.startswith(_FOUND)
        } | {LABELS: np.asarray(each[LABELS])}
    return found


def _precisions(by_class: Mapping[str, Replicates]) -> ByClass:
    """Those of each class, and that of all their predictions."""
    pooled = {key: sum(each[key] for each in by_class.values()) for key in (PREDICTIONS, _TRUE)}
    return {
        name: {
            PRECISION + ("" if name is None else f"_{name}"): _share(each[_TRUE], each[PREDICTIONS])
        }
        | {key: np.asarray(values) for key, values in each.items() if key != _TRUE}
        for name, each in [(None, pooled), *by_class.items()]
    }


def _of_predictions(benchmark: BoxBenchmark[Any], name: str, part: Part) -> Replicates:
    records = part.records
    rows = part.predictions(next(iter(records.outcomes)))
    owners, states = records.samples[rows], records.main.states[rows]
    points = operating_metrics(benchmark.settings, name, part)
    return {
        **{key: each for key, each in points if key.startswith((PRECISION, FALSE_PER_SAMPLE))},
        PREDICTIONS: count_of(owners[states >= 0], part.resampled),
        _TRUE: count_of(owners[states == 1], part.resampled),
    }


def _share(some: Floats | int, total: Floats | int) -> Floats:
    return np.asarray(some / np.where(total, total, np.nan))
