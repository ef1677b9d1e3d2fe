"""Text files, read by byte ranges that are moved to the ends of rows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import BinaryIO

import polars as pl

from highbeam.formats.tables.columns import Column
from highbeam.formats.tables.delimited import Delimited
from highbeam.formats.tables.json_lines import JsonLines, first_keys
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.schemas.errors import InputError
from highbeam.storage import files

PIECE_BYTES = 16 << 20
MAX_LINE_BYTES = 1 << 20

Layout = Delimited | JsonLines


@dataclass(frozen=True)
class TextSpan:
    """`count` blocks below the header, from block `start`. A `weight` of 1 is enough for a task."""

    file: TableFile
    delimited: bool
    start: int
    count: int | None
    weight: float

    def header(self, columns: Sequence[Column]) -> list[str]:
        with files.open_file(self.file.path, decompress=True) as stream:
            if self.delimited:
                return self.file.names(Delimited.of(stream, self.file, columns).header)
            return self.file.names(first_keys(stream.read(MAX_LINE_BYTES), columns))

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        with files.open_file(self.file.path, decompress=True) as stream:
            layout = Delimited.of(stream, self.file, columns) if self.delimited else JsonLines()
            blocks = islice(_blocks(stream, layout, self.start), self.count)
            for number, block in enumerate(blocks, self.start):
                lines = pl.Series([block.decode("utf-8-sig")]).str.split("\n")[0]
                place = partial(self._place, layout, number)
                if (too_long := (lines.str.len_bytes() > MAX_LINE_BYTES).arg_true()).len():
                    raise InputError(
                        f"{place(too_long[0])} is longer than the limit of {MAX_LINE_BYTES:,} "
                        "bytes. Write one row per line."
                    )
                piece, starts = layout.parse(self.file, lines, columns, place)
                above = 0 if number else layout.head_lines
                yield replace(piece, lines=starts + above, line_count=above + lines.len() - 1)

    def _place(self, layout: Layout, number: int, index: int) -> str:
        with files.open_file(self.file.path, decompress=True) as stream:
            before = sum(block.count(b"\n") for block in islice(_blocks(stream, layout, 0), number))
        return f"{self.file.path}, line {layout.head_lines + before + index + 1}"


def text_spans(file: TableFile, size: int, *, delimited: bool) -> list[TextSpan]:
    """A span per block. A gzip file can only be read from its start, so it is one span."""
    if files.is_gzipped(file.path):
        return [TextSpan(file, delimited, 0, None, 4 * size / PIECE_BYTES)]
    return [
        TextSpan(file, delimited, number, 1, min(size / PIECE_BYTES - number, 1))
        for number in range(size // PIECE_BYTES + 1)
    ]


def _blocks(stream: BinaryIO, layout: Layout, first: int) -> Iterator[bytes]:
    """Whole rows, with LF line ends. Each cut depends only on the bytes that follow it."""
    stream.seek(layout.head_bytes + first * PIECE_BYTES)
    ahead = stream.read(MAX_LINE_BYTES + 1)
    start = layout.row_end(ahead) if first else 0
    while True:
        block = ahead + stream.read(PIECE_BYTES)
        end = layout.row_end(ahead := block[PIECE_BYTES:])
        block = block[start : PIECE_BYTES + end]
        yield block.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in block else block
        if not ahead:
            return
        start = end
