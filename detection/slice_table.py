"""The metrics of every slice: one class's figures, and `slices.parquet` from those of all."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection import slices
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.protocol import Detection
from highbeam.detection.scoring import LABELS, PREDICTIONS, ByClass, join_classes, score_part
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.slices import SCHEMA

FOUND = "found"


class Scored(NamedTuple):
    """Slices, and each figure with one value per slice."""

    names: Sequence[str]
    figures: Replicates


class ClassSlices(NamedTuple):
    """`by_label` has the `LABELS` of each slice, and how many of them are `FOUND`."""

    by_sample: Scored
    by_object: Scored
    by_label: Mapping[str, Replicates]


def slice_class(
    detection: Detection[Any], name: str, records: ClassRecords, samples: pl.DataFrame
) -> ClassSlices:
    def scored(parts: Iterable[tuple[str, Part]]) -> Scored:
        each = {key: score_part(detection, name, part) for key, part in parts}
        keys = next(iter(each.values()), ())
        return Scored(
            list(each), {k: np.concatenate([of[k] for of in each.values()]) for k in keys}
        )

    return ClassSlices(
        scored((key, part) for key, _, part in slices.by_sample(records, samples)),
        scored(slices.by_object(detection, records)),
        {
            key: {LABELS: np.array([len(own)]), FOUND: records.main.found[own].sum(keepdims=True)}
            for key, own in slices.by_label(detection, records)
        },
    )


def recalls(detection: Detection[Any], counts: Mapping[str, Replicates]) -> ByClass:
    """The recall of each class and that of all their labels, from `LABELS` and `FOUND`."""
    pooled = {key: sum(each[key] for each in counts.values()) for key in (LABELS, FOUND)}
    by_class: ByClass = {}
    for name, each in [(None, pooled), *counts.items()]:
        metric = detection.recall_metric + ("" if name is None else f"_{name}")
        labels = np.asarray(each[LABELS])
        by_class[name] = {metric: each[FOUND] / np.where(labels, labels, np.nan), LABELS: labels}
    return by_class


def slice_table(
    detection: Detection[Any], classes: Mapping[str, ClassSlices], unsupported: Collection[str]
) -> pl.DataFrame:
    """`classes` are those with records."""
    tables = [SCHEMA.to_frame()]
    for by_object in (False, True):
        scored = {name: of.by_object if by_object else of.by_sample for name, of in classes.items()}
        if names := next((each.names for each in scored.values()), ()):
            figures = {name: each.figures for name, each in scored.items()}
            joined = join_classes(detection, figures, by_object=by_object)
            left_out = by_object or detection.skips_unlabelled
            tables.append(_rows(names, joined, "are left out" if left_out else "count as AP 0"))
    for key in dict.fromkeys(key for each in classes.values() for key in each.by_label):
        counts = {
            name: each.by_label[key] for name, each in classes.items() if key in each.by_label
        }
        tables.append(_rows([key], recalls(detection, counts)))
    labels, value = pl.col("labels"), pl.col("value").fill_nan(None)
    return pl.concat(tables, how="diagonal_relaxed").with_columns(
        pl.when(labels > 0, ~pl.col("metric").is_in(list(unsupported))).then(value),
        note=pl.when(labels == 0)
        .then(pl.lit("no labels"))
        .when(labels < detection.settings.min_slice_labels)
        .then(pl.format("too few labels: {}", labels))
        .otherwise("note"),
    )


def _rows(names: Sequence[str], by_class: ByClass, unlabelled_classes: str = "") -> pl.DataFrame:
    """One row per slice and metric. `unlabelled_classes` says what the means do with those."""
    counts = [key for key in (LABELS, PREDICTIONS) if key in by_class[None]]
    metrics = [(name, key) for name, own in by_class.items() for key in own if key not in counts]
    slice_of, metric_of = np.divmod(np.arange(len(names) * len(metrics)), len(metrics))

    def column(key: str | None) -> pl.Series:
        values = np.column_stack([by_class[name][key or metric] for name, metric in metrics])
        return pl.Series(key or "value", values.ravel()).cast(SCHEMA[key or "value"])

    unlabelled = np.sum([own[LABELS] == 0 for name, own in by_class.items() if name is not None], 0)
    notes = [
        f"{count} classes have no labels here, and {unlabelled_classes}"
        if count and unlabelled_classes
        else None
        for count in unlabelled
    ]
    of_slices = pl.DataFrame([names, notes], {"slice": pl.String, "note": pl.String}, orient="col")
    of_metrics = pl.DataFrame(metrics, {"class": pl.String, "metric": pl.String}, orient="row")
    table = pl.DataFrame(
        [*of_slices[slice_of], *of_metrics[metric_of], *map(column, [None, *counts])]
    )
    return table.with_columns(pl.when(pl.col("class").is_null()).then("note"))
