"""From each class's figures to the metrics, alike for a run, its slices and its replicates."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.detection.class_records import ClassRecords, Outcomes, Part
from highbeam.detection.operating_points import operating_metrics
from highbeam.schemas.benchmark import Metrics
from highbeam.schemas.bootstrap import Replicates

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

LABELS, PREDICTIONS = "labels", "predictions"

ByClass = dict[str | None, Replicates]
"""Figures by class, and under None those over all classes."""


def score_part(benchmark: BoxBenchmark[Any], name: str, part: Part) -> Replicates:
    """A class's metrics, and how many `LABELS` and `PREDICTIONS` count in its main matching."""
    labels = part.main.label_copies()
    counts = {LABELS: labels, PREDICTIONS: np.full(len(labels), len(part.main.scores))}
    points = operating_metrics(benchmark.settings, name, part)
    return {**benchmark.score(name, part), **dict(points), **counts}


def no_records(benchmark: BoxBenchmark[Any]) -> ClassRecords:
    """The empty records of a class that has neither labels nor predictions."""
    rows, marks, table = np.empty(0, np.int64), np.empty(0, bool), pl.DataFrame()
    outcomes = {
        name: Outcomes(
            rows.astype(np.int8), rows, rows, np.empty((len(each.values), 0)), marks, marks
        )
        for name, each in benchmark.matchings().items()
    }
    return ClassRecords(
        np.empty(0), rows, rows, outcomes, table, table, table, in_truth=np.ones(1, bool)
    )


def join_classes(
    benchmark: BoxBenchmark[Any], present: Mapping[str, Replicates], *, by_object: bool = False
) -> ByClass:
    """The `score_part` of every class, and the metrics and counts over them all.

    Most classes cannot have labels in a far band, so the means of a part `by_object` are over the
    classes that have some.
    """
    size = max((len(each[LABELS]) for each in present.values()), default=1)
    nothing = Part(no_records(benchmark), by_object=by_object)
    by_class = {}
    for name in benchmark.classes(present):
        figures = present.get(name) or score_part(benchmark, name, nothing)
        by_class[name] = {key: np.broadcast_to(each, size) for key, each in figures.items()}
    counted: Mapping[str, Replicates] = by_class
    if by_object or benchmark.skips_unlabelled:
        counted = {
            name: {key: np.where(figures[LABELS], each, np.nan) for key, each in figures.items()}
            for name, figures in by_class.items()
        }
    counts = {key: sum(each[key] for each in by_class.values()) for key in (LABELS, PREDICTIONS)}
    overall = {**benchmark.over_classes(counted), **counts}
    joined: ByClass = {None: {key: np.broadcast_to(each, size) for key, each in overall.items()}}
    joined.update(by_class.items())
    return joined


def without_counts(by_class: ByClass) -> Replicates:
    """The metrics of all the classes in one mapping, without `LABELS` and `PREDICTIONS`."""
    return {
        name: values
        for figures in by_class.values()
        for name, values in figures.items()
        if name not in (LABELS, PREDICTIONS)
    }


def run_metrics(
    benchmark: BoxBenchmark[Any],
    present: Mapping[str, Replicates],
    unsupported: Collection[str] = (),
) -> Metrics:
    """`metrics.json`, from the `score_part` of each whole class that has records."""
    return as_metrics(join_classes(benchmark, present), unsupported)


def as_metrics(by_class: ByClass, unsupported: Collection[str] = ()) -> Metrics:
    """The figures of a single replicate as plain numbers, with None for those undefined."""
    return {
        name: None if name in unsupported or np.isnan(value) else float(value)
        for name, (value,) in without_counts(by_class).items()
    }
