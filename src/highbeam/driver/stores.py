"""Where the stages keep their tables, by name."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Protocol

import polars as pl

from highbeam.storage import files
from highbeam.storage.staging import Staging

WORKING = "working/"
"""The start of the name of a table that is not published."""


class TableStore(Protocol):
    def write(self, name: str, table: pl.DataFrame) -> None: ...

    def scan(self, names: Iterable[str]) -> pl.LazyFrame:
        """The rows of tables with the same columns, in order."""


@dataclass(frozen=True)
class InFiles:
    """Parquet files in a run's staging, which every worker sees."""

    staging: Staging

    def write(self, name: str, table: pl.DataFrame) -> None:
        files.write(self._path(name), table)

    def scan(self, names: Iterable[str]) -> pl.LazyFrame:
        return files.scan_parquet([*map(self._path, names)])

    def _path(self, name: str) -> str:
        return self.staging.private(name) if name.startswith(WORKING) else self.staging.staged(name)


@dataclass(frozen=True)
class InMemory:
    """For stages that all run in this process."""

    tables: dict[str, pl.DataFrame] = field(default_factory=dict)

    def write(self, name: str, table: pl.DataFrame) -> None:
        self.tables[name] = table

    def scan(self, names: Iterable[str]) -> pl.LazyFrame:
        return pl.concat(self.tables[name].lazy() for name in names)
