"""The type of a column that nobody declared, from its text."""

from collections.abc import Iterable

import polars as pl

Kind = type[pl.DataType]

_PATTERNS: dict[Kind, str] = {
    pl.Boolean: r"true|false|yes|no",
    pl.Int64: r"[+-]?(0|[1-9]\d{0,17})",
    # With a leading zero or twenty digits, it is a name.
    pl.Float64: r"[+-]?((0|[1-9]\d{0,17})(\.\d*)?|\.\d+)(e[+-]?\d{1,3})?|nan|-?inf",
}


def kind_of(cells: pl.Series) -> Kind:
    """`pl.Null` if every cell is empty."""
    if (text := cells.drop_nulls().unique()).is_empty():
        return pl.Null
    fitting = (
        kind for kind, each in _PATTERNS.items() if text.str.contains(f"(?i)^({each})$").all()
    )
    return next(fitting, pl.String)


def common_kind(kinds: Iterable[Kind]) -> Kind:
    known = set(kinds) - {pl.Null}
    if known == {pl.Int64, pl.Float64}:
        return pl.Float64
    return known.pop() if len(known) == 1 else pl.String


def as_kind(text: pl.Expr, kind: Kind) -> pl.Expr:
    if kind == pl.Boolean:
        return text.str.to_lowercase().is_in(["true", "yes"])
    return text.cast(kind).fill_nan(None) if kind == pl.Float64 else text.cast(kind)
