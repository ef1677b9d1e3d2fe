"""What every format gives: a table in pieces that workers can read on their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import polars as pl

from highbeam.readers.tables.columns import Column


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one file, with the declared columns.

    `header` is the file's own column names. A piece of a text file spans `line_count` lines, of
    which `lines` are those of its rows, counted from 0.
    """

    rows: pl.DataFrame
    header: Sequence[str]
    lines: pl.Series | None = None
    line_count: int = 0


class Span(Protocol):
    """The bytes or rows of one file that one worker reads."""

    @property
    def path(self) -> str: ...

    @property
    def weight(self) -> float:
        """The work of reading it, where 1 is enough for a task."""

    def read(self, columns: Sequence[Column] | None) -> Iterator[Piece]:
        """Its pieces, in order. Without `columns`, every column is read as text."""


def as_text(header: Sequence[str]) -> list[Column]:
    """Every named column of a file, as text."""
    return [Column(name.strip(), pl.String) for name in header if name.strip()]
