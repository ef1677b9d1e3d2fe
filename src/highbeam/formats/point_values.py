"""Files with a value for each point of a cloud: text with one line per point, and `.npy` arrays."""

import io
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from highbeam.formats.text_rows import TextRows
from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_POINTS = 20_000_000
MAX_FILE_BYTES = 256 << 20
MAX_LINE_CHARACTERS = 10_000

_ZERO_LINE, _ONE_LINE = np.frombuffer(b"0\n1\n", dtype=np.uint16)


class Mask(NamedTuple):
    """The indices and values of the points that are not zero, out of `length` points."""

    length: int
    members: NDArray[np.int64]
    values: NDArray[np.float64]


def read_column(path: str, *, last_of_many: bool = False) -> NDArray[np.float64]:
    """The number on each line, or with `last_of_many` the last of a line's columns.

    Columns are separated by spaces, tabs, commas or semicolons, and every line has as many.
    Blank lines and lines that start with `#` are skipped.
    """
    text = files.read_text(path, MAX_FILE_BYTES)
    if len(text) > MAX_POINTS and max(map(text.count, "\n\r")) > MAX_POINTS:
        raise InputError(f"{path} has more lines than the limit of {MAX_POINTS:,}.")
    rows, remedy = TextRows(text, path, delimited=True), "Write one line per point."
    rows.refuse(
        np.asarray(pc.binary_length(rows.lines)) > MAX_LINE_CHARACTERS,
        lambda _: f"longer than the limit of {MAX_LINE_CHARACTERS:,} characters. {remedy}",
    )
    columns = rows.widths[0] if last_of_many and len(rows) else 1
    rows.refuse(
        rows.widths != columns,
        lambda row: (
            f"{rows.widths[row]} columns in {rows.line(row)[:60]!r}, not {columns}. {remedy}"
        ),
    )
    return rows.numbers(rows.starts + (columns - 1))


def read_mask(path: str) -> Mask:
    """A file of one number a line, most of them zero."""
    content = files.read_bytes(path, MAX_FILE_BYTES)
    # A submission is gigabytes of "0\n" and "1\n", which need no parsing: each line is one word.
    if len(content) % 2 == 0 and len(content) <= 2 * MAX_POINTS:
        lines = np.frombuffer(content, dtype=np.uint16)
        members = np.flatnonzero(lines != _ZERO_LINE)
        if (lines[members] == _ONE_LINE).all():
            return Mask(len(lines), members, np.ones(len(members)))
    values = read_column(path)
    members = np.flatnonzero(values != 0)
    return Mask(len(values), members, values[members])


def read_array(path: str) -> NDArray[Any]:
    """The numbers of a `.npy` file. Nothing is ever unpickled."""
    stream = io.BytesIO(files.read_bytes(path, MAX_FILE_BYTES))
    remedy = "Write it with numpy.save, from an array of integers or floats."
    try:
        values = np.lib.format.read_array(stream, allow_pickle=False)
    except (ValueError, TypeError, SyntaxError, TokenError, OverflowError, MemoryError) as error:
        raise InputError(
            f"{path} is not a whole .npy file of numbers ({error}). {remedy}"
        ) from None
    if values.dtype.kind not in "fiub":
        raise InputError(f"{path} holds {values.dtype}, not numbers. {remedy}")
    if stream.read(1):
        raise InputError(f"{path} has data after its array. {remedy}")
    return values


def first_unwhole(values: NDArray[np.float64], lowest: float = -np.inf) -> int | None:
    """The position of the first value that is not a whole number from `lowest` up, if any."""
    whole = (values == np.floor(values)) & (values >= lowest) & (np.abs(values) <= 2.0**53)
    return None if whole.all() else int(whole.argmin())
