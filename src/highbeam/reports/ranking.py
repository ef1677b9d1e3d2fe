"""A ranking in words, as a page, and as tables for a paper."""

import polars as pl

from highbeam.reports.comparison_tables import signed
from highbeam.reports.html import render_page
from highbeam.reports.markdown import markdown_table
from highbeam.schemas import ranking
from highbeam.schemas.comparison import Resampling
from highbeam.schemas.display import Chart, Page, Section, Series, Table, format_cell

_READINGS = {True: "cannot be told from the best", False: "clearly behind", None: "no interval"}
_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
)


def ranking_verdict(table: pl.DataFrame, label: str) -> str:
    best, rest = table.row(0, named=True), table[1:]
    lead = f"{best['run']} is first, with {label} {best['value']:.4f}."
    if rest["tied"].has_nulls():
        return f"{lead} Without intervals, its lead may be noise."
    if tied := rest.filter("tied")["run"].to_list():
        return f"{lead} It cannot be told apart from {', '.join(tied)}."
    return f"{lead} Every other run is clearly behind."


def ranking_table(table: pl.DataFrame, label: str, drawn: Resampling | None) -> Table:
    best, *rest = table.iter_rows(named=True)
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
                _READINGS[each["tied"]],
            ]
        )
    note = drawn and f"Each run is paired with the best in a bootstrap over {drawn.unit}s."
    columns = ["rank", "run", label, "against the best", "95% interval", "reading"]
    return Table(
        "Ranking",
        columns,
        rows,
        4,
        note or "",
        ["good" if tied else "neutral" for tied in table["tied"]],
    )


def ranking_files(
    title: str, result: ranking.Ranking, label: str
) -> dict[str, bytes | pl.DataFrame]:
    rest = result.table[1:]
    bars = Series(
        "difference",
        rest["run"].to_list(),
        rest["difference"].to_list(),
        rest["low"].to_list(),
        rest["high"].to_list(),
        tones=["bad" if tied is False else "neutral" for tied in rest["tied"]],
    )
    note = "Whiskers span the 95% interval. A grey bar cannot be told from the best."
    chart = Chart(
        f"{label} against {result.table['run'][0]}", "bar", "run", "difference", [bars], note
    )
    page = Page(
        f"{title}: ranking",
        result.verdict,
        "neutral",
        sections=[Section("Ranking", [result.shown, chart])],
    )
    return {
        ranking.TABLE: result.table,
        ranking.REPORT: render_page(page),
        ranking.MARKDOWN: f"{markdown_table(result.shown)}\n".encode(),
        ranking.LATEX: _latex(result.shown).encode(),
    }


def _latex(table: Table) -> str:
    head, *rows = (
        " & ".join(format_cell(cell, table.decimals).translate(_LATEX) for cell in row) + r" \\"
        for row in (table.columns, *table.rows)
    )
    lines = [r"\begin{tabular}{rlrrrl}", r"\hline", head, r"\hline", *rows, r"\hline"]
    return "\n".join([*lines, r"\end{tabular}", ""])
