"""Metrics of one's own that no model could move, since their SQL misses the data.

Such a count is always 0, which passes its gate. Each class tells what its rows hold, and the whole
run then shows a misspelt value, or columns that no one object has.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import chain

import polars as pl

from highbeam.detection.own_metrics import OwnMetric
from highbeam.detection.settings import folded
from highbeam.schemas.checks import Check, Finding

IDLE_METRIC = Check(
    "idle_metric",
    "mistake",
    "metrics of your own miss the data",
    "Mend their SQL. To measure the matches of some labels, slice by the labels' column.",
)

Held = set[tuple[str, str, str | None]]
"""A column, the kind of object that has a value in it, and that value if it is compared as text."""

_KINDS = {"label", "prediction"}


def held_by(metrics: Sequence[OwnMetric], rows: pl.LazyFrame) -> Held:
    """From one class's rows of `apply_rules`."""
    compared = {column for each in metrics for column, *_ in _texts(each)}
    queries = (
        rows.drop_nulls(name)
        .select(
            column=pl.lit(name),
            kind=pl.col("kind").cast(pl.String),
            value=pl.col(name).cast(pl.String) if name in compared else None,
        )
        .unique()
        for name in set[str]().union(*(each.columns for each in metrics))
    )
    return {row for table in pl.collect_all(queries) for row in table.iter_rows()}


def check_idle(metrics: Sequence[OwnMetric], by_class: Iterable[Held]) -> list[Finding]:
    held = set(chain(*by_class))
    found = (f"{each.name}: {why}" for each in metrics if (why := next(_misses(each, held), None)))
    return [IDLE_METRIC.found(found, examined=len(metrics))] if metrics else []


def _misses(metric: OwnMetric, held: Held) -> Iterator[str]:
    """A value that is simply absent is no mistake: a good model has no `duplicate`."""
    sides = {name: {kind for own, kind, _ in held if own == name} for name in metric.columns}
    for column, text, required in _texts(metric):
        values = {value for own, _, value in held if own == column and value is not None}
        if text in values or (column == "class" and folded(text) in map(folded, values)):
            if column == "kind" and required:
                sides[f"kind = {text!r}"] = {text}
            continue
        spelt = {folded(each): each for each in values if _digits(each) == _digits(text)}
        for alike in get_close_matches(folded(text), spelt, 1, 0 if column == "kind" else 0.8):
            if column != "kind" or text not in _KINDS:
                yield f"no {column} is {text!r}, but some are {spelt[alike]!r}"
    only = {min(kinds): name for name, kinds in sorted(sides.items()) if len(kinds) == 1}
    if only.keys() == _KINDS and not re.search(r"(?i)\b(or|coalesce|case)\b", _sql(metric)):
        yield f"only labels have {only['label']}, and only predictions {only['prediction']}"


def _texts(metric: OwnMetric) -> list[tuple[str, str, bool]]:
    from highbeam.formats.row_sql import compared_texts  # Only runs with SQL import its parser.

    return [each for sql in (metric.where, metric.of) if sql for each in compared_texts(sql)]


def _sql(metric: OwnMetric) -> str:
    return f"{metric.where} {metric.of}"


def _digits(text: str) -> str:
    """Names that differ in a number, as scenes do, are not misspellings of each other."""
    return re.sub(r"\D", "", text)
