"""The metrics of every slice: one class's figures, and `slices.parquet` from those of all."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection import slices
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.operating_points import FALSE_PER_SAMPLE, recall_thresholds
from highbeam.detection.pairs import Mask
from highbeam.detection.scoring import (
    LABELS,
    PREDICTIONS,
    ByClass,
    join_classes,
    no_records,
    score_part,
)
from highbeam.detection.slice_rules import Sliced
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.slices import SCHEMA

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

FOUND = "found"


class ClassSlices(NamedTuple):
    """Figures by slice. `by_label` has the `LABELS`, and how many of them each recall finds."""

    by_sample: Mapping[str, Replicates]
    by_object: Mapping[str, Replicates]
    by_label: Mapping[str, Replicates]


def slice_class(
    benchmark: BoxBenchmark[Any], name: str, sliced: Sliced, records: ClassRecords
) -> ClassSlices:
    def scored(parts: Iterable[tuple[str, Part]]) -> dict[str, Replicates]:
        return {key: score_part(benchmark, name, part) for key, part in parts}

    marks = counted_labels(benchmark, name, records)
    return ClassSlices(
        scored(slices.by_sample(sliced, records)),
        scored(slices.by_object(sliced, records)),
        {
            key: {figure: marked[own].sum(keepdims=True) for figure, marked in marks.items()}
            for key, own in slices.by_label(sliced, records)
        },
    )


def counted_labels(
    benchmark: BoxBenchmark[Any], name: str, records: ClassRecords
) -> dict[str, Mask]:
    """Which labels count as `LABELS`, as `FOUND`, and as found at each operating point."""
    main, found_at = records.main, np.full(len(records.main.found) + 1, -np.inf)
    np.maximum.at(found_at, main.taken, records.scores[main.ranks])
    thresholds = recall_thresholds(benchmark.settings, name, Part(records).main)
    at_points = {metric: found_at[:-1] >= least for metric, least in thresholds.items()}
    return {LABELS: main.counted, FOUND: main.found, **at_points}


def recalls(benchmark: BoxBenchmark[Any], counts: Mapping[str, Replicates]) -> ByClass:
    """The recalls of each class and that of all their labels, from sums of `counted_labels`."""
    pooled = {key: sum(each[key] for each in counts.values()) for key in (LABELS, FOUND)}
    by_class: ByClass = {}
    for name, each in [(None, pooled), *counts.items()]:
        named = {FOUND: benchmark.wording.recall_metric + ("" if name is None else f"_{name}")}
        labels = np.asarray(each[LABELS])
        shares = {named.get(k, k): v / np.where(labels, labels, np.nan) for k, v in each.items()}
        by_class[name] = shares | {LABELS: labels}
    return by_class


def slice_table(
    benchmark: BoxBenchmark[Any], classes: Mapping[str, ClassSlices], unsupported: Collection[str]
) -> pl.DataFrame:
    """`classes` are those with records."""
    tables = [SCHEMA.to_frame()]
    for by_object in (False, True):
        scored = {name: of.by_object if by_object else of.by_sample for name, of in classes.items()}
        if names := list(dict.fromkeys(key for each in scored.values() for key in each)):
            figures = {
                name: _side_by_side(benchmark, name, names, of) for name, of in scored.items()
            }
            joined = join_classes(benchmark, figures, by_object=by_object)
            left_out = by_object or benchmark.skips_unlabelled
            tables.append(
                slice_rows(names, joined, "are left out" if left_out else "count as AP 0")
            )
    for key in dict.fromkeys(key for each in classes.values() for key in each.by_label):
        counts = {
            name: each.by_label[key] for name, each in classes.items() if key in each.by_label
        }
        tables.append(slice_rows([key], recalls(benchmark, counts)))
    labels, metric = pl.col("labels"), pl.col("metric")
    # False positives are worth counting where there is no label.
    defined = (labels > 0) | metric.str.starts_with(FALSE_PER_SAMPLE)
    table = pl.concat(tables, how="diagonal_relaxed").filter(~_beyond_reach(benchmark, classes))
    value = pl.when(defined, ~metric.is_in(list(unsupported))).then(pl.col("value").fill_nan(None))
    return noting_few_labels(table.with_columns(value), benchmark.settings.min_slice_labels)


def noting_few_labels(table: pl.DataFrame, least: int) -> pl.DataFrame:
    labels = pl.col("labels")
    return table.with_columns(
        note=pl.when(labels == 0)
        .then(pl.lit("no labels"))
        .when(labels < least)
        .then(pl.format("too few labels: {}", labels))
        .otherwise("note"),
    )


def _side_by_side(
    benchmark: BoxBenchmark[Any],
    name: str,
    names: Sequence[str],
    by_slice: Mapping[str, Replicates],
) -> Replicates:
    """Each figure with one value per slice. The class may have no object in some."""
    nothing = score_part(benchmark, name, Part(no_records(benchmark), by_object=True))
    return {key: np.concatenate([by_slice.get(n, nothing)[key] for n in names]) for key in nothing}


def _beyond_reach(benchmark: BoxBenchmark[Any], present: Collection[str]) -> pl.Expr:
    """The rows of distance bands that start where their class is no longer scored."""
    reach = {name: benchmark.reach(name) for name in benchmark.classes(present)}
    limit = pl.col("class").replace_strict(
        reach, default=max(reach.values(), default=np.inf), return_dtype=pl.Float64
    )
    start = pl.col("slice").str.extract(r"(?:^|& )distance=([\d.]+)").cast(pl.Float64, strict=False)
    return ((start >= limit) & (pl.col("labels") == 0)).fill_null(False)


def slice_rows(
    names: Sequence[str], by_class: ByClass, unlabelled_classes: str = ""
) -> pl.DataFrame:
    """One row per slice and metric. `unlabelled_classes` says what the means do with those."""
    counts = [key for key in (LABELS, PREDICTIONS) if key in by_class[None]]
    metrics = [(name, key) for name, own in by_class.items() for key in own if key not in counts]
    slice_of, metric_of = np.divmod(np.arange(len(names) * len(metrics)), len(metrics))

    def column(key: str | None) -> pl.Series:
        values = np.column_stack([by_class[name][key or metric] for name, metric in metrics])
        return pl.Series(key or "value", values.ravel()).cast(SCHEMA[key or "value"])

    unlabelled = np.sum([own[LABELS] == 0 for name, own in by_class.items() if name is not None], 0)
    notes = [
        f"classes without labels here {unlabelled_classes}: {count}"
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
