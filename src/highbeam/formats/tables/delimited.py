"""Rows of cells between commas, semicolons or tabs."""

import csv
import io
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import BinaryIO, Self

import polars as pl

from highbeam.formats.tables.columns import Column, Place, fold, spellings
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.schemas.errors import InputError

_HEAD_LINES = 30
_QUOTED = '"(?:[^"]|"")*"'
_TELLING_QUOTE = re.compile(rb'"(?:(?<=[^\s",;]")(?P<closes>)|(?=[^\s",;]))')
_REST_OF_ROW = re.compile(rb'(?:[^"\r\n]++|"[^"]*+")*+(?:\r\n?|\n)')


@dataclass(frozen=True)
class Delimited:
    """A file's header, and how far it and any title above it reach."""

    header: Sequence[str]
    separator: str
    head_lines: int
    head_bytes: int

    @classmethod
    def of(cls, stream: BinaryIO, file: TableFile, columns: Sequence[Column]) -> Self:
        """The header is the row, under the separator, that names most of `columns`."""
        text = io.TextIOWrapper(stream, "utf-8", newline="")
        stored = [text.readline(csv.field_size_limit()) for _ in range(_HEAD_LINES)]
        text.detach()
        lines, rows = [line.removeprefix("\ufeff") for line in stored], []
        for separator in ",;\t":
            reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
            with suppress(csv.Error):  # A huge cell, which no header has.
                for cells in reader:
                    rows.append((cells, separator, reader.line_num))
        if not (filled := [row for row in rows if "".join(row[0]).strip()]):
            raise InputError(f"{file.path} is empty. A table without rows still needs its header.")
        known = {*spellings(columns), *(name for each in columns for name in each.fallbacks)}
        known |= {fold(each.preferred) for each in columns if each.preferred}
        header, separator, end = max(
            filled, key=lambda r: (len(known & {*map(fold, r[0])}), len(r[0]))
        )
        start = 0
        for cells, _, line in (row for row in rows if row[1] == separator and row[2] < end):
            if sum(bool(cell.strip()) for cell in cells) > max(2, len(header) / 2):
                raise InputError(f"{file.path}, line {line} is a row. Put the header above it.")
            start = line
        head = "".join(lines[start:end]).strip()
        if head.count('"') % 2 or (end - start > 1 and not re.match(_row(separator), head)):
            raise InputError(f"{file.path}: the header has a stray or unclosed quote. Remove it.")
        return cls(header, separator, end, len("".join(stored[:end]).encode()))

    def row_end(self, window: bytes) -> int:
        """Where the row ends that `window` starts in, perhaps within a quoted cell.

        A quote next to text tells: after text it closes a cell, and before text it opens one.
        Without one, the reading in which a row ends wins. A wrong cut would leave a quote unclosed,
        which `parse` refuses.
        """
        outside, inside = 0, window.find(b'"') + 1
        starts = [outside, inside]
        if quote := _TELLING_QUOTE.search(window):
            quoted = window.count(b'"', 0, quote.end()) % 2 == (quote["closes"] is not None)
            starts = [inside if quoted else outside]
        rows = (_REST_OF_ROW.match(window, start) for start in starts)
        return next((row.end() for row in rows if row), len(window))

    def parse(
        self, file: TableFile, lines: pl.Series, columns: Sequence[Column], place: Place
    ) -> tuple[Piece, pl.Series]:
        """The rows that are not empty, and the line where each starts."""
        text = pl.col("text")
        rows = lines.to_frame("text").with_row_index("line")
        if (ends_quoted := lines.str.count_matches('"', literal=True).cum_sum() % 2 == 1).any():
            row = (~ends_quoted).cum_sum().shift(fill_value=0)
            rows = rows.group_by(row, maintain_order=True).agg(
                pl.first("line"), text.str.join("\n")
            )
        rows = rows.filter(text.str.contains(rf"[^\s{self.separator}]"))

        def place_of_row(row: int) -> str:
            return place(rows["line"][row])

        cells = self._split(rows["text"], place_of_row)

        def read(name: str, column: Column) -> pl.Series:
            values = cells.to_series(self.header.index(name))
            if column.dtype == pl.String:
                values = values.str.strip_chars().replace("", None)
            if self.separator == ";" and (column.lenient or column.dtype != pl.String):
                # The decimal comma.
                pointed = values.str.replace(",", ".", literal=True)
                return pointed.zip_with(values.str.contains(r"^[\d+\- ]*,[\deE+\- ]+$"), values)
            return values

        return file.piece(columns, self.header, rows.height, read, place_of_row), rows["line"]

    def _split(self, rows: pl.Series, place: Place) -> pl.DataFrame:
        """Polars would pad a short row and swallow a stray quote, so the rows are checked first."""
        separator, width, bare = self.separator, len(self.header), rows
        if rows.str.contains('"', literal=True).any():
            if (wrong := (~rows.str.contains(_row(separator))).arg_true()).len():
                raise InputError(
                    f"{place(wrong[0])} has a stray or unclosed quote: {rows[wrong[0]][:80]!r}. "
                    "Quote whole cells, and double the quotes inside them."
                )
            bare = rows.str.replace_all(_QUOTED, "")
            if rows.str.contains(' "|" ').any():
                rows = rows.str.replace_all(f" *({_QUOTED}) *", "$1")
        widths = bare.str.count_matches(separator, literal=True) + 1
        if (ragged := (widths != width).arg_true()).len():
            raise InputError(
                f"{place(ragged[0])} has {widths[ragged[0]]} cells, and the header has {width}: "
                f"{rows[ragged[0]][:80]!r}. Give every column a cell, and quote text that holds "
                f"{separator!r}."
            )
        schema = dict.fromkeys(map(str, range(width)), pl.String)
        if rows.is_empty():
            return pl.DataFrame(schema=schema)
        # With a header, since Polars takes text that starts with `x^` for a zlib stream.
        text = pl.Series([separator.join(schema)]).append(rows).str.join("\n")
        return pl.read_csv(text.cast(pl.Binary).item(), separator=separator, schema=schema)


def _row(separator: str) -> str:
    """A pattern for a row whose quotes all belong to whole cells."""
    cell = f'(?: *{_QUOTED} *|[^"\n{separator}]*)'
    return f"^{cell}(?:{separator}{cell})*$"
