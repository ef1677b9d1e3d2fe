"""A folder's files, each once, however many links and copies lead to it."""

import os
import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence

from highbeam.schemas.errors import InputError
from highbeam.storage import files

_ENDING = re.compile(r"\.[^./]+(\.gz)?$", re.IGNORECASE)


def distinct_files(
    paths: Sequence[str], meaning: Callable[[str], Hashable] = lambda _: None
) -> list[str]:
    """`paths` in their order, keeping for each file the one with the fewest links on it.

    Where a path says what its file holds, one file may stand for several things, since tools such
    as DVC link files of equal content. `meaning` gives what a path says, and is asked once the
    links among its folders are resolved.
    """
    by_file = defaultdict(list)
    for path in paths:
        by_file[_identity(path)].append(path)
    repeats = set()
    for names in by_file.values():
        if len(names) == 1:
            continue
        first_of: dict[Hashable, str] = {}
        for path in sorted(names, key=_links):
            folder, name = os.path.split(path)
            meant = meaning(os.path.join(os.path.realpath(folder), name))
            if first_of.setdefault(meant, path) != path:
                repeats.add(path)
    return [path for path in paths if path not in repeats]


def refuse_twins(paths: Iterable[str]) -> None:
    """Twins are paths that differ only in their endings, such as `p.csv` and `p.csv.gz`."""
    by_stem: dict[str, str] = {}
    for path in paths:
        if (twin := by_stem.setdefault(_ENDING.sub("", path), path)) != path:
            raise InputError(
                f"{twin} and {path} seem to be copies of each other. Keep one of them, or rename "
                "one if they differ."
            )


def _identity(path: str) -> Hashable:
    if files.is_remote(path):
        return path
    status = os.stat(path)
    # Some network file systems do not number their files.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(path)


def _links(path: str) -> int:
    """How many parts of the path are symbolic links."""
    parent = os.path.dirname(path)
    return 0 if parent == path else os.path.islink(path) + _links(parent)
