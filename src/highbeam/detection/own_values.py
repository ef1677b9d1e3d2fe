"""A box benchmark's metrics of one's own: what each class gives them, in the run and its slices."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection import own_metrics
from highbeam.detection.class_records import (
    ALL,
    ClassRecords,
    Part,
    Rows,
    listed_in_truth,
    sample_copies,
)
from highbeam.detection.own_metrics import NO_VALUES, OwnMetric, Values
from highbeam.detection.pairs import Floats, Mask
from highbeam.detection.repeated import Resampled
from highbeam.detection.scoring import ByClass, as_metrics
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slices import load_sliced
from highbeam.detection.view import Side
from highbeam.schemas.benchmark import Metrics

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


class Taken(NamedTuple):
    """What each metric takes from one class in a slice, and the `samples` that the slice covers.

    A metric has None if it takes objects that the slice cannot place. A slice by a column of the
    labels would otherwise seem to have no false positives.
    """

    values: Mapping[str, Values | None]
    samples: Rows


def value_taker(
    metrics: Sequence[OwnMetric], records: ClassRecords
) -> Callable[[Part, Side], Taken]:
    """A function that gives what they take of a slice, for the `records` of `load_sliced`."""
    predicted = {each.name: records.predictions[each.column].to_numpy() for each in metrics}
    labelled = {each.name: records.labels[each.column].to_numpy() for each in metrics}
    main = records.main
    unplaced = {
        None: set(),
        "label": {n for n, of in predicted.items() if not np.isnan(of[main.states != 1]).all()},
        "prediction": {n for n, of in labelled.items() if not np.isnan(of[~main.found]).all()},
    }

    def take(part: Part, side: Side) -> Taken:
        rows, labels = part.main_predictions, part.labels
        owners = np.append(records.samples[rows], records.label_samples[labels])
        values: dict[str, Values | None] = dict.fromkeys(unplaced[side])
        for metric in metrics:
            if metric.name not in unplaced[side]:
                chosen = np.append(predicted[metric.name][rows], labelled[metric.name][labels])
                values[metric.name] = own_metrics.gather(metric, chosen, owners)
        return Taken(values, part.samples)

    return take


def of_whole_class(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> Taken:
    """What the metrics take of one class, for an evaluator, which slices nothing."""
    sliced = apply_rules(benchmark, records, samples)._replace(of_objects=[])
    loaded = load_sliced(benchmark, sliced, samples)
    return value_taker(benchmark.settings.metrics, loaded)(Part(loaded), None)


def run_metrics(
    benchmark: BoxBenchmark[Any], whole: Mapping[str, Taken], samples: pl.DataFrame
) -> Metrics:
    """The user's part of `metrics.json`, from what is taken of each class that has records."""
    return as_metrics(own_figures(benchmark, whole, whole, listed_in_truth(samples)))


def own_figures(
    benchmark: BoxBenchmark[Any],
    present: Collection[str],
    taken: Mapping[str, Taken],
    in_truth: Mask,
    resampled: Resampled = None,
) -> ByClass:
    """The metrics of one slice, in which some of the classes that are `present` have objects."""
    classes = benchmark.classes(present)
    covered = next((each.samples for each in taken.values()), ALL)
    samples = sample_copies(in_truth, covered, resampled)
    found: dict[str | None, dict[str, Floats]] = {name: {} for name in (None, *classes)}
    for metric in benchmark.settings.metrics:
        given = {n: taken[n].values[metric.name] if n in taken else NO_VALUES for n in classes}
        by_class = {name: values for name, values in given.items() if values is not None}
        if len(by_class) == len(classes):
            figures = own_metrics.figures(metric, by_class, samples, resampled)
            for of_class, (name, values) in zip(found.values(), figures.items(), strict=True):
                of_class[name] = values
    return dict(found)
