"""Tables that were slow to read, kept in the user's cache folder for later runs.

An entry is one file that starts with the digest of its rest, and it is read whole. So runs may
share the folder, and whatever goes wrong with it costs only the time to read the table again.
"""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import platformdirs
import polars as pl
import xxhash

from highbeam.schemas.errors import HighbeamError
from highbeam.storage import files

LIMIT_BYTES = 2 << 30
"""Past this, the entries that were used longest ago are deleted."""

_DIGEST_BYTES = 16
_ENDING = ".highbeam-cache"


def cache_folder() -> str | None:
    """None where `HIGHBEAM_CACHE_DIR` turns the cache off."""
    folder = os.environ.get("HIGHBEAM_CACHE_DIR", platformdirs.user_cache_dir("highbeam"))
    return os.path.abspath(os.path.expanduser(folder)) if folder else None


@dataclass(frozen=True)
class Cache:
    """What one run sees of the cache in `folder`. `truth` is the digest of its truth's content.

    New entries wait in `scratch` until the run has shown that its truth did not change meanwhile.
    """

    folder: str
    scratch: str
    truth: str = ""

    def get(self, *key: object) -> pl.DataFrame | None:
        entry = Path(self.folder, self._name(key))
        try:
            content = entry.read_bytes()
        except OSError:
            return None
        digest, table = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
        if digest != xxhash.xxh3_128_digest(table):
            return None
        with suppress(OSError):
            entry.touch()
        return pl.read_parquet(table)

    def offer(self, table: pl.DataFrame, *key: object) -> None:
        content = files.parquet_bytes(table)
        path = files.join(self._waiting, self._name(key))
        files.write(path, xxhash.xxh3_128_digest(content) + content)

    def keep_offered(self) -> None:
        with suppress(OSError, HighbeamError):
            if offered := files.list_files(self._waiting):
                for file in offered:
                    name = files.relative(file.path, self._waiting)
                    files.write(files.join(self.folder, name), files.read_bytes(file.path))
                self._trim()

    def _trim(self) -> None:
        entries = [(each.stat(), each) for each in Path(self.folder).glob(f"*{_ENDING}")]
        size = 0
        for status, entry in sorted(entries, key=lambda each: -each[0].st_mtime):
            size += status.st_size
            if size > LIMIT_BYTES:
                entry.unlink(missing_ok=True)

    def _name(self, key: tuple[object, ...]) -> str:
        return xxhash.xxh3_128_hexdigest(repr((self.truth, pl.__version__, key)).encode()) + _ENDING

    @property
    def _waiting(self) -> str:
        return files.join(self.scratch, "for the cache")
