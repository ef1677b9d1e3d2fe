"""From the columns that a file has to the columns that a reader declares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

import polars as pl

from highbeam.schemas.errors import InputError

MAX_COLUMNS = 10_000

Place = Callable[[int], str]
"""Names the file and the line or row of a frame's row, for a message."""

_WANTED = {pl.Float64: "a number", pl.Int64: "a whole number", pl.Boolean: "true, false, 1 or 0"}
_FLAGS = {"true": "1", "yes": "1", "false": "0", "no": "0"}


@dataclass(frozen=True)
class Column:
    """A column to read as `pl.String`, `pl.Float64`, `pl.Int64` or `pl.Boolean`."""

    name: str
    dtype: type[pl.DataType]
    required: bool = True
    aliases: Sequence[str] = ()


def locate(columns: Sequence[Column], header: Sequence[str], source: str) -> dict[str, str]:
    """How `header` spells each column that it has. Case and surrounding space do not count."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    wanted = {_fold(name): c.name for c in columns for name in (c.name, *c.aliases)}
    spelling: dict[str, str] = {}
    for name in header:
        if (column := wanted.get(_fold(name))) is None:
            continue
        if column in spelling:
            raise InputError(
                f"{source}: both {spelling[column]!r} and {name!r} stand for the column "
                f"{column!r}. Keep one of them."
            )
        spelling[column] = name
    return spelling


def describe_missing(columns: Sequence[Column], header: Sequence[str], source: str) -> list[str]:
    """A line for each required column that `header` lacks, with the nearest unused name."""
    spelling = locate(columns, header, source)
    unused = {_fold(name): name for name in header if name not in spelling.values()}
    listed = ", ".join(repr(name[:40]) for name in header[:20])
    return [
        f"{source}: no column {column.name!r}"
        + (
            f"; the nearest is {unused[nearest[0]]!r}"
            if (nearest := get_close_matches(column.name, unused, n=1))
            else f" among {listed}"
        )
        for column in columns
        if column.required and column.name not in spelling
    ]


def conform(cells: pl.DataFrame, columns: Sequence[Column], place: Place) -> pl.DataFrame:
    """Exactly `columns`, each of its type. One that `cells` lacks is null, as are empty cells."""
    return pl.DataFrame(
        _convert(cells[column.name], column.dtype, place)
        if column.name in cells.columns
        else pl.Series(column.name, dtype=column.dtype).extend_constant(None, cells.height)
        for column in columns
    )


def _convert(cells: pl.Series, dtype: type[pl.DataType], place: Place) -> pl.Series:
    if cells.dtype == dtype:
        return cells
    if cells.dtype.is_nested():
        raise InputError(f"{place(0)}: {cells.name} is a {cells.dtype}. Give one value a cell.")
    try:
        if dtype == pl.String:
            return _text(cells)
        values = _numbers(cells, dtype)
    except pl.exceptions.PolarsError:
        raise InputError(f"{place(0)}: {cells.name} cannot be read from {cells.dtype}.") from None
    if values.null_count() > cells.null_count():
        text = cells.cast(pl.String).str.strip_chars()
        empty = text.str.to_lowercase().is_in(["", "nan"])
        if (wrong := (values.is_null() & ~empty).arg_true()).len():
            raise InputError(
                f"{place(wrong[0])}: {cells.name} is {text[wrong[0]][:60]!r}. "
                f"Write {_WANTED[dtype]} there."
            )
    return values


def _text(cells: pl.Series) -> pl.Series:
    """pandas turns integer ids into floats at the least excuse, so 12.0 stands for "12"."""
    text = cells.cast(pl.String)
    return text.str.strip_suffix(".0") if cells.dtype.is_float() else text


def _numbers(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series:
    """Null wherever a cell is not exactly a value of `dtype`."""
    if not cells.dtype.is_numeric() and (cells.dtype != pl.Boolean or dtype == pl.Float64):
        cells = cells.cast(pl.String)
    values = cells.cast(pl.Float64 if dtype == pl.Boolean else dtype, strict=False)
    if cells.dtype == pl.String and values.null_count() > cells.null_count():
        cells = cells.str.strip_chars()
        if dtype == pl.Boolean:
            cells = cells.str.to_lowercase().replace(_FLAGS)
        values = cells = cells.cast(pl.Float64, strict=False)
    if dtype == pl.Boolean:
        return values.cast(dtype).set(~values.is_in([0.0, 1.0]).fill_null(True), None)
    if dtype == pl.Int64 and cells.dtype.is_float():
        return cells.cast(dtype, strict=False).set((cells != cells.floor()).fill_null(False), None)
    return values


def _fold(name: str) -> str:
    return name.strip().casefold()
