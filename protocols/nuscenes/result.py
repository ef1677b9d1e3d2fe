"""Everything that is computed from one class's records, and from all the classes together."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes.class_records import ClassRecords, load_class
from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.curves import RECALLS, error_curves
from highbeam.protocols.nuscenes.error_analysis import ClassAnalysis, analyse_class
from highbeam.protocols.nuscenes.filters import LABELS_WITH_ATTRIBUTE
from highbeam.protocols.nuscenes.geometry import Floats
from highbeam.protocols.nuscenes.matching import COMPARED, match_errors
from highbeam.protocols.nuscenes.ranking import RANK_ORDER, in_rank_order
from highbeam.protocols.nuscenes.scores import (
    ClassCurves,
    Metrics,
    absent_class,
    all_metrics,
    score_class,
)
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.protocols.nuscenes.slices import ClassSlices, slice_class, slice_table
from highbeam.schemas.benchmark import Totals


@dataclass(frozen=True)
class ClassResult:
    """`errors` has the five error curves, (5, 101), for each threshold."""

    curves: ClassCurves
    errors: Sequence[Floats]
    slices: ClassSlices
    analysis: ClassAnalysis
    seconds: float


@dataclass(frozen=True)
class Result:
    """Every class is there, in the protocol's order, but `analyses` has only those with records."""

    metrics: Metrics
    curves: Mapping[str, ClassCurves]
    errors: Mapping[str, Sequence[Floats]]
    slices: pl.DataFrame
    analyses: Mapping[str, ClassAnalysis]


def combine_class(
    name: str, records: pl.LazyFrame, samples: pl.DataFrame, settings: NuScenesSettings
) -> ClassResult:
    started = time.perf_counter()
    loaded = load_class(records, samples, settings)
    curves = score_class(loaded.ranking, settings)
    return ClassResult(
        curves,
        list(_error_curves(records, loaded, curves, settings)),
        slice_class(loaded, samples, settings),
        analyse_class(loaded, samples.height, settings),
        time.perf_counter() - started,
    )


def _error_curves(
    records: pl.LazyFrame, loaded: ClassRecords, curves: ClassCurves, settings: NuScenesSettings
) -> Iterator[Floats]:
    """The records store the errors at `dist_th_tp` alone, but the devkit's details have all."""
    columns = [match_column(threshold) for threshold in settings.dist_ths]
    ever_hit = records.filter(pl.any_horizontal(pl.col(columns).is_not_null()), kind="prediction")
    matched = in_rank_order(ever_hit.select(*RANK_ORDER, *columns, *COMPARED))
    labels = loaded.labels.select(COMPARED)
    for column, taken, curve in zip(columns, loaded.taken, curves.by_threshold, strict=True):
        hits = matched.drop_nulls(column)
        errors = match_errors(hits, labels[taken], settings)
        yield error_curves(curve, hits["score"].to_numpy(), np.array(list(errors.values())))


def join_classes(
    results: Mapping[str, ClassResult], totals: Totals, settings: NuScenesSettings
) -> Result:
    present = {name: results[name] for name in settings.classes if name in results}
    curves = {
        name: present[name].curves if name in present else absent_class(settings)
        for name in settings.classes
    }
    scores = {name: each.score for name, each in curves.items()}
    slices = {name: each.slices for name, each in present.items()}
    no_hits = [np.ones((len(ERRORS), len(RECALLS)))] * len(settings.dist_ths)
    has_attributes = totals.tallies.get(LABELS_WITH_ATTRIBUTE, 0) > 0
    return Result(
        all_metrics(scores, settings, truth_has_attributes=has_attributes),
        curves,
        {name: present[name].errors if name in present else no_hits for name in curves},
        slice_table(slices, settings, truth_has_attributes=has_attributes),
        {name: each.analysis for name, each in present.items()},
    )
