"""The metrics of a run and of its slices, when each scene counts as often as its weight says."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.comparison.units import number_units, units_of
from highbeam.detection.class_records import ClassRecords, Part, Rows, listed_in_truth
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
from highbeam.detection.view import IS_LABEL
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
    """From the records of one class."""
    name = records.select("class").head(1).collect().item()
    units, (loaded, slices) = _Units(samples, benchmark.unit), _load(benchmark, records, samples)
    score = slice_scorer(benchmark, name, loaded)
    metrics = list(score_part(benchmark, name, Part(no_records(benchmark))))
    metrics += one_sided_names(benchmark, [name])[1::2]
    metrics += [f"{each.name}/{name}" for each in benchmark.settings.metrics if each.is_total]

    def statistic(piece: Slice) -> Statistic:
        part = piece.part
        owners = loaded.label_samples[part.labels][loaded.main.counted[part.labels]]
        if piece.side == "prediction":
            owners = loaded.samples[part.predictions(next(iter(loaded.outcomes)))]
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
    by_slice: dict[str | None, dict[str, Taken]] = {}
    by_object = {}
    for name, records in classes.items() if benchmark.settings.metrics else ():
        loaded, slices = _load(benchmark, records, samples)
        take = value_taker(benchmark, loaded)
        for key, piece in slices.items():
            by_slice.setdefault(key, {})[name], by_object[key] = take(piece), piece.part.by_object
    units, in_truth = _Units(samples, benchmark.unit), listed_in_truth(samples)

    def statistic(key: str | None, taken: Mapping[str, Taken]) -> Statistic:
        covered = next(iter(taken.values())).samples

        def under(weights: Weights) -> Replicates:
            resampled = units.weighted(covered, weights)
            return without_counts(own_figures(benchmark, classes, taken, in_truth, resampled))

        # A total of 0 is evidence, but a mean or a percentile rests on the units that have values.
        resting: dict[str | None, set[int]] = {}
        for metric in (each for each in benchmark.settings.metrics if not each.is_total):
            for name, of in taken.items():
                if (values := of.values[metric.name]) is not None:
                    for each in metric.names([name]):
                        resting.setdefault(each, set()).update(units.holding(values.owners))
        join = partial(_metrics, benchmark, by_object[key])
        return Statistic(units.names(covered), under, join, resting)

    return {key: statistic(key, taken) for key, taken in by_slice.items()}


def label_outcomes(benchmark: BoxBenchmark[Any], records: pl.LazyFrame) -> pl.LazyFrame:
    """`Resampling.label_outcomes`."""
    found = next(iter(benchmark.matchings().values())).hit
    labels = benchmark.objects(records).filter(IS_LABEL, found.is_not_null())
    return labels.select("class", "sample", "row", *benchmark.columns.of_labels, found=found)


def _load(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> tuple[ClassRecords, dict[str | None, Slice]]:
    """One class, and its slices by name. The whole of it is under None."""
    sliced = apply_rules(benchmark, records, samples)
    loaded = load_sliced(benchmark, sliced, samples)
    return loaded, {None: Slice("", Part(loaded))} | {e.name: e for e in slices_of(sliced, loaded)}


def _metrics(
    benchmark: BoxBenchmark[Any], by_object: bool, parts: Mapping[str, Replicates]
) -> Replicates:
    by_class = {name: each for name, each in parts.items() if name != ACROSS}
    if (joined := one_sided(benchmark, by_class)) is None:
        scored = {name: without_recalls(each) for name, each in by_class.items()}
        joined = join_classes(benchmark, scored, by_object=by_object)
    return {**without_counts(joined), **parts.get(ACROSS, {})}
