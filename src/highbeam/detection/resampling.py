"""The metrics of a run and of its slices, when each scene counts as often as its weight says."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.comparison.units import number_units, units_of
from highbeam.detection.class_records import ClassRecords, Part, Rows, listed_in_truth
from highbeam.detection.own_metrics import by_name
from highbeam.detection.own_values import Taken, own_figures, value_taker
from highbeam.detection.pairs import Indices
from highbeam.detection.repeated import Resampled
from highbeam.detection.scoring import join_classes, no_records, score_part, without_counts
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slice_scores import (
    one_sided,
    one_sided_names,
    slice_scorer,
    without_recalls,
)
from highbeam.detection.slices import Slice, load_sliced, slices_of
from highbeam.schemas.bootstrap import ACROSS, Replicates, Statistic, Statistics, Weights

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


class _Units:
    """The run's units. A slice by sample is resampled within those that it has."""

    def __init__(self, samples: pl.DataFrame, unit: str) -> None:
        self._names, numbers = number_units(units_of(samples, unit))
        self.of_samples = numbers.to_numpy()

    def names(self, samples: Rows) -> list[str]:
        return [self._names[each] for each in np.unique(self.of_samples[samples])]

    def weighted(self, samples: Rows, weights: Weights) -> Resampled:
        return np.unique(self.of_samples[samples]).searchsorted(self.of_samples), weights

    def holding(self, owners: Indices) -> Indices:
        """The units of some objects, given the sample of each."""
        return np.flatnonzero(np.bincount(self.of_samples[owners]))


def statistics(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> Statistics:
    """`Resampling.statistics`, for the records of one class."""
    name = records.select("class").head(1).collect().item()
    units = _Units(samples, benchmark.unit)
    loaded, slices = _load(benchmark, records, samples)
    score = slice_scorer(benchmark, name, loaded)
    metrics = list(score_part(benchmark, name, Part(no_records(benchmark))))
    metrics += one_sided_names(benchmark, [name])
    metrics += [f"{each.name}/{name}" for each in benchmark.settings.metrics if each.is_total]

    def statistic(piece: Slice) -> Statistic:
        part = piece.part
        if piece.side == "prediction":
            owners = loaded.samples[part.main_predictions]
        else:
            owners = loaded.label_samples[part.labels][loaded.main.counted[part.labels]]
        return Statistic(
            units.names(part.samples),
            lambda weights: score(piece, units.weighted(part.samples, weights)),
            partial(_metrics, benchmark, part.by_object),
            dict.fromkeys([None, *metrics], units.holding(owners)),
        )

    return {key: statistic(piece) for key, piece in slices.items()}


def own_statistics(
    benchmark: BoxBenchmark[Any], classes: Mapping[str, pl.LazyFrame], samples: pl.DataFrame
) -> Statistics:
    """The metrics of one's own. Of each class, only the values that they take stay in memory."""
    if not (metrics := benchmark.settings.metrics):
        return {}
    by_slice: dict[str | None, dict[str, Taken]] = {}
    by_object = {}
    for name, records in classes.items():
        loaded, slices = _load(benchmark, records, samples)
        take = value_taker(metrics, loaded)
        for key, piece in slices.items():
            by_slice.setdefault(key, {})[name] = take(piece.part, piece.side)
            by_object[key] = piece.part.by_object
    units, in_truth = _Units(samples, benchmark.unit), listed_in_truth(samples)

    def statistic(key: str | None, taken: Mapping[str, Taken]) -> Statistic:
        covered = next(iter(taken.values())).samples

        def under(weights: Weights) -> Replicates:
            resampled = units.weighted(covered, weights)
            return without_counts(own_figures(benchmark, classes, taken, in_truth, resampled))

        # A total of 0 is evidence, but a mean or a percentile rests on the units that have values.
        resting: dict[str | None, Indices] = {}
        for metric in metrics:
            given = {name: each.values[metric.name] for name, each in taken.items()}
            by_class = {name: values for name, values in given.items() if values is not None}
            if by_class and not metric.is_total:
                for name, values in by_name(metric, by_class).items():
                    resting[name] = units.holding(values.owners)
        join = partial(_metrics, benchmark, by_object[key])
        return Statistic(units.names(covered), under, join, resting)

    return {key: statistic(key, taken) for key, taken in by_slice.items()}


def _load(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> tuple[ClassRecords, dict[str | None, Slice]]:
    """One class, and its slices by name. The whole of it is under None."""
    sliced = apply_rules(benchmark, records, samples)
    loaded = load_sliced(benchmark, sliced, samples)
    slices: dict[str | None, Slice] = {None: Slice("", Part(loaded))}
    slices.update((each.name, each) for each in slices_of(sliced, loaded))
    return loaded, slices


def _metrics(
    benchmark: BoxBenchmark[Any], by_object: bool, parts: Mapping[str, Replicates]
) -> Replicates:
    """Joins a slice's figures by class, and those `ACROSS` the classes, into its metrics."""
    by_class = {name: each for name, each in parts.items() if name != ACROSS}
    if (joined := one_sided(benchmark, by_class)) is None:
        scored = {name: without_recalls(each) for name, each in by_class.items()}
        joined = join_classes(benchmark, scored, by_object=by_object)
    return {**without_counts(joined), **parts.get(ACROSS, {})}
