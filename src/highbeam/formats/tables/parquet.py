"""Parquet files, read by ranges of rows."""

import errno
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
from polars.exceptions import PanicException, PolarsError

from highbeam.formats.tables.columns import Column, locate, with_others
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.schemas.errors import InputError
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

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        with _open(self.file.path) as file:
            header, first = file.schema_arrow.names, self.start
            path = self.file.path
            names = list(locate(with_others(columns, header, path), header, path).values())
            for block in self._blocks(file, names or header[:1]):
                place = partial(self._place, first)
                yield self.file.piece(columns, header, block.height, partial(_cells, block), place)
                first += block.height
            if first != self.stop:
                raise pa.ArrowInvalid(f"its rows end after {first:,}")

    def _place(self, first: int, row: int) -> str:
        return f"{self.file.path}, row {first + row + 1}"

    def _blocks(self, file: Any, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        """Only Polars can skip within a row group. Given a path in place of a URI, it would map
        the file into memory, and the process would die if the file were cut short."""
        if self.seekable and not files.is_remote(self.file.path):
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


def _cells(block: pl.DataFrame, name: str, _: Column) -> pl.Series:
    return block[name]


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
    with files.open_file(path, decompress=True) as stream:
        try:
            yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        except (
            pa.ArrowException,
            PolarsError,
            PanicException,
            OSError,
            UnicodeDecodeError,
        ) as error:
            # A damaged offset is an invalid argument. Any other number is the storage's fault.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"{path} is not a whole Parquet file: {reason}. Write it again."
            ) from None
