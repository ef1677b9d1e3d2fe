"""Flat tables with one row per object: Parquet, CSV, TSV and JSON Lines, as a file or a folder."""

from highbeam.formats.tables.columns import OTHERS, Column
from highbeam.formats.tables.formats import is_table
from highbeam.formats.tables.parts import TablePart
from highbeam.formats.tables.survey import FlatTable, read_small_table, survey_table

__all__ = [
    "OTHERS",
    "Column",
    "FlatTable",
    "TablePart",
    "is_table",
    "read_small_table",
    "survey_table",
]
