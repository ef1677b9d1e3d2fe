"""A folder's files, each once, however many links and copies lead to it."""

import os
import re
from collections.abc import Callable, Hashable, Sequence

from highbeam.schemas.errors import InputError
from highbeam.storage import files

_ENDING = re.compile(r"(?i)\.[^./]+(\.gz)?$")


def distinct_files(
    found: Sequence[files.File], meaning: Callable[[str], Hashable] = lambda _: None
) -> list[files.File]:
    """`found` in its order, without further links to a file. A name that is no link is preferred.

    Where a file's path says what it holds, one file may stand for several things. `meaning` gives
    what the path says, once the links among its folders are resolved.
    Twins, whose paths differ only in their endings, are refused.
    """
    first_of: dict[Hashable, files.File] = {}
    for file in sorted(found, key=lambda file: _links(file.path)):
        first_of.setdefault(_identity(file, meaning), file)
    kept = set(first_of.values())
    by_stem: dict[str, files.File] = {}
    for file in filter(kept.__contains__, found):
        if (twin := by_stem.setdefault(_ENDING.sub("", file.path), file)) != file:
            raise InputError(
                f"{twin.path} and {file.path} seem to be copies of each other, and both would be "
                "read. Keep one of them, or rename one."
            )
    return list(by_stem.values())


def _links(path: str) -> int:
    """How many links lie on the path."""
    parent = os.path.dirname(path)
    return 0 if files.is_remote(path) or parent == path else os.path.islink(path) + _links(parent)


def _identity(file: files.File, meaning: Callable[[str], Hashable]) -> Hashable:
    if files.is_remote(file.path):
        return file.path
    folder, name = os.path.split(file.path)
    status = os.stat(file.path)
    # Some network file systems number no files.
    stored = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(file.path)
    return stored, meaning(os.path.join(os.path.realpath(folder), name))
