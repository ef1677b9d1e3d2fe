"""A run's profile, and the expectations that are validated on it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from highbeam.schemas.checks import Check

SAMPLES, CLASSES, METRICS = TABLES = ("samples", "classes", "metrics")
KEYS = {SAMPLES: "sample", CLASSES: "class"}
"""The column that names a table's rows."""

Profile = Mapping[str, pl.DataFrame]
"""The tables by name."""


def profile_file(table: str) -> str:
    return f"profile/{table}.parquet"


def metrics_table(metrics: Mapping[str, float | None]) -> pl.DataFrame:
    return pl.DataFrame(pl.Series(name, [value], pl.Float64) for name, value in metrics.items())


@dataclass(frozen=True)
class Suite:
    """A user's suite. Each expectation is as Great Expectations saves it."""

    path: str
    name: str
    expectations: Sequence[Mapping[str, Any]]
    digest: str


@dataclass(frozen=True)
class Rule:
    """A built-in check that is an expectation on a table of the profile.

    It looks at the `rows` of that table, and `describe` puts an offending one into words.
    """

    check: Check
    table: str
    expectation: str
    arguments: Mapping[str, Any]
    describe: pl.Expr
    rows: Callable[[pl.DataFrame], pl.DataFrame] = field(default=pl.DataFrame.clone)
