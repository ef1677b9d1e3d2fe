"""What every format gives: a table in pieces that workers can read on their own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import polars as pl

from highbeam.formats.tables.columns import Column, Place, convert, locate, with_others


@dataclass(frozen=True)
class Piece:
    """Consecutive rows of one file, with the declared columns.

    `header` is the file's own column names. A piece of a text file spans `line_count` lines, of
    which `lines` are those where its rows start, counted from 0.
    """

    rows: pl.DataFrame
    header: Sequence[str]
    lines: pl.Series | None = None
    line_count: int = 0


@dataclass(frozen=True)
class TableFile:
    """One file of a table. `constants` are the columns that folders named `key=value` give it."""

    path: str
    constants: Mapping[str, str | None]

    def names(self, header: Sequence[str]) -> list[str]:
        """The names of the file's `header`, and those that its folders add."""
        return [*header, *(key for key in self.constants if header and key not in header)]

    def piece(
        self,
        columns: Sequence[Column],
        header: Sequence[str],
        height: int,
        read: Callable[[str, Column], pl.Series],
        place: Place,
    ) -> Piece:
        """`read` gives the cells under a name of `header`. A column that is absent is null."""
        names = self.names(header)
        columns = with_others(columns, names, self.path)
        spelling = locate(columns, names, self.path)

        def values(column: Column) -> pl.Series:
            if (name := spelling.get(column.name)) is not None and name in header:
                return convert(read(name, column), column, place)
            constant = pl.Series([self.constants[name] if name else None], dtype=pl.String)
            return convert(constant, column, lambda _: self.path).new_from_index(0, height)

        return Piece(pl.DataFrame(map(values, columns)), names)
