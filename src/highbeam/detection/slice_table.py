"""The metrics of every slice: one class's figures, and `slices.parquet` from those of all."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.box_tables.classes import of_class
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.operating_points import FALSE_PER_SAMPLE
from highbeam.detection.own_values import Taken, own_figures, value_taker
from highbeam.detection.pairs import Floats, Mask
from highbeam.detection.scoring import (
    LABELS,
    PREDICTIONS,
    ByClass,
    join_classes,
    no_records,
    score_part,
)
from highbeam.detection.slice_rules import Sliced
from highbeam.detection.slice_scores import one_sided, slice_scorer
from highbeam.detection.slices import slices_of
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.slices import SCHEMA

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark


class ClassSlice(NamedTuple):
    """One class in one slice. It has `taken` only if there are metrics of one's own."""

    by_object: bool
    figures: Replicates
    taken: Taken | None


def slice_class(
    benchmark: BoxBenchmark[Any], name: str, sliced: Sliced, records: ClassRecords
) -> dict[str, ClassSlice]:
    """One class's figures in each of its slices, by the slice's name."""
    score = slice_scorer(benchmark, name, records)
    take = value_taker(benchmark.settings.metrics, records)
    return {
        each.name: ClassSlice(
            each.part.by_object,
            score(each, None),
            take(each.part, each.side) if sliced.values else None,
        )
        for each in slices_of(sliced, records)
    }


def slice_table(
    benchmark: BoxBenchmark[Any],
    classes: Mapping[str, Mapping[str, ClassSlice]],
    in_truth: Mask,
    unsupported: Collection[str],
) -> pl.DataFrame:
    """`slices.parquet`, from the `slice_class` of each of the `classes` that has records."""
    by_slice: dict[str, dict[str, ClassSlice]] = {}
    for name, slices in classes.items():
        for key, each in slices.items():
            by_slice.setdefault(key, {})[name] = each
    one_sided_slices: dict[str, ByClass] = {}
    full: dict[bool, list[str]] = {False: [], True: []}  # The others, by their `by_object`.
    for key, by_class in by_slice.items():
        if joined := one_sided(benchmark, {name: each.figures for name, each in by_class.items()}):
            one_sided_slices[key] = joined
        else:
            full[next(iter(by_class.values())).by_object].append(key)

    tables = [SCHEMA.to_frame()]
    for by_object, names in full.items():
        if not names:
            continue
        figures = {name: _side_by_side(benchmark, name, names, of) for name, of in classes.items()}
        joined = join_classes(benchmark, figures, by_object=by_object)
        left_out = by_object or benchmark.skips_unlabelled
        tables.append(slice_rows(names, joined, "are left out" if left_out else "count as AP 0"))
    table = pl.concat([*tables, _listed(one_sided_slices)], how="diagonal_relaxed")
    table = table.filter(~_beyond_reach(benchmark, classes))
    labels, metric = pl.col("labels"), pl.col("metric")
    # False positives are worth counting where there is no label.
    defined = labels.ne_missing(0) | metric.str.starts_with(FALSE_PER_SAMPLE)
    table = table.with_columns(pl.when(defined, ~metric.is_in(list(unsupported))).then("value"))
    if benchmark.settings.metrics:
        table = pl.concat([table, _own_rows(benchmark, classes, by_slice, in_truth, table)])
    table = table.with_columns(pl.col("value").fill_nan(None))
    return noting_few_labels(table, benchmark.settings.min_slice_labels)


def _own_rows(
    benchmark: BoxBenchmark[Any],
    present: Collection[str],
    by_slice: Mapping[str, Mapping[str, ClassSlice]],
    in_truth: Mask,
    built_in: pl.DataFrame,
) -> pl.DataFrame:
    """The metrics of one's own, with the counts that the `built_in` rows give of each slice."""
    figures = {
        key: own_figures(
            benchmark, present, {name: of.taken for name, of in own.items() if of.taken}, in_truth
        )
        for key, own in by_slice.items()
    }
    keys, counts = ["slice", "class"], [LABELS, PREDICTIONS]
    known = built_in.select(*keys, *counts).unique(keys)
    rows = _listed(figures).drop(counts).join(known, keys, nulls_equal=True, maintain_order="left")
    return rows.select(SCHEMA.names())


def _listed(by_slice: Mapping[str, ByClass]) -> pl.DataFrame:
    """The rows of slices that may each have other classes and metrics."""
    rows = []
    for key, by_class in by_slice.items():
        for name, figures in by_class.items():
            values = {metric: float(each[0]) for metric, each in figures.items()}
            counts = [int(values.pop(n)) if n in values else None for n in (LABELS, PREDICTIONS)]
            rows += [(key, name, metric, value, *counts, None) for metric, value in values.items()]
    return pl.DataFrame(rows, SCHEMA, orient="row")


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
    slices: Mapping[str, ClassSlice],
) -> Replicates:
    """Each figure with one value per slice. The class may have no object in some."""
    nothing = score_part(benchmark, name, Part(no_records(benchmark), by_object=True))
    each = [slices[key].figures if key in slices else nothing for key in names]
    return {key: np.concatenate([figures[key] for figures in each]) for key in nothing}


def _beyond_reach(benchmark: BoxBenchmark[Any], present: Collection[str]) -> pl.Expr:
    """The rows of distance bands that start beyond the setting `class_range`, if there is one."""
    ranges = getattr(benchmark.settings, "class_range", {})
    reach = {name: of_class(ranges, name, np.inf) for name in benchmark.classes(present)}
    limit = pl.col("class").replace_strict(
        reach, default=max(reach.values(), default=np.inf), return_dtype=pl.Float64
    )
    start = pl.col("slice").str.extract(r"(?:^|& )distance=([\d.]+)").cast(pl.Float64, strict=False)
    return ((start >= limit) & (pl.col("labels") == 0)).fill_null(False)


def slice_rows(names: Sequence[str], by_class: ByClass, unlabelled_classes: str) -> pl.DataFrame:
    """One row per slice and metric. `unlabelled_classes` says what the means do with those."""
    counts = [key for key in (LABELS, PREDICTIONS) if key in by_class[None]]
    metrics = [(name, key) for name, own in by_class.items() for key in own if key not in counts]
    slice_of, metric_of = np.divmod(np.arange(len(names) * len(metrics)), len(metrics))

    def column(title: str, figures: Iterable[Floats]) -> pl.Series:
        return pl.Series(title, np.column_stack(list(figures)).ravel()).cast(SCHEMA[title])

    numbers = [column("value", (by_class[name][metric] for name, metric in metrics))]
    numbers += [column(key, (by_class[name][key] for name, _ in metrics)) for key in counts]
    unlabelled = np.sum([own[LABELS] == 0 for name, own in by_class.items() if name is not None], 0)
    notes = [
        f"classes without labels here {unlabelled_classes}: {count}"
        if count and unlabelled_classes
        else None
        for count in unlabelled
    ]
    of_slices = pl.DataFrame([names, notes], {"slice": pl.String, "note": pl.String}, orient="col")
    of_metrics = pl.DataFrame(metrics, {"class": pl.String, "metric": pl.String}, orient="row")
    table = pl.DataFrame([*of_slices[slice_of], *of_metrics[metric_of], *numbers])
    return table.with_columns(pl.when(pl.col("class").is_null()).then("note"))
