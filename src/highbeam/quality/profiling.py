"""A run's profile: what each shard adds to it, and the tables that those parts make.

Quantiles come from counts of values rounded to three digits. Counts add up exactly, so the profile
does not depend on the shards, and their number does not grow with the data.
"""

from collections.abc import Sequence
from itertools import pairwise, product, starmap
from typing import Any

import polars as pl
import polars.selectors as cs

from highbeam.schemas.benchmark import Batch, Benchmark
from highbeam.schemas.profile import CLASSES, SAMPLES

READ = "read"
SIDES = ("labels", "predictions")
QUANTILES = {"p05": 0.05, "median": 0.5, "p95": 0.95}

_SIZES = ("length", "width", "height")
_MEASURED = (*_SIZES, "range", "speed", "points")
_COUNTS = pl.Schema(
    {"class": pl.String, "column": pl.String, "value": pl.Float64, "count": pl.Int64}
)


class ShardProfile:
    """Is shown a batch as it was read, and then after each step."""

    def __init__(self, benchmark: Benchmark[Any]) -> None:
        self._benchmark, self._samples = benchmark, pl.DataFrame()
        self._counts = [_COUNTS.to_frame()]

    def add(self, step: str, batch: Batch) -> None:
        if step == READ:
            self._samples = batch.samples.select("sample")
        for side, rows in _sides(batch):
            objects = _objects(self._benchmark, batch, rows, only="" if step == READ else "class")
            if step == READ:
                figures = pl.len().alias(side), *_extremes(side, objects)
                self._samples = self._samples.hstack(_by_sample(batch, objects, *figures))
                self._counts += [
                    _count_values(objects, side, n) for n in _quantities(side, objects)
                ]
            self._counts.append(_count_classes(objects, _left(side, step)))

    def tables(self, batch: Batch) -> dict[str, pl.DataFrame]:
        """The shard's part of each table, given the batch after its last step.

        That of `classes` has, by class, how many objects had each `value` of a `column`. A column
        named as in `_left` counts the objects that a step left.
        """
        table = self._samples
        for side, rows in _sides(batch):
            objects = _objects(self._benchmark, batch, rows, only="sample")
            table = table.hstack(_by_sample(batch, objects, pl.len().alias(f"{side}_scored")))
        table = table.hstack(batch.samples.drop(*table.columns, "truth_digest", strict=False))
        return {SAMPLES: table, CLASSES: pl.concat(self._counts, how="vertical_relaxed")}


def classes_table(counts: pl.LazyFrame, steps: Sequence[str]) -> pl.DataFrame:
    """From the `counts` of all the shards."""
    keys, count, value = ("class", "column"), pl.col("count"), pl.col("value")
    summed = (
        counts.drop_nulls("class").group_by(*keys, "value").sum().sort(*keys, "value").collect()
    )
    known = count.filter(value.is_not_null())
    figures = summed.group_by(keys, maintain_order=True).agg(
        count.sum(),
        unknown=1 - known.sum() / count.sum(),
        **{
            name: value.drop_nulls().filter(known.cum_sum() >= share * known.sum()).first()
            for name, share in QUANTILES.items()
        },
    )
    names = figures.select("class").unique().sort("class")

    def column(name: str, figure: str) -> pl.Series:
        return names.join(figures.filter(column=name), "class", "left", maintain_order="left")[
            figure
        ]

    table = {"class": names["class"]}
    for side in SIDES:
        left = {step: column(_left(side, step), "count").fill_null(0) for step in (READ, *steps)}
        table |= {side: left[READ], f"{side}_scored": list(left.values())[-1]}
        for before, step in pairwise(left):
            dropped = (left[before] - left[step]) / left[READ]
            table[_dropped_column(side, step)] = dropped.fill_nan(None)
    for name in figures["column"].unique().sort():
        if " " not in name:
            table |= {f"{name}_{each}": column(name, each) for each in (*QUANTILES, "unknown")}
    return pl.DataFrame(table)


