"""Text files with a row a line, read by byte ranges."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

import polars as pl

from highbeam.readers.tables.columns import Column, Place
from highbeam.readers.tables.pieces import Piece
from highbeam.schemas.errors import InputError
from highbeam.storage import files

PIECE_BYTES = 16 << 20
MAX_LINE_BYTES = 1 << 20

Parse = Callable[[str, pl.Series, Sequence[Column] | None, Place, str], Piece]
"""Makes a piece of the header line, the other lines, the columns, a line's place and the path."""


@dataclass(frozen=True)
class TextSpan:
    """The lines that start in the bytes `start` to `stop`. A gzip file is one span, to its end."""

    path: str
    parse: Parse
    headed: bool
    start: int
    stop: int | None
    weight: float

    def read(self, columns: Sequence[Column] | None) -> Iterator[Piece]:
        with files.open_file(self.path, decompress=True) as stream:
            header = self._header(stream) if self.headed else ""
            body = stream.tell()
            skipped = self._lines_before(body) if self.start == 0 else 0
            if self.start > body:
                stream.seek(self.start - 1)
                self._finish_line(stream)
            while True:
                offset = stream.tell()
                block = self._block(stream)
                lines = pl.Series([block.decode("utf-8-sig")]).str.split("\n")[0]
                if (too_long := (lines.str.len_bytes() > MAX_LINE_BYTES).arg_true()).len():
                    raise self._too_long(offset, too_long[0])
                place = partial(self._place, offset)
                piece = self.parse(header, lines.str.strip_chars("\r "), columns, place, self.path)
                assert piece.lines is not None
                yield replace(
                    piece, lines=piece.lines + skipped, line_count=skipped + lines.len() - 1
                )
                skipped = 0
                if self.stop is not None or len(block) < PIECE_BYTES:
                    return

    def _header(self, stream: BinaryIO) -> str:
        while line := self._finish_line(stream):
            header = line.decode("utf-8-sig").strip("\r\n ")
            if header.strip(",;\t") not in ("", "sep="):  # That is a hint for Excel.
                return header
        raise InputError(f"{self.path} is empty. A table without rows still needs its header.")

    def _block(self, stream: BinaryIO) -> bytes:
        block = stream.read(PIECE_BYTES if self.stop is None else max(self.stop - stream.tell(), 0))
        return block + self._finish_line(stream) if block and block[-1:] != b"\n" else block

    def _finish_line(self, stream: BinaryIO) -> bytes:
        offset = stream.tell()
        if len(line := stream.readline(MAX_LINE_BYTES + 1)) > MAX_LINE_BYTES:
            raise self._too_long(offset, 0)
        return line

    def _too_long(self, offset: int, index: int) -> InputError:
        return InputError(
            f"{self._place(offset, index)} is longer than the limit of {MAX_LINE_BYTES:,} bytes. "
            "Write one row a line, and end lines with LF or CRLF."
        )

    def _place(self, offset: int, index: int) -> str:
        return f"{self.path}, line {self._lines_before(offset) + index + 1}"

    def _lines_before(self, offset: int) -> int:
        count = 0
        with files.open_file(self.path, decompress=True) as stream:
            while block := stream.read(min(offset - stream.tell(), PIECE_BYTES)):
                count += block.count(b"\n")
        return count


def text_spans(file: files.File, parse: Parse, *, headed: bool) -> list[TextSpan]:
    if file.path.lower().endswith(".gz"):
        return [TextSpan(file.path, parse, headed, 0, None, 4 * file.size / PIECE_BYTES)]
    return [
        TextSpan(file.path, parse, headed, start, stop, (stop - start) / PIECE_BYTES)
        for start in range(0, max(file.size, 1), PIECE_BYTES)
        for stop in [min(start + PIECE_BYTES, file.size)]
    ]
