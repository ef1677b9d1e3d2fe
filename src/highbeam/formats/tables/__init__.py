"""Flat tables with one row per object: Parquet, Feather, CSV or JSON Lines, as a file or folder."""

from highbeam.formats.tables.columns import EXTRAS, OTHERS, OWN, Column, optional
from highbeam.formats.tables.formats import is_table
from highbeam.formats.tables.index import FlatTable, index_table, read_small_table
from highbeam.formats.tables.parts import TablePart

__all__ = [
    "EXTRAS",
    "OTHERS",
    "OWN",
    "Column",
    "FlatTable",
    "TablePart",
    "index_table",
    "is_table",
    "optional",
    "read_small_table",
]
