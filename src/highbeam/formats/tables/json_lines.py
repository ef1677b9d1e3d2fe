"""Lines that each hold one JSON object."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from highbeam.formats.json_members import loads_as_python
from highbeam.formats.tables.columns import Column, Place, nested_paths
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.schemas.errors import InputError

_DECODER = msgspec.json.Decoder(dict)
_KEY_END = re.compile(r'"\s*:')


class JsonLines:
    """The header is every key that a line has. A key that a line leaves out is null there."""

    head_lines = head_bytes = 0

    def row_end(self, window: bytes) -> int:
        return end.end() if (end := re.search(rb"\r\n?|\n", window)) else len(window)

    def parse(
        self, file: TableFile, lines: pl.Series, columns: Sequence[Column], place: Place
    ) -> tuple[Piece, pl.Series]:
        """The rows, and the line of each."""
        kept = lines.str.contains(r"\S").arg_true()
        rows = [_decode(line, n, place) for line, n in zip(lines[kept], kept, strict=True)]

        def place_of_row(row: int) -> str:
            return place(kept[row])

        def read(name: str, column: Column) -> pl.Series:
            return _cells(column, [row.get(name) for row in rows], place_of_row)

        header = _flatten(rows, columns)
        return file.piece(columns, header, len(rows), read, place_of_row), kept


def first_keys(start: bytes, columns: Sequence[Column]) -> list[str]:
    """The keys in the first lines of a file. A fault is left for `parse`, which knows its line."""
    rows = []
    for line in start.decode("utf-8-sig", errors="replace").splitlines():
        with suppress(InputError):
            rows.append(_decode(line, 0, str))
    return _flatten(rows, columns)


def _flatten(rows: Sequence[dict[str, Any]], columns: Sequence[Column]) -> list[str]:
    """Gives the rows a key for each nested path of `columns`, and returns all their keys."""
    keys = dict.fromkeys(chain.from_iterable(rows))
    for path in nested_paths(columns, list(keys)):
        steps = path.split(".")
        for row in rows:
            if (value := _reach(row, steps)) is not None:
                row[path], keys[path] = value, None
    return list(keys)


def _reach(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return None
    return value


def _decode(line: str, index: int, place: Place) -> dict[str, Any]:
    """The fast decoder refuses bare NaN and overlooks a repeated key. Python's sees to both."""
    try:
        row = _DECODER.decode(line)
        if len(row) == line.count(":") or len(row) == len(_KEY_END.findall(line)):
            return row
    except (msgspec.DecodeError, RecursionError):
        pass
    try:
        pairs = loads_as_python(line, object_pairs_hook=tuple)
    except UnicodeEncodeError:
        raise InputError(f"{place(index)} holds a broken \\u escape.") from None
    except (ValueError, RecursionError):
        pairs = None
    if not isinstance(pairs, tuple):
        raise InputError(
            f"{place(index)} is not a JSON object: {line[:80]!r}. Write one whole object per line."
        )
    if len(row := dict(pairs)) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise InputError(f"{place(index)} repeats the key {key[:60]!r}. Keep one of its values.")
    if any(isinstance(value, tuple | list) for value in row.values()):
        row = loads_as_python(line)  # The objects within were read as pairs too.
    return row


def _cells(column: Column, values: list[Any], place: Place) -> pl.Series:
    """Floats as they are. Anything else goes through its text, as a CSV cell does."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {float}:
        return pl.Series(values, dtype=pl.Float64)
    nested = kinds - {str, float, int, bool}
    if nested and column.lenient:
        values = [None if type(value) in nested else value for value in values]
    elif nested:
        row = next(row for row, value in enumerate(values) if type(value) in nested)
        raise InputError(f"{place(row)}: {column.name} is a list or an object. Give one value.")
    if column.dtype == pl.String and float in kinds:  # NaN is how pandas leaves a cell empty.
        values = [value if value == value else None for value in values]
    cells = pl.Series(values if kinds == {str} else [*map(_text, values)], dtype=pl.String)
    return cells.str.strip_chars()


def _text(value: Any) -> str | None:
    """JSON has one kind of number, so 12.0 is 12."""
    if isinstance(value, float):
        return str(value).removesuffix(".0")
    return None if value is None else str(value)
