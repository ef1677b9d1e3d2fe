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
    """What one class holds in the columns that the metrics use. `rows` are from `apply_rules`."""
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
    """The reasons why a metric can take no row: a misspelt value, or columns of different sides.

    A value that is simply absent is no mistake: a good model has no `duplicate`.
    """
    sides = {name: {kind for own, kind, _ in held if own == name} for name in metric.columns}
    for column, text, required in _texts(metric):
        values = {value for own, _, value in held if own == column and value is not None}
        if text in values or (column == "class" and folded(text) in map(folded, values)):
            if column == "kind" and required:
                sides[f"kind = {text!r}"] = {text}
            continue
        if column == "kind" and text in _KINDS:
            continue
        spelt = {folded(each): each for each in values if _digits(each) == _digits(text)}
        if alike := get_close_matches(folded(text), spelt, 1, 0 if column == "kind" else 0.8):
            yield f"no {column} is {text!r}, but some are {spelt[alike[0]]!r}"
    only = {min(kinds): name for name, kinds in sorted(sides.items()) if len(kinds) == 1}
    either_will_do = re.search(r"(?i)\b(or|coalesce|case)\b", f"{metric.where} {metric.of}")
    if only.keys() == _KINDS and not either_will_do:
        yield f"only labels have {only['label']}, and only predictions {only['prediction']}"


def _texts(metric: OwnMetric) -> list[tuple[str, str, bool]]:
    """Each column that its SQL compares with a text, that text, and whether a row must have it."""
    from highbeam.formats.row_sql import compared_texts  # Only runs with SQL import its parser.

    return [each for sql in (metric.where, metric.of) if sql for each in compared_texts(sql)]


def _digits(text: str) -> str:
    """Names that differ in a number, as scenes do, are not misspellings of each other."""
    return re.sub(r"\D", "", text)
