"""Which foreign format a path seems to hold, for the message that it is not a table."""

import posixpath
import shlex

from highbeam.formats.foreign.text_folders import KITTI, OPENPCDET
from highbeam.formats.sample_folders import extension
from highbeam.formats.text_rows import TextRows
from highbeam.storage import files

BAG_FILES = (".mcap", ".db3", ".bag")

_FILES_TRIED, _BYTES_TRIED = 20, 1 << 16


def conversion_advice(path: str) -> str | None:
    """A sentence with the command that makes a table of `path`, if there is one."""
    by_folder: dict[str, list[str]] = {}
    for file in files.files_at(path):
        if extension(file.path.removesuffix(".zstd")) in BAG_FILES:
            return _advice("rosbag", path)
        if file.size and extension(file.path) in (".txt", ".json"):
            by_folder.setdefault(posixpath.dirname(file.path), []).append(file.path)
    for folder, paths in by_folder.items():
        if name := next(filter(None, map(_format_of, paths[:_FILES_TRIED])), None):
            nested = name in ("sustech", "openlabel")
            return _advice(name, path if nested or files.is_file(path) else folder)
    return None


def _advice(name: str, path: str) -> str:
    table = (posixpath.splitext(posixpath.basename(path.rstrip("/")))[0] or "boxes") + ".parquet"
    command = shlex.join(["highbeam", "convert", name, path, "--output", table])
    return f"It seems to be in the format {name}. Make a table of it with: {command}"


def _format_of(path: str) -> str | None:
    with files.open_file(path, decompress=True) as stream:
        text = stream.read(_BYTES_TRIED).decode("utf-8-sig", errors="replace")
    if extension(path) == ".json":
        if '"openlabel"' in text:
            return "openlabel"
        return "sustech" if '"psr"' in text else None
    rows = TextRows(text, path, delimited=True)
    for name, fields in (("openpcdet", OPENPCDET), ("kitti", KITTI)):
        if len(rows) and rows.widths[0] - len(fields) in (0, 1):
            return name
    return None
