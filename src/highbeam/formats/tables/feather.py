"""Feather files, which is Arrow's IPC file format, read by ranges of record batches."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import polars as pl
import pyarrow as pa

from highbeam.formats.tables import arrow_files, parquet
from highbeam.formats.tables.columns import Column
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.storage import files

SPAN_BYTES = 64 << 20


@dataclass(frozen=True)
class FeatherSpan:
    """The record batches `start` to `stop` of a file."""

    file: TableFile
    start: int
    stop: int
    weight: float

    def header(self, columns: Sequence[Column]) -> list[str]:
        with _open(self.file.path) as reader:
            return self.file.names(arrow_files.header(reader.schema, columns))

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        with _open(self.file.path) as reader:
            header, first = arrow_files.header(reader.schema, columns), 0
            names = arrow_files.stored_names(reader.schema, columns, self.file.path)
            for table in self._tables(reader):
                (table := table.select(names)).validate(full=True)
                cells = partial(arrow_files.cells, pl.DataFrame(table))
                place = partial(self._place, first)
                yield self.file.piece(columns, header, table.num_rows, cells, place)
                first += table.num_rows

    def _tables(self, reader: Any) -> Iterator[Any]:
        """At least one. A writer may have made its batches of any size."""
        batches, rows = [], 0
        for number in range(self.start, self.stop):
            batches.append(batch := reader.get_batch(number))
            rows += batch.num_rows
            while rows > parquet.PIECE_ROWS:
                table = pa.Table.from_batches(batches)
                yield table.slice(0, parquet.PIECE_ROWS)
                batches = table.slice(parquet.PIECE_ROWS).to_batches()
                rows -= parquet.PIECE_ROWS
        yield pa.Table.from_batches(batches, reader.schema)

    def _place(self, first: int, row: int) -> str:
        with _open(self.file.path) as reader:
            before = sum(reader.get_batch(number).num_rows for number in range(self.start))
        return f"{self.file.path}, row {before + first + row + 1}"


def feather_spans(file: TableFile, size: int) -> list[FeatherSpan]:
    with _open(file.path) as reader:
        batches = reader.num_record_batches
    count = 1 if files.is_gzipped(file.path) else max(min(size // SPAN_BYTES, batches), 1)
    edges = pairwise(batches * number // count for number in range(count + 1))
    return [FeatherSpan(file, start, stop, size / count / SPAN_BYTES) for start, stop in edges]


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with arrow_files.open_whole(path, "Feather") as stream:
        yield pa.ipc.open_file(stream)
