"""What Parquet and Feather share: typed columns that may be nested, and the signs of damage."""

import errno
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, BinaryIO

import polars as pl
import pyarrow as pa
from polars.exceptions import PanicException, PolarsError

from highbeam.formats.tables.columns import Column, locate, nested_paths, with_others
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_DAMAGE = (pa.ArrowException, PolarsError, PanicException, OSError, UnicodeDecodeError)


def header(schema: Any, columns: Sequence[Column]) -> list[str]:
    """The file's columns, and those nested paths of `columns` that lead to a value."""
    names: list[str] = schema.names
    for path in nested_paths(columns, names):
        root = schema.empty_table().select([names.index(path.partition(".")[0])])
        if _reach(pl.DataFrame(root), path) is not None:
            names.append(path)
    return names


def stored_names(schema: Any, columns: Sequence[Column], path: str) -> list[str]:
    """The file's columns that must be read: at least one, which tells the number of rows."""
    names, stored = header(schema, columns), schema.names
    spelt = locate(with_others(columns, names, path), names, path).values()
    roots = (name if name in stored else name.partition(".")[0] for name in spelt)
    return list(dict.fromkeys(roots)) or stored[:1]


def cells(block: pl.DataFrame, name: str, _: Column) -> pl.Series:
    found = block[name] if name in block else _reach(block, name)
    assert found is not None, "the header has only paths that lead to a value"
    return found


def _reach(block: pl.DataFrame, path: str) -> pl.Series | None:
    """Each step of the path is the field of a struct, or a place in a list."""
    root, *steps = path.split(".")
    values = block[root]
    for step in steps:
        if values.dtype == pl.Struct and step in values.struct.fields:
            values = values.struct.field(step)
        elif values.dtype in (pl.List, pl.Array) and step.isdecimal():
            lists = values.arr.to_list() if values.dtype == pl.Array else values
            values = lists.list.get(int(step), null_on_oob=True)
        else:
            return None
    return values


@contextmanager
def open_whole(path: str, kind: str) -> Iterator[BinaryIO]:
    """Opens a file, and turns whatever a reader says of its damage into one message."""
    with files.open_file(path, decompress=True) as stream:
        try:
            yield stream
        except _DAMAGE as error:
            # A damaged offset is an invalid argument. Any other number is the storage's fault.
            if getattr(error, "errno", None) not in (None, errno.EINVAL):
                raise
            reason = str(error).partition("\n")[0].rstrip(".")
            raise InputError(
                f"{path} is not a whole {kind} file: {reason}. Write it again."
            ) from None
