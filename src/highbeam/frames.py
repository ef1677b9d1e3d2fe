"""Data frames in place of the files of flat tables."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any, Protocol, runtime_checkable

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from highbeam.runners.runner import Runner
from highbeam.schemas.errors import InputError
from highbeam.storage import files


@runtime_checkable
class ArrowStream(Protocol):
    """What the tables of Polars, pandas, PyArrow and DuckDB have in common."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


Frame = ArrowStream | pl.LazyFrame
PathLike = str | os.PathLike[str]


@dataclass(frozen=True)
class FrameFiles:
    """Writes frames to `folder`, from where they are read like any other Parquet table."""

    folder: str
    runner: Runner

    def path(self, name: str, given: PathLike | Frame) -> str:
        """The absolute path of the argument `name`."""
        if isinstance(given, str | os.PathLike):
            return files.absolute(given)
        if not isinstance(given, Frame):
            raise InputError(
                f"{name} is a {type(given).__name__}. Give a path, or a Polars, pandas or Arrow "
                "table."
            )
        if not self.runner.local:
            raise InputError(
                f"{name} is a table in this process, which a cluster's workers cannot read. Write "
                "it as Parquet where they can, and give that path."
            )
        path = files.join(self.folder, f"{name}.parquet")
        try:
            table = pa.table(given.collect() if isinstance(given, pl.LazyFrame) else given)
            with files.create(path) as stream:
                pq.write_table(table, stream, row_group_size=1 << 17, use_dictionary=False)
        except (pa.ArrowException, ValueError) as error:
            raise InputError(f"{name} is not a table with one type per column: {error}") from None
        return path


@contextmanager
def frame_files(runner: Runner) -> Iterator[FrameFiles]:
    with TemporaryDirectory(prefix="highbeam-") as folder:
        yield FrameFiles(folder, runner)
