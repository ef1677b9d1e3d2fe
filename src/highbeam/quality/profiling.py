"""A run's profile: what each shard adds to it, and the tables that those parts make.

Quantiles come from counts of values rounded to three digits. Counts add up exactly, so the profile
does not depend on the shards, and their number does not grow with the data.
"""

from collections.abc import Sequence
from itertools import pairwise, product, starmap
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
from numpy.typing import NDArray

from highbeam.schemas.benchmark import Batch, Benchmark
from highbeam.schemas.profile import CLASSES, SAMPLES

READ = "read"
SIDES = ("labels", "predictions")
QUANTILES = {"p05": 0.05, "median": 0.5, "p95": 0.95}

_SIZES = ("length", "width", "height")
_MEASURED = (*_SIZES, "range", "speed", "points")
_ORDERS = 300
_SCALES = 10.0 ** (2 - np.arange(-_ORDERS, _ORDERS + 1))
"""For each order of magnitude, the factor that puts three digits before the point."""
_COUNTS = pl.Schema(
    {"class": pl.String, "column": pl.String, "value": pl.Float64, "count": pl.Int64}
)


class ShardProfile:
    """One shard's part of the profile. `add` its batch as it was read, and after each step."""

    def __init__(self, benchmark: Benchmark[Any]) -> None:
        self._benchmark, self._samples = benchmark, pl.DataFrame()
        self._counts = [_COUNTS.to_frame()]
        self._latest: dict[str, tuple[pl.DataFrame, pl.DataFrame]] = {}

    def add(self, step: str, batch: Batch) -> None:
        if step == READ:
            self._samples = batch.samples.select("sample")
        for side, rows in _sides(batch):
            if step == READ:
                objects = _objects(self._benchmark, batch, rows)
                figures = pl.len().alias(side), *_extremes(side, objects)
                self._samples = self._samples.hstack(_by_sample(batch, objects, *figures))
                self._counts.append(_count_values(side, objects))
                self._latest[side] = rows, objects["class"].value_counts()
            elif rows is not self._latest[side][0]:  # Many steps leave a side as it is.
                names = _objects(self._benchmark, batch, rows, only="class")["class"]
                self._latest[side] = rows, names.value_counts()
            left = self._latest[side][1].with_columns(value=None, column=pl.lit(_left(side, step)))
            self._counts.append(left.select(_COUNTS.names()).cast(_COUNTS))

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
    """The table `classes`, from the parts that the shards' `ShardProfile.tables` gave for it."""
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
        own = figures.filter(column=name)
        return names.join(own, "class", "left", maintain_order="left")[figure]

    table = {"class": names["class"]}
    for side in SIDES:
        left = {step: column(_left(side, step), "count").fill_null(0) for step in (READ, *steps)}
        table |= {side: left[READ], f"{side}_scored": list(left.values())[-1]}
        for before, step in pairwise(left):
            dropped = (left[before] - left[step]) / left[READ]
            table[_dropped_column(side, step)] = dropped.fill_nan(None)
    for name in figures["column"].unique().sort():
        if " " not in name:  # A measured quantity, and not one of the counts of `_left`.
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
    skipped = ("sample", "class", "score") if side == "labels" else ("sample", "class")
    return [name for name in objects.columns if name not in skipped]


def _extremes(side: str, objects: pl.DataFrame) -> list[pl.Expr]:
    """`min_score` and the like are of the predictions, and `min_label_size` of the labels."""
    present = _quantities(side, objects)
    prefix = "label_" if side == "labels" else ""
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


def _count_values(side: str, objects: pl.DataFrame) -> pl.DataFrame:
    """In NumPy, where sorting a class's values takes a quarter of the time of grouping them."""
    if objects.is_empty():
        return _COUNTS.to_frame()
    names, lists = objects.select("class").with_row_index().group_by("class").agg("index")
    members, counted = [rows.to_numpy() for rows in lists], [_COUNTS.to_frame()]
    for quantity in _quantities(side, objects):
        values = _three_digits(objects[quantity].cast(pl.Float64).to_numpy())
        found = [np.unique(values.take(rows), return_counts=True) for rows in members]
        owners = np.repeat(np.arange(len(found)), [len(each) for each, _ in found])
        value, count = map(np.concatenate, zip(*found, strict=True))
        column = quantity if quantity == "score" else f"{side.removesuffix('s')}_{quantity}"
        table = {
            "class": names.cast(pl.String)[owners],
            "column": column,
            "value": value,
            "count": count,
        }
        counted.append(pl.DataFrame(table, _COUNTS, nan_to_null=True))
    return pl.concat(counted)


def _three_digits(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """As Polars' `round_sig_figs(3)`, which takes five times as long. Halves round away from 0."""
    with np.errstate(all="ignore"):
        size = np.abs(values)
        scale = _SCALES.take(np.floor(np.log10(size)).astype(np.int64) + _ORDERS, mode="clip")
        return np.asarray(np.copysign(np.floor(size * scale + 0.5) / scale, values))
