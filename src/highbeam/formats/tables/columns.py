"""From the columns that a file has to the columns that a reader declares."""

from collections import Counter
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
    """A column to read as `pl.String`, `pl.Float64`, `pl.Int64` or `pl.Boolean`.

    `fallbacks` are names that count only where the table has no other for it. A `required` column
    may be absent if that named by `unless` is there. A `lenient` one is null if unreadable.
    """

    name: str
    dtype: type[pl.DataType]
    required: bool = True
    aliases: Sequence[str] = ()
    fallbacks: Sequence[str] = ()
    unless: str = ""
    lenient: bool = False
    preferred: str = ""
    """The user's name for it, which goes before all others. A dot reaches into a nested column."""
    of_sample: bool = False
    """Whether it describes the sample. Its value is then in the index, and not in the rows."""
    counted: bool = False
    """Whether the index counts how often each of its values occurs."""


OTHERS = Column("*", pl.String, required=False)
"""Stands for every other named column of a file, as text."""


OWN = "own "
EXTRAS = Column("**", pl.String, required=False)
"""Stands for the user's own columns, which cannot spoil a table. Their names start with `OWN`."""


def with_others(columns: Sequence[Column], header: Sequence[str], source: str) -> Sequence[Column]:
    """`columns`, with `OTHERS` or `EXTRAS` replaced by the columns that they stand for."""
    declared = [column for column in columns if column not in (OTHERS, EXTRAS)]
    if len(declared) == len(columns):
        return columns
    spelt = locate(declared, header, source).values()
    taken = {"", *map(fold, spelt), *(fold(name).partition(".")[0] for name in spelt)}
    others = [name for name in map(fold, header) if name not in taken]
    if OTHERS in columns:
        return [*declared, *(Column(name, pl.String) for name in others)]
    usable = (name for name, count in Counter(others).items() if count == 1 and name[0] not in "^*")
    return [*declared, *(Column(OWN + n, pl.String, fallbacks=[n], lenient=True) for n in usable)]


def spellings(columns: Sequence[Column]) -> dict[str, str]:
    """The column that each folded name stands for."""
    return {
        fold(name): column.name for column in columns for name in (column.name, *column.aliases)
    }


def nested_paths(columns: Sequence[Column], header: Sequence[str]) -> list[str]:
    """The preferred names, such as `center.x`, that would lie within a column of `header`."""
    paths = dict.fromkeys(column.preferred for column in columns if "." in column.preferred)
    return [path for path in paths if path not in header and path.partition(".")[0] in header]


def locate(columns: Sequence[Column], header: Sequence[str], source: str) -> dict[str, str]:
    """How `header` spells each column that it has. Case and surrounding space do not count."""
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{source} has {len(header):,} columns, and the limit is {MAX_COLUMNS:,}.")
    folded = set(map(fold, header))
    chosen = {
        fold(c.preferred): c.name for c in columns if c.preferred and fold(c.preferred) in folded
    }
    wanted = spellings([c for c in columns if not c.lenient and c.name not in chosen.values()])
    wanted |= chosen
    spelling: dict[str, str] = {}
    for name in header:
        if (column := wanted.get(fold(name))) is None:
            continue
        if column in spelling:
            raise InputError(
                f"{source}: both {spelling[column]!r} and {name!r} stand for the column "
                f"{column!r}. Keep one of them."
            )
        spelling[column] = name
    unused = {fold(name): name for name in reversed(header) if name not in spelling.values()}
    for each in columns:
        found = next((name for name in each.fallbacks if name in unused), None)
        if found and each.name not in spelling:
            spelling[each.name] = unused.pop(found)
    return spelling


def describe_missing(columns: Sequence[Column], header: Sequence[str], source: str) -> list[str]:
    """A line for each required column that `header` lacks, with the nearest unused name."""
    spelling = locate(columns, header, source)
    unused = {fold(name): name for name in header if name not in spelling.values()}
    taken = {fold(name): column for column, name in spelling.items()}

    def describe(column: Column) -> str:
        wanted = column.preferred or column.name
        line = f"{source}: no column {wanted!r}"
        if column.name in taken:
            return f"{line}, since that is read as {taken[column.name]!r} and cannot serve as both"
        if nearest := get_close_matches(wanted, unused, n=1):
            return f"{line}; the nearest is {unused[nearest[0]]!r}"
        return f"{line} among {', '.join(repr(name[:40]) for name in header[:20])}"

    return [
        describe(column)
        for column in columns
        if column.required and column.name not in spelling and column.unless not in spelling
    ]


def convert(cells: pl.Series, column: Column, place: Place) -> pl.Series:
    """The cells under the column's name and of its type. Empty ones are null."""
    name, dtype = column.name, column.dtype
    if column.lenient:
        try:
            return (_text(cells) if dtype == pl.String else _numbers(cells, dtype)).alias(name)
        except pl.exceptions.PolarsError:
            return pl.Series(name, dtype=dtype).clear(len(cells))
    if cells.dtype.is_nested():
        raise InputError(f"{place(0)}: {name} is a {cells.dtype}. Give one value per cell.")
    try:
        if dtype == pl.String:
            return (_text_of_runs(cells) if column.of_sample else _text(cells)).alias(name)
        values = cells if cells.dtype == dtype else _numbers(cells, dtype)
    except pl.exceptions.PolarsError:
        raise InputError(f"{place(0)}: {name} cannot be read from {cells.dtype}.") from None
    if values.null_count() > cells.null_count():
        text = cells.cast(pl.String).str.strip_chars()
        empty = text.str.to_lowercase().is_in(["", "nan"])
        if (wrong := (values.is_null() & ~empty).arg_true()).len():
            raise InputError(
                f"{place(wrong[0])}: {name} is {text[wrong[0]][:60]!r}. "
                f"Write {_WANTED[dtype]} there."
            )
    return values.alias(name)


def optional(name: str, *other_names: str) -> Column:
    """A column of numbers that is used if it is there and can be read."""
    return Column(name, pl.Float64, required=False, fallbacks=[name, *other_names], lenient=True)


def _text(cells: pl.Series) -> pl.Series:
    """pandas turns integer ids into floats at the least excuse, so 12.0 stands for "12"."""
    if cells.dtype.is_float():
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    text = cells.cast(pl.String)
    is_ascii = text.str.len_bytes().sum() == text.str.len_chars().sum()
    return text if is_ascii else text.str.normalize("NFC")


def _text_of_runs(cells: pl.Series) -> pl.Series:
    """As `_text`, and much faster for a number or a time that many rows in a row repeat."""
    if cells.dtype == pl.String or cells.is_empty():
        return _text(cells)
    runs = cells.rle_id()
    return _text(cells.filter(runs.is_first_distinct())).gather(runs)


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


def fold(name: str) -> str:
    return name.strip().lower()
