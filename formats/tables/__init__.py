"""Flat tables with one row per object: Parquet, CSV, TSV and JSON Lines, as a file or a folder."""

from highbeam.formats.tables.columns import OTHERS, Column
from highbeam.formats.tables.formats import is_table
from highbeam.formats.tables.index import FlatTable, index_table, read_small_table
from highbeam.formats.tables.parts import TablePart

__all__ = [
    "OTHERS",
    "Column",
    "FlatTable",
    "TablePart",
    "index_table",
    "is_table",
    "read_small_table",
]
