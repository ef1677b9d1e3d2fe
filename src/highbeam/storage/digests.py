"""The files of a result, each held to the size and digest that its manifest records."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import partial

import polars as pl
import xxhash

from highbeam.schemas.errors import InputError
from highbeam.schemas.run import Digest
from highbeam.storage import files

Query = Callable[[pl.LazyFrame], pl.LazyFrame]

_BLOCK_BYTES = 1 << 20


def digest_file(path: str) -> Digest:
    with files.open_file(path) as stream:
        return _digest(iter(partial(stream.read, _BLOCK_BYTES), b""))


@dataclass(frozen=True)
class VerifiedFolder:
    """Reads files by name. One without an entry in `digests` is taken as it is.

    What is parsed is the very bytes that were verified, and no file is mapped into memory.
    """

    path: str
    digests: Mapping[str, Digest]
    remedy: str

    def read(self, name: str) -> bytes:
        with files.open_file(files.join(self.path, name)) as stream:
            content = stream.read()
        if (recorded := self.digests.get(name)) and recorded != (found := _digest([content])):
            sizes = f"it has {found.bytes:,} bytes, and had {recorded.bytes:,}"
            raise self._damaged(
                name, "its digest differs" if found.bytes == recorded.bytes else sizes
            )
        return content

    def table(self, name: str, query: Query = pl.LazyFrame.lazy) -> pl.DataFrame:
        """A Parquet file, of which only what `query` needs is decoded."""
        rows = query(pl.scan_parquet(self.read(name)))
        try:
            return rows.collect()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            if name in self.digests:  # The file is whole, so the query is at fault.
                raise
            raise self._damaged(name, str(error).partition("\n")[0].rstrip(".")) from None

    def _damaged(self, name: str, sign: str) -> InputError:
        path = files.join(self.path, name)
        return InputError(
            f"{path} is damaged, or is not the file that was written: {sign}. {self.remedy}"
        )


def _digest(blocks: Iterable[bytes]) -> Digest:
    size, digest = 0, xxhash.xxh3_128()
    for block in blocks:
        size += len(block)
        digest.update(block)
    return Digest(size, f"xxh3:{digest.hexdigest()}")
