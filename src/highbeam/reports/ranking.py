"""A ranking in words, as a page, and as tables for a paper."""

from collections.abc import Sequence

import polars as pl

from highbeam.reports.comparison_tables import signed
from highbeam.reports.html import render_page
from highbeam.reports.markdown import markdown_table
from highbeam.schemas import ranking
from highbeam.schemas.comparison import Draws
from highbeam.schemas.display import Chart, Notice, Page, Section, Series, Table, format_cell

_READINGS = {True: "cannot be told from the best", False: "clearly behind"}
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)


def ranking_verdict(table: pl.DataFrame, label: str) -> str:
    table = _marked(table)
    best, rest = table.row(0, named=True), table[1:]
    lead = f"{best['run']} is first, with {label} {best['value']:.4f}."
    if (unjudged := rest.filter(pl.col("tied").is_null())).height:
        return f"{lead} Its lead cannot be tested against noise ({unjudged['note'][0]})."
    if tied := rest.filter("tied")["run"].to_list():
        return f"{lead} It cannot be told apart from {', '.join(tied)}."
    return f"{lead} Every other run is clearly behind."


def ranking_table(
    table: pl.DataFrame, label: str, drawn: Draws | None, warnings: Sequence[str]
) -> Table:
    best, *rest = _marked(table).iter_rows(named=True)
    rows = [[best["rank"], best["run"], best["value"], None, None, "best"]]
    for each in rest:
        span = None if each["low"] is None else f"{signed(each['low'])} to {signed(each['high'])}"
        rows.append(
            [
                each["rank"],
                each["run"],
                each["value"],
                signed(each["difference"]),
                span,
                _READINGS.get(each["tied"], "no interval" if span is None else "inconclusive"),
            ]
        )
    notes = list(warnings)
    if drawn and table["low"].is_not_null().any():
        notes.insert(0, f"Each run is paired with the best in a bootstrap over {drawn.unit}s.")
    columns = ["rank", "run", label, "against the best", "95% interval", "reading"]
    return Table(
        "Ranking",
        columns,
        rows,
        4,
        " ".join(notes),
        ["good" if tied else "neutral" for tied in table["tied"]],
    )


def ranking_files(
    title: str, result: ranking.Ranking, label: str
) -> dict[str, bytes | pl.DataFrame]:
    rest = _marked(result.table)[1:]
    bars = Series(
        "difference",
        rest["run"].to_list(),
        rest["difference"].to_list(),
        rest["low"].to_list(),
        rest["high"].to_list(),
        tones=["bad" if tied is False else "neutral" for tied in rest["tied"]],
    )
    note = ""
    if rest["low"].is_not_null().any():
        note = "Whiskers span the 95% interval. A red bar is clearly behind the best."
    chart = Chart(
        f"{label} against {result.table['run'][0]}", "bar", "run", "difference", [bars], note
    )
    page = Page(
        f"{title}: ranking",
        result.verdict,
        "warning" if result.warnings else "neutral",
        notices=[Notice(each) for each in result.warnings],
        sections=[Section("Ranking", [result.shown, chart])],
    )
    return {
        ranking.TABLE: result.table,
        ranking.REPORT: render_page(page),
        ranking.MARKDOWN: f"{markdown_table(result.shown)}\n".encode(),
        ranking.LATEX: _latex(result.shown).encode(),
    }


def _marked(table: pl.DataFrame) -> pl.DataFrame:
    """The mark is part of the name, so that it stays with a row that is copied into a paper."""
    return table.with_columns(
        run=pl.when("partial").then(pl.format("{} (partial)", "run")).otherwise("run")
    )


def _latex(table: Table) -> str:
    head, *rows = (
        " & ".join(format_cell(cell, table.decimals).translate(_LATEX) for cell in row) + r" \\"
        for row in (table.columns, *table.rows)
    )
    lines = [r"\begin{tabular}{rlrrrl}", r"\hline", head, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
