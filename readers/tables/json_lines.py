"""Lines that each hold one JSON object."""

from collections.abc import Sequence
from itertools import chain
from types import NoneType
from typing import Any

import msgspec
import polars as pl

from highbeam.readers.json_members import loads_as_python
from highbeam.readers.tables.columns import Column, Place, conform, locate
from highbeam.readers.tables.pieces import Piece, as_text
from highbeam.schemas.errors import InputError

_DECODER = msgspec.json.Decoder(dict)


def parse_json_lines(
    _header_line: str,
    lines: pl.Series,
    columns: Sequence[Column] | None,
    place: Place,
    source: str,
) -> Piece:
    """The header is every key that a line has. A key that a line leaves out is null there."""
    kept = lines.str.contains(r"\S").arg_true()

    def place_of_row(row: int) -> str:
        return place(kept[row])

    rows = [_decode(line, row, place_of_row) for row, line in enumerate(lines[kept].to_list())]
    header = list(dict.fromkeys(chain.from_iterable(rows)))
    columns = as_text(header) if columns is None else columns
    spelling = locate(columns, header, source)
    cells = pl.DataFrame(
        _cells(column, [row.get(key) for row in rows], place_of_row)
        for column in columns
        for key in [spelling.get(column.name, column.name)]
    )
    return Piece(conform(cells, columns, place_of_row), header, kept)


def _decode(line: str, row: int, place: Place) -> dict[str, Any]:
    try:
        try:
            return _DECODER.decode(line)
        except msgspec.DecodeError:
            value = loads_as_python(line)
    except UnicodeEncodeError:
        raise InputError(f"{place(row)} holds a broken \\u escape.") from None
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise InputError(
            f"{place(row)} is not a JSON object: {line[:80]!r}. Write one whole object a line."
        )
    return value


def _cells(column: Column, values: list[Any], place: Place) -> pl.Series:
    """Floats as they are. Anything else goes through its text, as a CSV cell does."""
    kinds = set(map(type, values)) - {NoneType}
    if kinds == {float}:
        return pl.Series(column.name, values, pl.Float64)
    if kinds & {list, dict}:
        row = next(row for row, value in enumerate(values) if isinstance(value, list | dict))
        raise InputError(f"{place(row)}: {column.name} is a list or an object. Give one value.")
    if kinds != {str}:
        values = [None if value is None else str(value) for value in values]
    return pl.Series(column.name, values, pl.String)
