"""Which files make a table, and the spans that they are read in."""

from highbeam.readers.tables.delimited import parse_delimited
from highbeam.readers.tables.json_lines import parse_json_lines
from highbeam.readers.tables.parquet import parquet_spans
from highbeam.readers.tables.pieces import Span
from highbeam.readers.tables.text import text_spans
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_FORMATS = {
    "parquet": "Parquet",
    "pq": "Parquet",
    "csv": "CSV",
    "tsv": "CSV",
    "jsonl": "JSON Lines",
    "ndjson": "JSON Lines",
}


def is_table(path: str) -> bool:
    """Whether `path` is named as a table, or is a folder that holds such files."""
    if _format(path):
        return True
    return not files.is_file(path) and bool(_table_files(path))


def table_spans(path: str) -> list[Span]:
    """The spans of the table at `path`, in order. A folder's files follow each other by name."""
    found = _table_files(path) if not files.is_file(path) else [files.stat(path)]
    formats = {_format(file.path) for file in found}
    if not any(formats):
        files.files_at(path)  # Says so if there is nothing at all.
        raise InputError(
            f"{path} is not a table. Give a file that ends in .parquet, .csv, .tsv or .jsonl, "
            "with .gz after that if it is compressed, or a folder of such files."
        )
    if len(formats) > 1:
        raise InputError(
            f"{path} holds both {' and '.join(sorted(formats))} files, which may be copies of "
            "each other. Give one file, or a folder of one format."
        )
    if formats == {"Parquet"}:
        return [span for file in found for span in parquet_spans(file.path, path)]
    headed = formats == {"CSV"}
    parse = parse_delimited if headed else parse_json_lines
    return [span for file in found for span in text_spans(file, parse, headed=headed)]


def _format(path: str) -> str:
    return _FORMATS.get(path.lower().removesuffix(".gz").rpartition(".")[2], "")


def _table_files(folder: str) -> list[files.File]:
    # Spark and its peers keep their own files, such as `_temporary/`, under an underscore.
    return [
        file
        for file in files.list_files(folder)
        if _format(file.path) and "/_" not in "/" + files.relative(file.path, folder)
    ]
