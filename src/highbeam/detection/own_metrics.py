"""Metrics of one's own, from any table of records: `take` of the values that SQL selects.

`values_of` gives each row's value, `gather` keeps those of one class, and `figures` takes the
metric of each class and of all together, for a run or for the replicates of a bootstrap.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction
from math import inf
from typing import Literal, NamedTuple, Self

import numpy as np
import polars as pl
from pydantic import Field, field_validator, model_validator

from highbeam.detection.conditions import parse_condition, parse_value
from highbeam.detection.pairs import Floats, Indices
from highbeam.detection.repeated import RepeatedList, Resampled, count_copies
from highbeam.schemas.benchmark import Scale
from highbeam.schemas.bootstrap import Replicates, Weights
from highbeam.schemas.errors import InputError
from highbeam.schemas.settings import Configuration

_TOTALS = ("sum", "count", "per_sample")
_PERCENTILE = re.compile(r"p(100|\d{1,2}(\.\d{1,4})?)")


class OwnMetric(Configuration):
    """`take` of the value `of`, over the rows `where` a condition holds and the value is known."""

    name: str = Field(max_length=100)
    of: str | None = Field(None, max_length=10_000)
    where: str | None = Field(None, max_length=10_000)
    take: str
    better: Literal["lower", "higher"] | None = None

    @field_validator("name")
    @classmethod
    def _is_plain(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w.@-]*", name):
            raise ValueError("a name may hold only letters, digits, _, ., @ and -")
        return name

    @field_validator("take")
    @classmethod
    def _is_known(cls, take: str) -> str:
        if take not in ("mean", *_TOTALS) and not _PERCENTILE.fullmatch(take):
            raise ValueError("take mean, sum, count, per_sample, or a percentile such as p95")
        return take

    @model_validator(mode="after")
    def _can_be_computed(self) -> Self:
        if self.of is None and self.take not in ("count", "per_sample"):
            raise ValueError(f"{self.take} needs `of`, the value to take it of")
        _ = self.columns  # Parses the SQL.
        return self

    @property
    def columns(self) -> set[str]:
        """The names that its SQL uses."""
        parsed = [parse_value(self.of)] if self.of is not None else []
        parsed += [parse_condition(self.where)] if self.where is not None else []
        return {name for each in parsed for name in each.meta.root_names()}

    @property
    def column(self) -> str:
        """The name of its `values_of` in a class that is loaded for slicing."""
        return f"own {self.name}"

    @property
    def is_total(self) -> bool:
        """Whether it is 0 for no rows, where a mean or a percentile is undefined."""
        return self.take in _TOTALS

    @property
    def share(self) -> Fraction | None:
        """A percentile as an exact fraction, since in floating point 0.07 * 100 rounds up to 8."""
        return Fraction(self.take[1:]) / 100 if _PERCENTILE.fullmatch(self.take) else None

    @property
    def scale(self) -> Scale:
        counts = self.take == "count" or self.of is None
        return Scale(0 if counts else -inf, inf, self.better and self.better == "higher")

    def names(self, classes: Iterable[str]) -> list[str]:
        return [self.name, *(f"{self.name}/{each}" for each in classes)]


class Values(NamedTuple):
    """What a metric takes from some rows. Each of `totals` is the sum of `counts` rows' values,
    which are all of one of the `owners`: a sample, or whatever else is never split by a draw."""

    totals: Floats
    counts: Indices
    owners: Indices


NO_VALUES = Values(np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64))


def values_of(metric: OwnMetric, schema: pl.Schema) -> pl.Expr:
    """Each row's value, or NaN if the metric does not take the row."""
    try:
        value = pl.lit(1.0) if metric.of is None else parse_value(metric.of, schema)
        taken = pl.col("class").is_not_null()
        taken &= True if metric.where is None else parse_condition(metric.where, schema)
    except ValueError as error:
        raise InputError(f"The metric {metric.name!r} is wrong: {error}.") from None
    return pl.when(taken).then(value).fill_null(np.nan).alias(metric.column)


def gather(metric: OwnMetric, values: Floats, owners: Indices) -> Values:
    """Reduces some rows' `values_of` to a sum for each owner. A percentile keeps them all."""
    taken = ~np.isnan(values)
    values, owners = values[taken], owners[taken]
    if metric.share is not None:
        return Values(values, np.ones(len(values), np.uint8), owners)
    owners, places, counts = np.unique(owners, return_inverse=True, return_counts=True)
    return Values(np.asarray(np.bincount(places, values, len(owners)), np.float64), counts, owners)


def joined(parts: Iterable[Values]) -> Values:
    """Concatenates the values of several classes, or of several chunks of one."""
    return Values._make(map(np.concatenate, zip(NO_VALUES, *parts, strict=True)))


def by_name(metric: OwnMetric, by_class: Mapping[str, Values]) -> dict[str, Values]:
    """The values of all the classes under `NAME`, and those of each under `NAME/CLASS`."""
    pooled = joined(by_class.values())
    return dict(zip(metric.names(by_class), [pooled, *by_class.values()], strict=True))


def figures(
    metric: OwnMetric,
    by_class: Mapping[str, Values],
    samples: Floats,
    resampled: Resampled = None,
) -> Replicates:
    """`NAME` over the rows of all the classes, and `NAME/CLASS`. What is not finite is NaN.

    `resampled` has each owner's unit and the units' weights, and `samples` says how many samples
    each replicate covers. Without it there is one replicate, in which every row counts once.
    """
    found = {}
    for name, values in by_name(metric, by_class).items():
        if resampled:
            unit_of_owner, weights = resampled
            units = unit_of_owner[values.owners]
        else:
            units, weights = np.zeros(len(values.owners), np.int64), np.ones((1, 1))
        with np.errstate(invalid="ignore", divide="ignore"):
            taken = _take(metric, values, samples, units, weights)
        found[name] = np.where(np.isfinite(taken), taken, np.nan)
    return found


def _take(
    metric: OwnMetric, values: Values, samples: Floats, units: Indices, weights: Weights
) -> Floats:
    if (share := metric.share) is not None:
        copies = count_copies(units, weights).astype(np.int64)
        rank = -(-copies * share.numerator // share.denominator)  # Rounds up, in whole numbers.
        place = np.maximum(rank - 1, 0)
        order = np.argsort(values.totals)
        item, _ = RepeatedList(units[order], weights).locate(1.0 * place[:, None])
        return np.append(values.totals[order], np.nan)[item[:, 0]]
    total, count = (weights @ np.bincount(units, each, weights.shape[1]) for each in values[:2])
    takes = {"mean": total / count, "sum": total, "count": count, "per_sample": total / samples}
    return takes[metric.take]


def own_scale(metrics: Sequence[OwnMetric], name: str) -> Scale | None:
    """The scale of `NAME` or `NAME/CLASS`, or None if it is none of these metrics."""
    return next((each.scale for each in metrics if each.name == name.partition("/")[0]), None)


def require_free_names(metrics: Sequence[OwnMetric], built_in: Iterable[str]) -> None:
    """Refuses a name that is a built-in metric's, or its part before a `/`, in any letter case."""
    starts = {each.partition("/")[0].lower(): each for each in built_in}
    for metric in metrics:
        if other := starts.get(metric.name.lower()):
            raise InputError(
                f"The metric {metric.name!r} would be taken for the built-in {other}. "
                "Give it another name."
            )
