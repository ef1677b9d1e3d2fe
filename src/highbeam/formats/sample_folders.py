"""Folders that hold one file per sample."""

import posixpath
import unicodedata
from collections.abc import Collection

from highbeam.schemas.errors import InputError
from highbeam.storage import files


def extension(path: str) -> str:
    """In lower case, and without any `.gz`."""
    return posixpath.splitext(_without_gz(path))[1].lower()


def _without_gz(path: str) -> str:
    return path[: -len(".gz")] if path.lower().endswith(".gz") else path


def files_by_sample(path: str, extensions: Collection[str], *, nested: bool) -> dict[str, str]:
    """The files with one of `extensions`, gzipped or not, by their relative name without it.

    With `nested`, files in folders below count too. A `path` that is a file is the only sample.
    """
    folder = posixpath.dirname(path) if files.is_file(path) else path
    found: dict[str, str] = {}
    for file in files.files_at(path):
        name = unicodedata.normalize("NFC", files.relative(file.path, folder))
        if (nested or "/" not in name) and extension(name) in extensions:
            sample = posixpath.splitext(_without_gz(name))[0]
            if found.setdefault(sample, file.path) != file.path:
                raise InputError(
                    f"{found[sample]} and {file.path} are both sample {sample}. Keep one of them."
                )
    return dict(sorted(found.items()))
