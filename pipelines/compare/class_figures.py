"""The figures of classes that the model lost, and of those that the truth does not have."""

from collections.abc import Collection, Mapping
from typing import Any

import polars as pl

from highbeam.detection.settings import METRIC_STEM
from highbeam.detection.sliceable import Sliceable
from highbeam.schemas.benchmark import Benchmark
from highbeam.storage.runs import Run


def of_lost_classes(
    figures: pl.DataFrame, labels: Mapping[str, int], benchmark: Benchmark[Any]
) -> pl.Expr:
    """Whether a figure is of a class that has labels, and a main figure of zero or none.

    Its nulls are then the model's doing. That goes for a slice's figures over all classes too.
    """
    if not (main := benchmark.wording.class_metric):
        return pl.lit(False)
    nothing = figures.filter(pl.col("value").fill_null(0) == 0)
    is_main = pl.col("metric") == pl.format(main, "class")
    place = pl.struct("slice", "class")
    in_slices = nothing.filter(is_main, pl.col("labels") > 0).select(place).to_series()
    slices = in_slices.struct["slice"].implode()
    lost = place.is_in(in_slices.implode()) | (
        pl.col("class").is_null() & pl.col("slice").is_in(slices)
    )
    unscored = set(nothing.filter(pl.col("slice").is_null())["metric"])
    names = [name for name, count in labels.items() if count and main.format(name) in unscored]
    return lost.fill_null(False) | _named_after(names, labels)


def of_unlabelled_classes(
    run: Run, labels: Mapping[str, int], benchmark: Benchmark[Any]
) -> pl.Expr:
    """Whether a figure is what a protocol gives any model for a class without labels, such as 0."""
    if not isinstance(benchmark, Sliceable):
        return pl.lit(False)
    main = benchmark.wording.class_metric
    names = [
        name
        for name, count in labels.items()
        if not count and run.metrics.get(main.format(name)) is not None
    ]
    is_own = METRIC_STEM.is_in([each.name for each in benchmark.settings.metrics])
    return _named_after(names, labels) & ~is_own


def labels_by_class(run: Run, benchmark: Benchmark[Any]) -> dict[str, int]:
    if not run.profiled:
        return {}
    labels = dict(run.profile("classes").select("class", "labels_scored").rows())
    if isinstance(benchmark, Sliceable):
        return dict.fromkeys(benchmark.classes(labels), 0) | labels
    return labels


def _named_after(names: Collection[str], classes: Collection[str]) -> pl.Expr:
    """A figure of the whole run has its class only in its name, and SCHOOL_BUS is no BUS."""
    if not names:
        return pl.lit(False)
    longest_first = "|".join(map(pl.escape_regex, sorted(classes, key=len, reverse=True)))
    named = pl.col("metric").str.extract(f"(?:^|[/_])({longest_first})(?:$|[/_@])")
    return pl.col("slice").is_null() & named.is_in(list(names)).fill_null(False)
