"""A ranking in words, as a page, and as tables for a paper."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from highbeam.reports.comparison_tables import signed
from highbeam.reports.html import render_page
from highbeam.reports.latex import latex_table
from highbeam.reports.markdown import markdown_table
from highbeam.reports.spreadsheets import table_csv
from highbeam.schemas import ranking
from highbeam.schemas.benchmark import PERCENT, Benchmark
from highbeam.schemas.comparison import Draws
from highbeam.schemas.display import Cell, Chart, Notice, Page, Section, Series, Table, Tone
from highbeam.schemas.gates import subject_of

_Row = Mapping[str, Any]
"""Of `ranking.parquet`."""

_SMALL = 0.02
"""Figures below this, such as collision rates, get a further decimal."""

_AGAINST_THE_BASELINE = {
    "clearly better": "Clearly better than",
    "clearly worse": "Clearly worse than",
    "within noise": "Within noise of",
}


@dataclass(frozen=True)
class RankingReport:
    """`table` is `ranking.parquet`, and `short_names` may head its metrics' columns.

    An `ablation` names the baseline, and then the other models.
    """

    benchmark: Benchmark[Any]
    headline: Mapping[str, str]
    short_names: Mapping[str, str]
    table: pl.DataFrame
    ablation: Sequence[str]
    drawn: Draws | None
    warnings: Sequence[str]

    def verdict(self) -> str:
        best, rest = self._figures[0][0], self._others
        lead = f"{self._label(best)} {_value(best, 4)}"
        if not rest:
            return f"{_name(best)} has {lead}, over {len(best['seeds'])} seeds."
        first = [row for row in self._figures[0] if row["rank"] == 1]
        who = " and ".join(map(_name, first))
        said = [f"{who} {'are level' if first[1:] else 'is first'}, with {lead}."]
        if not self.ablation and not (rest := [row for row in rest if row["rank"] != 1]):
            return said[0]
        unjudged = [row for row in rest if row["tied"] is None]
        if self.ablation:
            for reading, words in _AGAINST_THE_BASELINE.items():
                if names := _names(row for row in rest if self._reading(row) == reading):
                    said.append(f"{words} {self.ablation[0]}: {names}.")
        if unjudged:
            what = f"The change of {_names(unjudged)}" if self.ablation else "The lead"
            said.append(f"{what} cannot be tested against noise ({unjudged[0]['note']}).")
        elif not self.ablation:
            tied = _names(row for row in rest if row["tied"])
            alone = f"In {self._label(best)}, every other run is clearly behind."
            said.append(f"That cannot be told apart from {tied}." if tied else alone)
        return " ".join(said)

    def tables(self) -> list[Table]:
        """The last is the one for a paper."""
        return [self._ranking(), self._by_metric()] if self._figures[1:] else [self._ranking()]

    def files(self) -> dict[str, bytes | pl.DataFrame]:
        tables = self.tables()
        page = Page(
            f"{self.benchmark.title}: ranking",
            self.verdict(),
            "warning" if self.warnings else "neutral",
            notices=[Notice(each) for each in self.warnings],
            sections=[Section("Ranking", [*tables, *self._bars()])],
        )
        return {
            ranking.TABLE: self.table,
            ranking.REPORT: render_page(page),
            ranking.MARKDOWN: f"{markdown_table(tables[-1], self.warnings)}\n".encode(),
            ranking.LATEX: latex_table(tables[-1], self.warnings).encode(),
            ranking.CSV: table_csv(self._numbers()),
        }

    @cached_property
    def _figures(self) -> list[list[dict[str, Any]]]:
        """For each figure, the models' rows in the order of the ranking."""
        return [rows.to_dicts() for rows in self.table.partition_by("slice", "metric")]

    @cached_property
    def _models(self) -> list[tuple[_Row, ...]]:
        """For each model, its row of each figure. An ablation keeps the order that it was given."""
        models = {rows[0]["run"]: rows for rows in zip(*self._figures, strict=True)}
        return [models[name] for name in self.ablation or models]

    @property
    def _others(self) -> list[_Row]:
        return [row for row in self._figures[0] if row["run"] != row["against"]]

    def _ranking(self) -> Table:
        lead, has_seeds = self._figures[0], self.table["spread"].is_not_null().any()
        rows: list[list[Cell]] = []
        for row in lead:
            span = None if row["low"] is None else f"{signed(row['low'])} to {signed(row['high'])}"
            against = (
                [None, None] if row["run"] == row["against"] else [signed(row["difference"]), span]
            )
            value: list[Cell] = [_value(row, 4), len(row["seeds"])] if has_seeds else [row["value"]]
            rows.append([row["rank"], _name(row), *value, *against, self._reading(row)])
        reference = self.ablation[0] if self.ablation else "the best"
        columns = ["rank", "run", self._label(lead[0]), *(["seeds"] if has_seeds else [])]
        return Table(
            "Ranking",
            [*columns, f"against {reference}", "95% interval", "reading"],
            rows,
            4,
            " ".join(self._method(reference)),
            list(map(self._tone, lead)),
            bold=[(number, 2) for number, row in enumerate(lead) if _is_ahead(row, lead)],
        )

    def _by_metric(self) -> Table:
        columns, decimals = ["run"], list(map(self._decimals, self._figures))
        for first, *_ in self._figures:
            rising = self.benchmark.scale(first["metric"]).higher_is_better
            columns.append(self._label(first, briefly=True) + (" ↓" if rising is False else ""))
        rows = [[_name(own[0]), *map(self._cell, own, decimals)] for own in self._models]
        return Table(
            "Models by metrics",
            columns,
            rows,
            note=" ".join(self._key(columns)),
            bold=[
                (line, column)
                for line, own in enumerate(self._models)
                for column, row in enumerate(own, 1)
                if _is_ahead(row, self._figures[column - 1])
            ],
        )

    def _numbers(self) -> Table:
        """For a spreadsheet: unrounded, with a column for each number that a cell would hold."""
        parts = {"value": ""}
        if self.table["spread"].is_not_null().any():
            parts["spread"] = " spread"
        if self.ablation:
            parts |= {part: f" {part}" for part in ("difference", "low", "high")}
        columns = [
            subject_of(row["slice"], row["metric"]) + ending
            for row, *_ in self._figures
            for ending in parts.values()
        ]
        rows = [[_name(own[0]), *(r[part] for r in own for part in parts)] for own in self._models]
        return Table("", ["run", *columns], rows)

    def _bars(self) -> Iterator[Chart]:
        if not (rest := self._others):
            return
        differences, low, high = (
            [row[key] for row in rest] for key in ("difference", "low", "high")
        )
        tones: list[Tone] = [
            "neutral"
            if row["tied"] is not False
            else "bad"
            if row["direction"] == "worse"
            else "good"
            for row in rest
        ]
        bars = Series("difference", list(map(_name, rest)), differences, low, high, tones=tones)
        note = "Whiskers span the 95% interval. ✗ is clearly worse, and ✓ clearly better."
        title = f"{self._label(rest[0])} against {rest[0]['against']}"
        has_intervals = any(each is not None for each in low)
        yield Chart(title, "bar", "run", "difference", [bars], note if has_intervals else "")

    def _label(self, row: _Row, *, briefly: bool = False) -> str:
        labels = {metric: label for label, metric in self.headline.items()}
        metric: str = row["metric"]
        return subject_of(
            row["slice"],
            ({**self.short_names, **labels} if briefly else labels).get(metric, metric),
        )

    def _decimals(self, figure: Sequence[_Row]) -> int:
        scale = self.benchmark.scale(figure[0]["metric"])
        values = [row["value"] or 0.0 for row in figure]
        if scale.high > PERCENT.high and max(values) > 1 and all(map(float.is_integer, values)):
            return 0
        if scale.high == PERCENT.high:
            return 2
        return 4 if 0 < max(map(abs, values)) < _SMALL else 3

    def _cell(self, row: _Row, decimals: int) -> str | None:
        if row["value"] is None:
            return None
        if not self.ablation or row["run"] == row["against"] or row["difference"] is None:
            return _value(row, decimals)
        clear = "*" if row["tied"] is False else ""
        return f"{_value(row, decimals)} ({row['difference']:+z.{decimals}f}{clear})"

    def _reading(self, row: _Row) -> str:
        if self.ablation and row["run"] == row["against"]:
            return "baseline"
        if not self.ablation and row["rank"] == 1:
            return "best"
        if row["tied"] is None:
            return "no interval" if row["low"] is None else "inconclusive"
        if self.ablation:
            return "within noise" if row["tied"] else f"clearly {row['direction']}"
        return "cannot be told from the best" if row["tied"] else "clearly behind"

    def _tone(self, row: _Row) -> Tone:
        tones: dict[str, Tone] = {"clearly better": "good", "clearly worse": "bad"}
        if self.ablation:
            return tones.get(self._reading(row), "neutral")
        return "good" if row["tied"] else "neutral"

    def _method(self, reference: str) -> Iterator[str]:
        counts = {len(row["seeds"]) for row in self._figures[0]}
        if max(counts) > 1:
            yield "A figure with ± is the mean over the seeds and their standard deviation."
        if self.drawn and any(row["low"] is not None for row in self._others):
            yield f"Each run is paired with {reference} in a bootstrap over {self.drawn.unit}s."
            if max(counts) > 1:
                yield "The intervals also allow for the spread of a model's seeds."

    def _key(self, columns: Sequence[str]) -> Iterator[str]:
        for metric, name in list(self.short_names.items())[:1]:
            yield f"{name} stands for {metric}, and so on."
        if any(name.endswith("↓") for name in columns):
            yield "Lower is better under ↓."
        if self.table["spread"].is_not_null().any():
            yield "± gives the standard deviation over the seeds."
        if self.ablation:
            yield f"Brackets hold the difference from {self.ablation[0]}."
            if self.table["low"].is_not_null().any():
                yield "A star means that its 95% interval excludes zero."
            if self.table.filter(pl.col("run").ne_missing(pl.col("against")))["tied"].has_nulls():
                yield f"Some could not be tested against noise: {ranking.TABLE} says why."


def _name(row: _Row) -> str:
    """The mark is part of the name, so that it stays with a row that is copied into a paper."""
    return f"{row['run']} (partial)" if row["partial"] else str(row["run"])


def _is_ahead(row: _Row, figure: Sequence[_Row]) -> bool:
    """Where all are equal, as for a class without labels, none is."""
    return row["rank"] == 1 and any(other["rank"] != 1 for other in figure)


def _names(rows: Iterable[_Row]) -> str:
    return ", ".join(map(_name, rows))


def _value(row: _Row, decimals: int) -> str:
    spread = "" if row["spread"] is None else f" ± {row['spread']:.{decimals}f}"
    return f"{row['value']:z.{decimals}f}{spread}"
