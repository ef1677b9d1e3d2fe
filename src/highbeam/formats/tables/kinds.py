"""The type of a column that nobody declared, from its text."""

from collections.abc import Iterable, Mapping

import polars as pl

Kind = type[pl.DataType]

AS_WRITTEN = " as written"
"""Ends the name of the column that keeps the text of a column of `PADDED` numbers."""

PADDED = pl.Decimal
"""The kind of numbers of which some end in a needless zero. They may be versions, such as 2.10."""

# With a leading zero or twenty digits, a number is a name.
_NUMBER = r"[+-]?((0|[1-9]\d{0,17})(\.(%s)?)?|\.\d+)(e[+-]?\d{1,3})?|nan|-?inf"
_PATTERNS: dict[Kind, str] = {
    pl.Boolean: r"true|false|yes|no",
    pl.Int64: r"[+-]?(0|[1-9]\d{0,17})",
    pl.Float64: _NUMBER % r"0|\d*[1-9]",
    PADDED: _NUMBER % r"\d+",
}
NUMBERS: tuple[Kind, ...] = (pl.Int64, pl.Float64, PADDED)
"""Each kind of number can also hold every value of the kinds before it."""


def kind_of(cells: pl.Series) -> Kind:
    """`pl.Null` if every cell is empty."""
    if (text := cells.drop_nulls().unique()).is_empty():
        return pl.Null
    for kind, pattern in _PATTERNS.items():
        if text.str.contains(f"(?i)^({pattern})$").all():
            return kind
    return pl.String


def common_kind(kinds: Iterable[Kind]) -> Kind:
    known = set(kinds) - {pl.Null}
    if known and known <= set(NUMBERS):
        return max(known, key=NUMBERS.index)
    return known.pop() if len(known) == 1 else pl.String


def as_kind(text: pl.Expr, kind: Kind) -> pl.Expr:
    if kind == pl.Boolean:
        return text.str.to_lowercase().is_in(["true", "yes"])
    return text.cast(pl.Float64).fill_nan(None) if kind in NUMBERS[1:] else text.cast(kind)


def typed_columns(kinds: Mapping[str, Kind]) -> list[pl.Expr]:
    """Columns of text, each as its kind. One of `PADDED` numbers is kept `AS_WRITTEN` too."""
    written = (pl.col(n).alias(n + AS_WRITTEN) for n, kind in kinds.items() if kind == PADDED)
    return [*(as_kind(pl.col(name), kind) for name, kind in kinds.items()), *written]
