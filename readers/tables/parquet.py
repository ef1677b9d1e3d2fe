"""Parquet files, read by ranges of rows."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, pairwise
from typing import Any
from urllib.parse import unquote

import polars as pl
import polars.selectors as cs
import pyarrow as pa
import pyarrow.parquet as pq

from highbeam.readers.tables.columns import Column, conform, locate
from highbeam.readers.tables.pieces import Piece, as_text
from highbeam.schemas.errors import InputError
from highbeam.storage import files

PIECE_ROWS = 1 << 18
MAX_SHARED_GROUP_ROWS = 1 << 20
"""The largest row group that shards read from directly, each decoding its own part."""


@dataclass(frozen=True)
class ParquetSpan:
    """The rows `start` to `stop` of a file. `constants` come from folders named `key=value`."""

    path: str
    header: Sequence[str]
    constants: Mapping[str, str]
    start: int
    stop: int
    seekable: bool
    """Whether a part of it costs much less to read than the whole."""

    @property
    def weight(self) -> float:
        return (self.stop - self.start) / (4 * PIECE_ROWS)

    def narrowed(self, start: int, stop: int) -> "ParquetSpan":
        return replace(self, start=self.start + start, stop=self.start + stop)

    def read(self, columns: Sequence[Column] | None) -> Iterator[Piece]:
        header = [*self.header, *self.constants]
        columns = as_text(header) if columns is None else columns
        spelling = locate(columns, header, self.path)
        stored = [name for name in self.header if name in spelling.values()]
        first = self.start + 1
        for block in self._blocks(stored or self.header[:1]):
            cells = block.with_columns(
                pl.lit(value).alias(key) for key, value in self.constants.items()
            )
            cells = pl.DataFrame({name: cells[spelt] for name, spelt in spelling.items()})
            yield Piece(conform(cells, columns, partial(self._place, first)), header)
            first += block.height

    def _place(self, first: int, row: int) -> str:
        return f"{self.path}, row {first + row}"

    def _blocks(self, names: Sequence[str]) -> Iterator[pl.DataFrame]:
        if self.seekable and not files.is_remote(self.path):
            with _decoding(self.path):
                rows = files.scan_parquet([self.path]).slice(self.start, self.stop - self.start)
                block = rows.select(cs.by_name(names)).collect()
            yield block
            return
        with _open(self.path) as file:
            groups = dict(enumerate(_row_groups(file)))
            wanted = [
                g for g, (low, high) in groups.items() if low < self.stop and high > self.start
            ]
            if not wanted:
                yield pl.DataFrame(file.schema_arrow.empty_table().select(names))
                return
            row = groups[wanted[0]][0]
            for batch in file.iter_batches(PIECE_ROWS, wanted, names, use_threads=False):
                low, high = max(self.start - row, 0), min(self.stop - row, batch.num_rows)
                if low < high:
                    yield pl.DataFrame(batch.slice(low, high - low))
                row += batch.num_rows


def parquet_spans(path: str, table: str) -> list[ParquetSpan]:
    """Spans of whole row groups, for the file `path` of the table at `table`."""
    with _open(path) as file:
        header, groups = file.schema_arrow.names, _row_groups(file)
    folders = files.relative(path, table).split("/")[:-1] if path != table else []
    constants = {
        unquote(key): unquote(value)
        for key, equals, value in (folder.partition("=") for folder in folders)
        if equals and unquote(key) not in header
    }
    rows = groups[-1][1] if groups else 0
    zipped = path.lower().endswith(".gz")
    edges = [0]
    for _, stop in groups:
        if not zipped and stop - edges[-1] >= PIECE_ROWS and stop < rows:
            edges.append(stop)
    seekable = not zipped and all(stop - start <= MAX_SHARED_GROUP_ROWS for start, stop in groups)
    return [
        ParquetSpan(path, header, constants, start, stop, seekable)
        for start, stop in pairwise([*edges, rows])
    ]


def _row_groups(file: Any) -> list[tuple[int, int]]:
    sizes = (file.metadata.row_group(index).num_rows for index in range(file.num_row_groups))
    return list(pairwise(accumulate(sizes, initial=0)))


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with files.open_file(path, decompress=True) as stream, _decoding(path):
        yield pq.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)


@contextmanager
def _decoding(path: str) -> Iterator[None]:
    try:
        yield
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
    ) as error:
        if getattr(error, "errno", None):  # The storage failed, which is not the file's fault.
            raise
        reason = str(error).partition("\n")[0].rstrip(".")
        raise InputError(f"{path} is not a whole Parquet file: {reason}. Write it again.") from None
