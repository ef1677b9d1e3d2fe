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
from highbeam.detection.scoring import LABELS, join_classes, score_part, without_counts
from highbeam.detection.slice_table import FOUND, recalls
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
    loaded, units = slices.load_sliced(detection, records, samples), numbers.to_numpy()

    def of_part(part: Part, within: Indices | None = None) -> Statistic:
        own = None if within is None else np.unique(units[within])

        def under(weights: Weights) -> Replicates:
            columns = units if own is None else own.searchsorted(units)
            return score_part(detection, name, replace(part, resampled=(columns, weights)))

        listed = names if own is None else [names[each] for each in own]
        return Statistic(listed, under, partial(_metrics, detection, part.by_object))

    def count(labels: Indices, weights: Weights) -> Replicates:
        chosen = {LABELS: labels, FOUND: labels[loaded.main.found[labels]]}
        return {
            k: count_copies(units[loaded.label_samples[own]], weights) for k, own in chosen.items()
        }

    found: dict[str | None, Statistic] = {None: of_part(Part(loaded))}
    found |= {key: of_part(part, own) for key, own, part in slices.by_sample(loaded, samples)}
    found |= {key: of_part(part) for key, part in slices.by_object(detection, loaded)}
    for key, labels in slices.by_label(detection, loaded):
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
