"""The metrics of a run and of its slices, when each scene counts as often as its weight says."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from highbeam.comparison.units import number_units, units_of
from highbeam.detection import slices
from highbeam.detection.class_records import Part
from highbeam.detection.pairs import Indices
from highbeam.detection.protocol import Detection
from highbeam.detection.repeated import count_copies
from highbeam.detection.scoring import join_classes, score_part, without_counts
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slice_table import counted_labels, recalls
from highbeam.detection.view import IS_LABEL
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights


def statistics(
    detection: Detection[Any], records: pl.LazyFrame, samples: pl.DataFrame
) -> Statistics:
    """From the records of one class. A slice by sample is resampled within its own units."""
    name = records.select("class").head(1).collect().item()
    names, numbers = number_units(
        units_of(samples, detection.unit, pool_unnamed=detection.pool_unnamed)
    )
    sliced, units = apply_rules(detection, records, samples), numbers.to_numpy()
    loaded = slices.load_sliced(detection, sliced, samples)
    marks = counted_labels(detection, name, loaded)

    def of_part(part: Part) -> Statistic:
        own = None if isinstance(part.samples, slice) else np.unique(units[part.samples])

        def under(weights: Weights) -> Replicates:
            columns = units if own is None else own.searchsorted(units)
            return score_part(detection, name, replace(part, resampled=(columns, weights)))

        listed = names if own is None else [names[each] for each in own]
        return Statistic(listed, under, partial(_metrics, detection, part.by_object))

    def count(labels: Indices, weights: Weights) -> Replicates:
        owners = units[loaded.label_samples[labels]]
        return {key: count_copies(owners[marked[labels]], weights) for key, marked in marks.items()}

    parts = [*slices.by_sample(sliced, loaded), *slices.by_object(sliced, loaded)]
    found = {key: of_part(part) for key, part in [(None, Part(loaded)), *parts]}
    for key, labels in slices.by_label(sliced, loaded):
        found[key] = Statistic(names, partial(count, labels), partial(_recalls, detection))
    return found


def label_outcomes(detection: Detection[Any], records: pl.LazyFrame) -> pl.LazyFrame:
    """`Bootstrap.outcomes`."""
    found = next(iter(detection.matchings().values())).hit
    labels = detection.objects(records).filter(IS_LABEL, found.is_not_null())
    return labels.select("class", "sample", "row", *detection.label_columns, found=found)


def _metrics(
    detection: Detection[Any], by_object: bool, by_class: Mapping[str, Replicates]
) -> Replicates:
    return without_counts(join_classes(detection, by_class, by_object=by_object))


def _recalls(detection: Detection[Any], by_class: Mapping[str, Replicates]) -> Replicates:
    return without_counts(recalls(detection, by_class))
