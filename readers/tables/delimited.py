"""Lines of cells between commas, semicolons or tabs."""

import csv
from collections.abc import Sequence

import polars as pl

from highbeam.readers.tables.columns import Column, Place, conform, locate
from highbeam.readers.tables.pieces import Piece, as_text
from highbeam.schemas.errors import InputError


def parse_delimited(
    header_line: str,
    lines: pl.Series,
    columns: Sequence[Column] | None,
    place: Place,
    source: str,
) -> Piece:
    """The header decides the separator. Beside semicolons, numbers may have a decimal comma."""
    separator = max(",;\t", key=header_line.count)
    try:
        header = next(csv.reader([header_line], delimiter=separator, skipinitialspace=True))
    except csv.Error:
        raise InputError(
            f"{source}: the header cannot be read. Write the column names on the first line, and "
            "end lines with LF or CRLF."
        ) from None
    columns = as_text(header) if columns is None else columns
    spelling = locate(columns, header, source)
    kept = lines.str.contains(rf"[^\s{separator}]").arg_true()
    if not spelling:  # Probably no header at all, which the missing columns will say best.
        kept = kept.clear()

    def place_of_row(row: int) -> str:
        return place(kept[row])

    cells = _split(lines.gather(kept), separator, len(header), place_of_row)
    cells = cells.select(
        _tidy(pl.nth(header.index(spelling[column.name])), column, separator).alias(column.name)
        for column in columns
        if column.name in spelling
    )
    return Piece(conform(cells, columns, place_of_row), header, kept)


def _tidy(cell: pl.Expr, column: Column, separator: str) -> pl.Expr:
    if column.dtype == pl.String:
        return cell.str.strip_chars().replace("", None)
    if separator == ";":
        return (
            pl.when(cell.str.contains(r"^[^.,]*,[\deE+\- ]+$"))
            .then(cell.str.replace(",", ".", literal=True))
            .otherwise(cell)
        )
    return cell


def _split(lines: pl.Series, separator: str, width: int, place: Place) -> pl.DataFrame:
    """`width` columns of text. Polars would pad a short line, so the cells are counted first."""
    schema = dict.fromkeys(map(str, range(width)), pl.String)
    if lines.is_empty():
        return pl.DataFrame(schema=schema)
    bare = lines
    if lines.str.contains('"', literal=True).any():
        lines, bare = _check_quotes(lines, separator, place)
    widths = bare.str.count_matches(separator, literal=True) + 1
    if (ragged := (widths != width).arg_true()).len():
        raise InputError(
            f"{place(ragged[0])} has {widths[ragged[0]]} cells, and the header has {width}: "
            f"{lines[ragged[0]][:80]!r}. Give every column a cell, and quote text that holds "
            f"{separator!r}."
        )
    text = lines.str.join("\n").cast(pl.Binary).item()
    return pl.read_csv(text, has_header=False, separator=separator, schema=schema)


def _check_quotes(lines: pl.Series, separator: str, place: Place) -> tuple[pl.Series, pl.Series]:
    """The lines without space around their quoted cells, and without those cells."""
    quoted = '"(?:[^"]|"")*"'
    cell = f'(?: *{quoted} *|[^"{separator}]*)'
    if (wrong := (~lines.str.contains(f"^{cell}(?:{separator}{cell})*$")).arg_true()).len():
        raise InputError(
            f"{place(wrong[0])} has a stray or unclosed quote: {lines[wrong[0]][:80]!r}. Quote "
            "whole cells, double the quotes inside them, and keep each row on one line."
        )
    if lines.str.contains(' "|" ').any():
        lines = lines.str.replace_all(f" *({quoted}) *", "$1")
    return lines, lines.str.replace_all(quoted, "")
