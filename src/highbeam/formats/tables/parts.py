"""The rows of some samples, as a worker reads them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from highbeam.formats.tables import spill
from highbeam.formats.tables.columns import EXTRAS, Column
from highbeam.formats.tables.kinds import Kind, typed_columns
from highbeam.formats.tables.parquet import ParquetSpan


@dataclass(frozen=True)
class StoredPiece:
    """Where a piece of the file `path` is read from: its Parquet span, or a spill's path.

    `first_row` counts from 0 over the table, and `first_place` from 1 over the file's `unit`s.
    """

    path: str
    source: ParquetSpan | str
    first_row: int
    first_place: int
    unit: str

    def read(self, samples: pl.DataFrame, columns: Sequence[Column]) -> pl.DataFrame:
        """The rows of `samples`, which are rows of the piece's index, in its order."""
        if isinstance(self.source, str):
            counts, starts = samples["rows"].to_numpy(), samples["start"].to_numpy()
            shifts = np.repeat(starts - (np.cumsum(counts) - counts), counts)
            rows = spill.read_spill(self.source, shifts + np.arange(len(shifts)))
            return rows.drop(spill.LINE, strict=False).with_columns(pl.col("row") + self.first_row)
        start, stop = samples.select(pl.min("first"), pl.max("last") + 1).row(0)
        rows = pl.concat(piece.rows for piece in self.source.narrowed(start, stop).read(columns))
        rows = rows.with_columns(
            row=pl.int_range(pl.len(), dtype=pl.Int64) + self.first_row + start
        )
        if rows.height == samples["rows"].sum():
            return rows
        return rows.filter(pl.col("sample").is_in(samples["sample"].implode(), nulls_equal=True))

    def places(self, rows: pl.Series) -> pl.Series:
        within = rows - self.first_row
        if self.unit == "line":
            within = spill.read_lines(str(self.source)).gather(within).cast(pl.Int64)
        return f"{self.path}, {self.unit} " + (within + self.first_place).cast(pl.String)


@dataclass(frozen=True)
class TablePart:
    """A shard's share of a table: the pieces that hold its samples, with their index rows."""

    columns: Sequence[Column]
    pieces: Sequence[tuple[StoredPiece, pl.DataFrame]]
    extras: Mapping[str, Kind] = field(default_factory=dict)

    def read(self) -> pl.DataFrame:
        """The rows in table order, with `row`, from 0 over the table, and the declared columns
        that are not `of_sample`."""
        declared = {each.name: each.dtype for each in self.columns if each != EXTRAS}
        of_samples = [each.name for each in self.columns if each.of_sample]
        empty = pl.DataFrame(
            schema=declared | dict.fromkeys(self.extras, pl.String) | {"row": pl.Int64}
        )
        parts = (piece.read(samples, self.columns) for piece, samples in self.pieces)
        rows = pl.concat([empty, *parts], how="diagonal").drop(of_samples)
        rows = rows.with_columns(typed_columns(self.extras))
        return rows if rows["row"].is_sorted() else rows.sort("row")

    @property
    def place(self) -> pl.Expr:
        """`FILE, line N` or `FILE, row N`, from 1, for any frame that keeps the column `row`."""
        return pl.col("row").map_batches(self._places, pl.String)

    def _places(self, rows: pl.Series) -> pl.Series:
        first_rows = [piece.first_row for piece, _ in self.pieces]
        owners = np.searchsorted(first_rows, rows.to_numpy(), side="right") - 1
        places = np.empty(rows.len(), object)
        for owner in np.unique(owners):
            own = np.flatnonzero(owners == owner)
            places[own] = self.pieces[owner][0].places(rows.gather(own)).to_list()
        return pl.Series(places.tolist(), dtype=pl.String)
