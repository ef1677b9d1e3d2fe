"""Which files make a table, and the spans that they are read in."""

from collections.abc import Iterator, Sequence
from typing import Protocol
from urllib.parse import unquote

from highbeam.formats.distinct_files import distinct_files, refuse_twins
from highbeam.formats.sample_folders import extension
from highbeam.formats.tables.columns import Column
from highbeam.formats.tables.feather import FeatherSpan, feather_spans
from highbeam.formats.tables.parquet import ParquetSpan, parquet_spans
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.formats.tables.text import TextSpan, text_spans
from highbeam.schemas.errors import InputError
from highbeam.storage import files


class Span(Protocol):
    """The rows or bytes of one file that one worker reads. A `weight` of 1 is a whole task."""

    @property
    def file(self) -> TableFile: ...

    @property
    def weight(self) -> float: ...

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]: ...


FlatSpan = ParquetSpan | FeatherSpan | TextSpan

_FORMATS = {
    ".parquet": "Parquet",
    ".pq": "Parquet",
    ".feather": "Feather",
    ".arrow": "Feather",
    ".csv": "CSV",
    ".tsv": "CSV",
    ".jsonl": "JSON Lines",
    ".ndjson": "JSON Lines",
}


def is_table(path: str) -> bool:
    """Whether `path` is named as a table, or is a folder that holds such files."""
    if _format(path):
        return True
    return not files.is_file(path) and bool(_table_files(path))


def table_spans(path: str) -> list[FlatSpan]:
    """The spans of the table at `path`, in order. A folder's files follow each other by name."""
    found = [files.stat(path)] if files.is_file(path) else _table_files(path, complete=True)
    formats = {_format(file.path) for file in found}
    if not any(formats):
        from highbeam.formats.foreign.recognition import conversion_advice

        advice = conversion_advice(path) or (
            "Give a file that ends in .parquet, .feather, .csv, .tsv or .jsonl, with .gz after "
            "that if it is compressed, or a folder of such files."
        )
        raise InputError(f"{path} is not a table. {advice}")
    if len(formats) > 1:
        raise InputError(
            f"{path} holds both {' and '.join(sorted(formats))} files, which may be copies of "
            "each other. Give one file, or a folder of one format."
        )
    sizes = {file.path: file.size for file in found}
    paths = distinct_files(list(sizes), meaning=lambda real: tuple(_constants(real).items()))
    refuse_twins(paths)
    spans: list[FlatSpan] = []
    for each in paths:
        file = TableFile(each, _constants(each.removeprefix(path)))
        if formats == {"Parquet"}:
            spans += parquet_spans(file)
        elif formats == {"Feather"}:
            spans += feather_spans(file, sizes[each])
        else:
            spans += text_spans(file, sizes[each], delimited=formats == {"CSV"})
    return spans


def peek_header(spans: Sequence[Span], columns: Sequence[Column]) -> list[str]:
    """The column names at the start of a table, for a reader that then chooses what to read.

    A benchmark's own format has none to choose from.
    """
    headers = (span.header(columns) for span in spans if isinstance(span, FlatSpan))
    return next(filter(None, headers), [])


def _constants(path: str) -> dict[str, str | None]:
    """The columns that folders named `key=value` give a file, as Hive partitions a table."""
    return {
        unquote(key): None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
        for key, equals, value in (folder.partition("=") for folder in path.split("/")[:-1])
        if equals
    }


def _format(path: str) -> str:
    return _FORMATS.get(extension(path), "")


def _table_files(folder: str, *, complete: bool = False) -> list[files.File]:
    # Spark and its peers keep their own files, such as `_temporary/`, under an underscore.
    return [
        file
        for file in files.list_files(folder, complete=complete)
        if _format(file.path) and "/_" not in "/" + files.relative(file.path, folder)
    ]
