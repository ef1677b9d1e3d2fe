"""A ranking of several runs, and the files of its folder."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import polars as pl

from highbeam.schemas.comparison import Draws
from highbeam.schemas.display import Table
from highbeam.schemas.notebook import notebook_html

FORMAT_VERSION = 1

MANIFEST = "ranking.json"
TABLE, REPORT = "ranking.parquet", "report.html"
CSV, MARKDOWN, LATEX = "ranking.csv", "ranking.md", "ranking.tex"

SCHEMA = pl.Schema(
    {
        "run": pl.String(),
        "rank": pl.Int64(),  # Equal values share one.
        "metric": pl.String(),
        "value": pl.Float64(),  # With several seeds, their mean.
        "difference": pl.Float64(),  # The value less that of `against`.
        "low": pl.Float64(),  # The paired interval of that difference.
        "high": pl.Float64(),
        "tied": pl.Boolean(),  # Whether it cannot be told from `against`. Null if that is unknown.
        "path": pl.String(),
        "partial": pl.Boolean(),  # Whether the run left out samples that it was asked to score.
        "note": pl.String(),  # Why `tied` is null.
        "slice": pl.String(),  # Null for the whole run.
        "against": pl.String(),  # The baseline, or else the best run in this figure.
        "direction": pl.String(),  # Of the difference: better, worse or same.
        "seeds": pl.List(pl.String),  # The paths of all the runs of that name.
        "spread": pl.Float64(),  # Their sample standard deviation.
    }
)


@dataclass(frozen=True)
class Ranking:
    """`table` is `ranking.parquet`, and `tables` are its form on the page and the terminal."""

    path: str
    verdict: str
    table: pl.DataFrame = field(repr=False)
    tables: Sequence[Table] = field(repr=False)
    warnings: Sequence[str] = field(default=(), repr=False)

    def _repr_html_(self) -> str:
        return notebook_html(self.verdict, self.tables)


@dataclass(frozen=True)
class Manifest:
    """`ranking.json`."""

    format_version: int
    run_id: str
    benchmark: str
    verdict: str
    resampling: Draws | None
    files: list[str]
    warnings: list[str] = field(default_factory=list)
