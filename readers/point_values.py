"""Files with a value for each point of a cloud: text with a line a point, and `.npy` arrays."""

import io
import re
import warnings
from array import array
from contextlib import suppress
from tokenize import TokenError
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import csv

from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_POINTS = 20_000_000
MAX_FILE_BYTES = 256 << 20
MAX_LINE_CHARACTERS = 10_000

_PLAIN_FIRST_LINE = re.compile(rb"[-+.\deE]+( [-+.\deE]+){0,99}\r?\n")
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
    return _parse_column(files.read_bytes(path, MAX_FILE_BYTES), path, last_of_many)


def read_mask(path: str) -> Mask:
    """A file of one number a line, most of them zero."""
    content = files.read_bytes(path, MAX_FILE_BYTES)
    # A submission is gigabytes of "0\n" and "1\n", which need no parsing: each line is one word.
    if len(content) % 2 == 0 and len(content) <= 2 * MAX_POINTS:
        lines = np.frombuffer(content, dtype=np.uint16)
        members = np.flatnonzero(lines != _ZERO_LINE)
        if (lines[members] == _ONE_LINE).all():
            return Mask(len(lines), members, np.ones(len(members)))
    values = _parse_column(content, path, last_of_many=False)
    members = np.flatnonzero(values != 0)
    return Mask(len(values), members, values[members])


def read_array(path: str) -> NDArray[Any]:
    """The numbers of a `.npy` file. Nothing is ever unpickled."""
    stream = io.BytesIO(files.read_bytes(path, MAX_FILE_BYTES))
    remedy = "Write it with numpy.save, from an array of integers or floats."
    try:
        with warnings.catch_warnings(action="ignore"):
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


def _parse_column(content: bytes, path: str, last_of_many: bool) -> NDArray[np.float64]:
    if len(content) > MAX_POINTS and max(map(content.count, (b"\n", b"\r"))) > MAX_POINTS:
        raise InputError(f"{path} has more lines than the limit of {MAX_POINTS:,}.")
    if first_line := _PLAIN_FIRST_LINE.match(content):
        columns = first_line[0].count(b" ") + 1
        if columns == 1 or last_of_many:
            with suppress(pa.ArrowInvalid):
                return _parse_plain(content, columns)
    return _parse_lines(files.read_text(path, MAX_FILE_BYTES), path, last_of_many)


def _parse_plain(content: bytes, columns: int) -> NDArray[np.float64]:
    """Columns between single spaces, as programs write them. Anything else is `ArrowInvalid`."""
    if b"#" in content:
        raise pa.ArrowInvalid("comments")
    names = [str(column) for column in range(columns)]
    table = csv.read_csv(
        pa.BufferReader(content),
        csv.ReadOptions(column_names=names, use_threads=False),
        csv.ParseOptions(delimiter=" ", quote_char=False),
        csv.ConvertOptions(
            include_columns=names[-1:], column_types={names[-1]: pa.float64()}, null_values=[]
        ),
    )
    return np.concatenate([np.from_dlpack(chunk) for chunk in table.column(0).chunks])


def _parse_lines(text: str, path: str, last_of_many: bool) -> NDArray[np.float64]:
    """Any layout, slowly, with a message that names the line."""
    values, columns = array("d"), 0 if last_of_many else 1
    for number, match in enumerate(re.finditer(r"([^\r\n]*)(?:\r*\n|\r|$)", text), start=1):
        if len(line := match[1].strip()) > MAX_LINE_CHARACTERS:
            raise InputError(
                f"{path}, line {number}: longer than the limit of {MAX_LINE_CHARACTERS:,} "
                "characters. Write one line a point."
            )
        if not line or line.startswith("#"):
            continue
        fields = _split(line)
        if len(fields) != (columns := columns or len(fields)):
            raise InputError(
                f"{path}, line {number}: {len(fields)} columns in {line[:60]!r}, where {columns} "
                f"{'is' if columns == 1 else 'are'} expected. Write one line a point."
            )
        try:
            values.append(float(fields[-1]))
        except ValueError:
            raise InputError(
                f"{path}, line {number}: {fields[-1][:60]!r} is not a number. Write numbers with a "
                "decimal point, and start any header with #."
            ) from None
    return np.array(values)


def _split(line: str) -> list[str]:
    """Beside any other separator a comma is a decimal one, and must not cut a number in two."""
    if ";" in line:
        return line.split(";")
    spaced = line.split()
    return spaced if len(spaced) > 1 and not spaced[0].endswith(",") else line.split(",")