def possible_columns(steps: Sequence[str]) -> dict[str, list[str]]:
    """By table, the columns that a profile can have, without those that describe a sample."""
    counts = [*SIDES, *(f"{side}_scored" for side in SIDES)]
    ends = product(("min_", "max_"), ("score", "size", "range", "label_size", "label_range"))
    measured = ["score", *map("_".join, product(("label", "prediction"), _MEASURED))]
    return {
        SAMPLES: ["sample", *counts, *map("".join, ends)],
        CLASSES: [
            *("class", *counts),
            *starmap(_dropped_column, product(SIDES, steps)),
            *map("_".join, product(measured, (*QUANTILES, "unknown"))),
        ],
    }


def _dropped_column(side: str, step: str) -> str:
    return f"{side}_dropped_by_{step.removeprefix('filter ').removeprefix('by ').replace(' ', '_')}"


def _left(side: str, step: str) -> str:
    return f"{side} after {step}"


def _sides(batch: Batch) -> list[tuple[str, pl.DataFrame]]:
    return list(zip(SIDES, (batch.labels, batch.predictions), strict=True))


def _objects(
    benchmark: Benchmark[Any], batch: Batch, rows: pl.DataFrame, only: str = ""
) -> pl.DataFrame:
    """What the benchmark says of each row, with at least a null `sample` and `class`."""
    described = {"sample": pl.lit(None, pl.String), "class": pl.lit(None, pl.String)}
    described |= benchmark.profile(batch, rows)
    wanted = {only: described[only]} if only else described
    return rows.lazy().with_columns(**wanted).select(list(wanted)).collect()


def _quantities(side: str, objects: pl.DataFrame) -> list[str]:
    skipped = {"sample", "class", *["score"] * (side == "labels")}
    return [name for name in objects.columns if name not in skipped]


def _extremes(side: str, objects: pl.DataFrame) -> list[pl.Expr]:
    """`min_score` and the like are of the predictions, and `min_label_size` of the labels."""
    present, prefix = _quantities(side, objects), "label_" * (side == "labels")
    groups = {"score": ["score"], "size": list(_SIZES), "range": ["range"]}
    return [
        extreme.alias(f"{end}_{prefix}{name}")
        for name, columns in groups.items()
        if set(columns) <= set(present)
        for end, extreme in (
            ("min", pl.min_horizontal(pl.col(columns).min())),
            ("max", pl.max_horizontal(pl.col(columns).max())),
        )
    ]


def _by_sample(batch: Batch, objects: pl.DataFrame, *figures: pl.Expr) -> pl.DataFrame:
    """`sample` is a name, or a row of the batch's samples. Where it is null, so is every count."""
    owners = objects["sample"]
    samples = batch.samples.select("sample")
    if owners.dtype.is_integer():
        samples = samples.select(sample=pl.int_range(pl.len(), dtype=pl.Int64).cast(owners.dtype))
    found = samples.join(
        objects.group_by("sample").agg(figures), "sample", "left", maintain_order="left"
    )
    counts = cs.integer().cast(pl.Int64).fill_null(0)
    return found.drop("sample").with_columns(
        pl.when(not owners.has_nulls()).then(counts), cs.float().fill_nan(None)
    )


def _count_values(objects: pl.DataFrame, side: str, name: str) -> pl.DataFrame:
    value = pl.col(name).cast(pl.Float64).fill_nan(None).round_sig_figs(3)
    column = name if name == "score" else f"{side.removesuffix('s')}_{name}"
    return _as_counts(objects.group_by("class", value=value).len("count"), column)


def _count_classes(objects: pl.DataFrame, column: str) -> pl.DataFrame:
    return _as_counts(objects.group_by("class").len("count").with_columns(value=None), column)


def _as_counts(counted: pl.DataFrame, column: str) -> pl.DataFrame:
    return counted.with_columns(column=pl.lit(column)).select(_COUNTS.names()).cast(_COUNTS)
