"""Object storage, through Beam's file systems."""

from collections.abc import Sequence
from typing import Any, BinaryIO, cast

Entry = tuple[str, int, float]


def _file_systems() -> Any:
    from apache_beam.io.filesystems import FileSystems

    return FileSystems


def exists(path: str) -> bool:
    return bool(_file_systems().exists(path))


def stat(path: str) -> Entry:
    if not exists(path):
        raise FileNotFoundError(path)
    found = _file_systems().get_filesystem(path).metadata(path)
    return path, found.size_in_bytes, found.last_updated_in_seconds


def list_below(folder: str) -> list[Entry]:
    found = _file_systems().get_filesystem(folder)._list(folder.rstrip("/") + "/")
    return [(each.path, each.size_in_bytes, each.last_updated_in_seconds) for each in found]


def open_file(path: str) -> BinaryIO:
    return cast(BinaryIO, _file_systems().open(path, compression_type="uncompressed"))


def create(path: str) -> BinaryIO:
    return cast(BinaryIO, _file_systems().create(path, compression_type="uncompressed"))


def move(source: str, target: str) -> None:
    _file_systems().rename([source], [target])


def delete(paths: Sequence[str]) -> None:
    if paths:
        _file_systems().delete(list(paths))
