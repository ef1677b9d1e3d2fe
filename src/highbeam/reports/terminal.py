"""Results and checks as plain text."""

import io
import json
from collections.abc import Iterable, Mapping
from typing import Any

import rich.box
import rich.console
import rich.table
import rich.text

from highbeam.schemas.benchmark import Scores
from highbeam.schemas.checks import Verdict
from highbeam.schemas.display import Table, format_cell, printable


def format_table(table: Table) -> str:
    grid = rich.table.Table(box=rich.box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for name, numeric in zip(table.columns, table.numeric(), strict=True):
        grid.add_column(rich.text.Text(printable(name)), justify="right" if numeric else "left")
    for row in table.rows:
        grid.add_row(*(rich.text.Text(format_cell(cell, table.decimals)) for cell in row))
    page = io.StringIO()
    rich.console.Console(file=page, width=1000, color_system=None, force_jupyter=False).print(grid)
    lines = [printable(table.title), *page.getvalue().splitlines(), printable(table.note)]
    return "\n".join(line.rstrip() for line in lines if line.strip())


def format_scores(scores: Scores, departures: Mapping[str, Any], *, partial: bool) -> str:
    """What `highbeam evaluate` prints."""
    width = max(map(len, scores.headline), default=0)
    headline = [
        f"{printable(label):<{width}} {format_cell(scores.metrics[name], 4)}"
        for label, name in scores.headline.items()
    ]
    blocks = [
        "\n".join(headline),
        *map(format_table, scores.tables),
        *filter(None, [scores.text.rstrip()]),
    ]
    return "\n\n".join([*blocks, *caveats(departures, partial=partial)])


def headline_table(scores: Scores) -> Table:
    values = [scores.metrics[name] for name in scores.headline.values()]
    return Table("", list(scores.headline), [values], decimals=4)


def caveats(departures: Mapping[str, Any], *, partial: bool) -> list[str]:
    """The sentences that keep a run's figures from being taken for official ones."""
    sentences = []
    if departures:
        listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in departures.items())
        sentences.append(f"These are not the official settings: {listed}.")
    if partial:
        sentences.append("This run is partial: it scores only some of the samples asked for.")
    return sentences


def format_failures(verdicts: Iterable[Verdict]) -> str:
    """The failed checks, errors first, each with its offenders and its remedy."""
    failed = sorted((each for each in verdicts if not each.passed), key=lambda each: each.severity)
    lines = []
    for each in failed:
        lines.append(f"{each.severity}: {each.statement} [{each.name}]")
        lines += [f"    {example}" for example in each.examples]
        lines.append(f"  {each.remedy}")
    return printable("\n".join(lines))
