"""Scratch copies of pieces, grouped by sample, from which any sample is cheap to read."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from numpy.typing import NDArray

from highbeam.formats.tables.pieces import Piece
from highbeam.storage import files

LINE = "(line)"
_BATCH_ROWS = 1 << 14


def write_spill(path: str, piece: Piece) -> None:
    """Writes the samples in order of first appearance, with `row` and `LINE` within the piece."""
    rows = piece.rows.with_columns(row=pl.int_range(pl.len(), dtype=pl.Int64))
    if piece.lines is not None:
        rows = rows.with_columns(piece.lines.alias(LINE))
    first = rows.select(pl.col("row").first().over("sample")).to_series()
    if not first.is_sorted():
        rows = rows.sort(first, maintain_order=True)
    table = rows.rechunk().to_arrow(compat_level=pl.CompatLevel.oldest())
    with files.create(path) as stream, pa.ipc.new_file(stream, table.schema) as writer:
        writer.write_table(table, max_chunksize=_BATCH_ROWS)


def read_spill(path: str, positions: NDArray[np.int64]) -> pl.DataFrame:
    """The rows at ascending `positions`, of which there is at least one."""
    batches, within = np.divmod(positions, _BATCH_ROWS)
    wanted, starts = np.unique(batches, return_index=True)
    with _open(path) as reader:
        return pl.concat(
            _take(reader.get_batch(int(batch)), rows)
            for batch, rows in zip(wanted, np.split(within, starts[1:]), strict=True)
        )


def read_lines(path: str) -> pl.Series:
    """The line of each row, in the order of the piece."""
    with _open(path) as reader:
        return pl.DataFrame(reader.read_all().select(["row", LINE])).sort("row")[LINE]


def _take(batch: Any, rows: NDArray[np.int64]) -> pl.DataFrame:
    # PyArrow's own `take` would make each worker import pandas.
    return pl.DataFrame(batch.slice(rows[0], rows[-1] + 1 - rows[0])).gather(rows - rows[0])


@contextmanager
def _open(path: str) -> Iterator[Any]:
    with files.open_file(path) if files.is_remote(path) else pa.memory_map(path) as stream:
        yield pa.ipc.open_file(stream)
