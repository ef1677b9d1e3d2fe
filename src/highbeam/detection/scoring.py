"""From each class's figures to the metrics, alike for a run, its slices and its replicates."""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from highbeam.detection.class_records import ClassRecords, Outcomes, Part
from highbeam.detection.operating_points import operating_metrics
from highbeam.detection.protocol import Detection, Metrics
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.bootstrap import Replicates

LABELS, PREDICTIONS = "labels", "predictions"

ByClass = dict[str | None, Replicates]
"""Figures by class, and under None those over all classes."""


def score_part(detection: Detection[Any], name: str, part: Part) -> Replicates:
    """A class's metrics, and how many `LABELS` and `PREDICTIONS` count in its main matching."""
    labels = part.main.label_copies()
    counts = {LABELS: labels, PREDICTIONS: np.full(len(labels), len(part.main.scores))}
    points = operating_metrics(detection.settings, name, part)
    return {**detection.score(name, part), **dict(points), **counts}


def no_records(detection: Detection[Any]) -> ClassRecords:
    """Those of a class that has none."""
    rows, marks, table = np.empty(0, np.int64), np.empty(0, bool), pl.DataFrame()
    outcomes = {
        name: Outcomes(
            rows.astype(np.int8), rows, rows, np.empty((len(each.values), 0)), marks, marks
        )
        for name, each in detection.matchings().items()
    }
    return ClassRecords(np.empty(0), rows, rows, outcomes, table, table, table)


def join_classes(
    detection: Detection[Any], present: Mapping[str, Replicates], *, by_object: bool = False
) -> ByClass:
    """The `score_part` of every class, and the metrics and counts over them all.

    Most classes cannot have labels in a far band, so the means of a part `by_object` are over the
    classes that have some.
    """
    size = max((len(each[LABELS]) for each in present.values()), default=1)
    nothing, by_class = Part(no_records(detection), by_object=by_object), {}
    for name in detection.classes(present):
        figures = present.get(name) or score_part(detection, name, nothing)
        by_class[name] = {key: np.broadcast_to(each, size) for key, each in figures.items()}
    counted: Mapping[str, Replicates] = by_class
    if by_object or detection.skips_unlabelled:
        counted = {
            name: {key: np.where(figures[LABELS], each, np.nan) for key, each in figures.items()}
            for name, figures in by_class.items()
        }
    counts = {key: sum(each[key] for each in by_class.values()) for key in (LABELS, PREDICTIONS)}
    overall = {**detection.over_classes(counted), **counts}
    return dict(
        [(None, {k: np.broadcast_to(v, size) for k, v in overall.items()}), *by_class.items()]
    )


def without_counts(by_class: ByClass) -> Replicates:
    """The metrics by name."""
    figures = (each for own in by_class.values() for each in own.items())
    return {name: values for name, values in figures if name not in (LABELS, PREDICTIONS)}


def run_metrics(
    detection: Detection[Any], present: Mapping[str, Replicates], unsupported: Collection[str] = ()
) -> Metrics:
    """`metrics.json`, from the `score_part` of each whole class that has records."""
    return {
        name: None if name in unsupported or np.isnan(value) else float(value)
        for name, (value,) in without_counts(join_classes(detection, present)).items()
    }


def score_records(
    detection: Detection[Any], by_class: Iterable[tuple[str, pl.DataFrame]], totals: Totals
) -> Metrics:
    """`metrics.json`, from records in memory, which need only the columns of the matchings."""
    present = {}
    for name, records in by_class:
        loaded = detection.load(detection.objects(records.lazy()), totals.samples)
        present[name] = score_part(detection, name, Part(loaded))
    return run_metrics(detection, present, detection.unsupported(totals))
