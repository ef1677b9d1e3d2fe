"""Parquet files, read by ranges of rows."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pyarrow.parquet as pq

from highbeam.formats.tables import arrow_files
from highbeam.formats.tables.columns import Column
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.storage import files

PIECE_ROWS = 1 << 18
MAX_SHARED_GROUP_ROWS = 1 << 20
"""The largest row group that shards read from directly. Each decodes its own part."""


@dataclass(frozen=True)
class ParquetSpan:
    """The rows `start` to `stop` of a file."""

    file: TableFile
    start: int
    stop: int
    seekable: bool
    """Whether a part of it costs much less to read than the whole."""

    @property
    def weight(self) -> float:
        return (self.stop - self.start) / (4 * PIECE_ROWS)

    def narrowed(self, start: int, stop: int) -> "ParquetSpan":
        return replace(self, start=self.start + start, stop=self.start + stop)

    def header(self, columns: Sequence[Column]) -> list[str]:
        with _open(self.file.path) as file:
            return self.file.names(arrow_files.header(file.schema_arrow, columns))

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        with _open(self.file.path) as file:
            header, first = arrow_files.header(file.schema_arrow, columns), self.start
            names = arrow_files.stored_names(file.schema_arrow, columns, self.file.path)
            for block in self._blocks(file, names):
                cells, place = partial(arrow_files.cells, block), partial(self._place, first)
                yield self.file.piece(columns, header, block.height, cells, place)
                first += block.height
            if first != self.stop:
                raise pa.ArrowInvalid(f"its rows end after {first:,}")

    def _place(self, first: int, row: int) -> str:
        return f"{self.file.path}, row {first + row + 1}"

    def _blocks(self, file: Any, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """The span's rows. Polars reads them where it can, since only it skips within a group."""
        if self.seekable and not files.is_remote(self.file.path):
            # Given a path and not a URI, it would map the file, and die if that were cut short.
            rows = pl.scan_parquet(Path(self.file.path).as_uri(), glob=False)
            yield rows.slice(self.start, self.stop - self.start).select(cs.by_name(names)).collect()
            return
        groups = _row_groups(file)
        wanted = [
            g for g, (low, high) in enumerate(groups) if low < self.stop and high > self.start
        ]
        if not wanted:
            yield pl.DataFrame(file.schema_arrow.empty_table().select(names))
            return
        row = groups[wanted[0]][0]
        for batch in file.iter_batches(PIECE_ROWS, wanted, names, use_threads=False):
            batch.validate(full=True)  # Polars trusts that Arrow's text is UTF-8.
            low, high = max(self.start - row, 0), min(self.stop - row, batch.num_rows)
            if low < high:
                yield pl.DataFrame(batch.slice(low, high - low))
            row += batch.num_rows


def parquet_spans(file: TableFile) -> list[ParquetSpan]:
    """Spans of whole row groups."""
    with _open(file.path) as opened:
        groups = _row_groups(opened)
    rows = groups[-1][1] if groups else 0
    zipped = files.is_gzipped(file.path)
    edges = [0]
    for _, stop in groups:
        if not zipped and stop - edges[-1] >= PIECE_ROWS and stop < rows:
            edges.append(stop)
    seekable = not zipped and all(stop - start <= MAX_SHARED_GROUP_ROWS for start, stop in groups)
    return [ParquetSpan(file, start, stop, seekable) for start, stop in pairwise([*edges, rows])]


def _row_groups(file: Any) -> list[tuple[int, int]]:
    sizes = (file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
    return list(pairwise(accumulate(sizes, initial=0)))


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with arrow_files.open_whole(path, "Parquet") as stream:
        yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
