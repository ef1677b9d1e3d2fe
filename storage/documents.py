"""The JSON documents that highbeam stores."""

from typing import TypeVar

import msgspec

from highbeam.schemas.errors import InputError
from highbeam.storage import files

T = TypeVar("T")


def encode(document: object) -> bytes:
    """Strict, indented JSON: a NaN becomes null, and floats keep every digit."""
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def write(path: str, document: object) -> None:
    files.write(path, encode(document))


def read(path: str, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(files.read_text(path), type=shape)
    except (msgspec.DecodeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or highbeam did not write it: {error}.") from None


class _Versioned(msgspec.Struct):
    format_version: int


def read_versioned(path: str, shape: type[T], newest: int) -> T:
    """Reads a document that has a `format_version`, and refuses one from a later highbeam."""
    if (version := read(path, _Versioned).format_version) > newest:
        raise InputError(
            f"{path} has format version {version}, and this highbeam reads up to {newest}. "
            "Upgrade highbeam."
        )
    return read(path, shape)
