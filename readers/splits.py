"""A split given as a file, with a sample's id a line."""

from highbeam.schemas.errors import InputError
from highbeam.storage import files

MAX_SPLIT_BYTES = 1 << 28


def read_split(path: str) -> list[str]:
    """The ids in order, each once. Blank lines and surrounding space do not count."""
    if not files.is_file(path):
        raise InputError(f"--split {path}: no such file. Give a file with a sample's id a line.")
    lines = map(str.strip, files.read_text(path, MAX_SPLIT_BYTES).splitlines())
    return list(dict.fromkeys(filter(None, lines)))
