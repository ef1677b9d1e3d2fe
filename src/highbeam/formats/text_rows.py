"""Text with one row of numbers per line. Arrow cuts it up, and does not hold the GIL meanwhile."""

from collections.abc import Callable
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from highbeam.schemas.errors import InputError


class TextRows:
    """The lines that are neither blank nor a `#` comment, cut into words at white space.

    With `delimited`, the first row may show semicolons or commas to be the separator instead.
    Row i is `lines[i]`, and has `widths[i]` words, of which the first is word `starts[i]`.
    """

    def __init__(
        self, text: str, path: str, *, delimited: bool = False, first_line: int = 1
    ) -> None:
        if "\r" in text:
            text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
        lines = pc.ascii_trim_whitespace(pc.split_pattern(pa.array([text]), "\n").values)
        used = pc.and_not(pc.binary_length(lines).cast(pa.bool_()), pc.starts_with(lines, "#"))
        self._path, self._first_line, self._used = path, first_line, used
        self.lines = lines.filter(used)

        if delimited and len(self) and (separator := _separator(self.line(0))):
            words = pc.split_pattern(self.lines, separator)
            self._words, edges = pc.ascii_trim_whitespace(words.values), words.offsets.to_numpy()
        elif " " in text or "\t" in text:
            words = pc.ascii_split_whitespace(self.lines)
            self._words, edges = words.values, words.offsets.to_numpy()
        else:
            self._words, edges = self.lines, np.arange(len(self) + 1)
        self.starts, self.widths = edges[:-1], np.diff(edges)

    def __len__(self) -> int:
        return len(self.lines)

    def line(self, row: int) -> str:
        return str(self.lines[row].as_py())

    def words(self, places: NDArray[Any]) -> tuple[list[str], NDArray[np.int32]]:
        """The distinct words at some `places`, and for each place which of them it has."""
        encoded = self._words.take(places).dictionary_encode()
        return encoded.dictionary.to_pylist(), np.asarray(encoded.indices)

    def line_numbers(self) -> NDArray[np.int64]:
        """Each row's line in the file."""
        return self._first_line + np.asarray(pc.indices_nonzero(self._used), np.int64)

    def numbers(self, places: NDArray[Any]) -> NDArray[np.float64]:
        """The words at some rising `places`, which must be numbers."""
        words = self._words if len(places) == len(self._words) else self._words.take(places)
        try:
            return np.asarray(words.cast(pa.float64()))
        except pa.ArrowInvalid:
            # Arrow does not say which word it was.
            stray = pl.Series(words).cast(pl.Float64, strict=False).is_null().arg_max() or 0
        raise self.error(
            int(self.starts.searchsorted(places[stray], "right")) - 1,
            f"{words[stray].as_py()[:60]!r} is not a number. Write numbers with a decimal point, "
            "between spaces, and start any header with #.",
        )

    def refuse(
        self, offends: NDArray[np.bool_], problem: Callable[[int], str], first: int = 0
    ) -> None:
        """Raises if a row offends. `offends` has a value for each row from `first` on."""
        if offends.any():
            raise self.error(row := first + int(offends.argmax()), problem(row))

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self._path}, line {self.line_numbers()[row]}: {problem}")


def _separator(line: str) -> str | None:
    """Beside any other separator a comma is a decimal one, and must not cut a number in two."""
    if ";" in line:
        return ";"
    first, *others = line.split(maxsplit=1) or [""]
    return "," if first.endswith(",") or ("," in first and not others) else None
