"""The JSON documents that highbeam stores."""

from collections.abc import Callable, Mapping
from typing import Any, TypeVar

import msgspec

from highbeam.schemas.errors import InputError
from highbeam.storage import files

T = TypeVar("T")

Migration = Callable[[dict[str, Any]], dict[str, Any]]
"""Turns a document of one format version into one of the next."""

_DAMAGED = "is damaged, or highbeam did not write it"


def encode(document: object) -> bytes:
    """Strict, indented JSON: a NaN becomes null, and floats keep every digit."""
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def write(path: str, document: object) -> None:
    files.write(path, encode(document), durable=True)


def read(path: str, shape: type[T]) -> T:
    return decode(files.read_text(path), shape, path)


def is_manifest(path: str) -> bool:
    """Whether highbeam wrote the file. A user's own of the same name may be large."""
    return files.is_file(path) and b'"highbeam_version"' in files.read_range(path, 0, 256)


class _Versioned(msgspec.Struct):
    format_version: int


def read_versioned(
    path: str, shape: type[T], newest: int, migrations: Mapping[int, Migration] | None = None
) -> T:
    """Reads a document that has a `format_version`, and refuses one from a later highbeam.

    `migrations` are keyed by the version that they start from. The result keeps the stored
    `format_version`, which also describes the files beside the document.
    """
    text = files.read_text(path)
    if (version := decode(text, _Versioned, path).format_version) > newest:
        raise InputError(
            f"{path} has format version {version}, and this highbeam reads up to {newest}. "
            "Upgrade highbeam."
        )
    for start, migrate in sorted((migrations or {}).items()):
        if start >= version:
            text = encode(migrate(decode(text, dict[str, Any], path))).decode()
    return decode(text, shape, path)


def decode(text: str | bytes, shape: type[T], path: str, problem: str = _DAMAGED) -> T:
    """`problem` is what to say of the file `path` if its text does not have that shape."""
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} {problem}: {error}.") from None
