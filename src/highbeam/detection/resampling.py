"""The metrics of a run and of its slices, when each scene counts as often as its weight says."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.comparison.units import number_units, units_of
from highbeam.detection import slices
from highbeam.detection.class_records import Part
from highbeam.detection.pairs import Indices
from highbeam.detection.repeated import count_copies
from highbeam.detection.scoring import join_classes, score_part, without_counts
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slice_table import counted_labels, recalls
from highbeam.detection.view import IS_LABEL
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


def statistics(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> Statistics:
    """From the records of one class. A slice by sample is resampled within its own units."""
    name = records.select("class").head(1).collect().item()
    names, numbers = number_units(units_of(samples, benchmark.unit))
    sliced, units = apply_rules(benchmark, records, samples), numbers.to_numpy()
    loaded = slices.load_sliced(benchmark, sliced, samples)
    marks = counted_labels(benchmark, name, loaded)

    def of_part(part: Part) -> Statistic:
        own = None if isinstance(part.samples, slice) else np.unique(units[part.samples])

        def under(weights: Weights) -> Replicates:
            columns = units if own is None else own.searchsorted(units)
            return score_part(benchmark, name, replace(part, resampled=(columns, weights)))

        listed = names if own is None else [names[each] for each in own]
        return Statistic(listed, under, partial(_metrics, benchmark, part.by_object))

    def count(labels: Indices, weights: Weights) -> Replicates:
        owners = units[loaded.label_samples[labels]]
        return {key: count_copies(owners[marked[labels]], weights) for key, marked in marks.items()}

    parts = [*slices.by_sample(sliced, loaded), *slices.by_object(sliced, loaded)]
    found = {key: of_part(part) for key, part in [(None, Part(loaded)), *parts]}
    for key, labels in slices.by_label(sliced, loaded):
        found[key] = Statistic(names, partial(count, labels), partial(_recalls, benchmark))
    return found


def label_outcomes(benchmark: BoxBenchmark[Any], records: pl.LazyFrame) -> pl.LazyFrame:
    """`Resampling.label_outcomes`."""
    found = next(iter(benchmark.matchings().values())).hit
    labels = benchmark.objects(records).filter(IS_LABEL, found.is_not_null())
    return labels.select("class", "sample", "row", *benchmark.columns.of_labels, found=found)


def _metrics(
    benchmark: BoxBenchmark[Any], by_object: bool, by_class: Mapping[str, Replicates]
) -> Replicates:
    return without_counts(join_classes(benchmark, by_class, by_object=by_object))


def _recalls(benchmark: BoxBenchmark[Any], by_class: Mapping[str, Replicates]) -> Replicates:
    return without_counts(recalls(benchmark, by_class))
