"""Files by path: local, or in a bucket.

Local paths never touch Beam, which is slow to import and reads brackets in a name as a pattern.
"""

import errno
import gzip
import io
import os
import shutil
import uuid
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import polars as pl

from highbeam.schemas.errors import InputError, RunError
from highbeam.storage import buckets
from highbeam.storage.stores import File as File
from highbeam.storage.threads import for_each

MAX_WHOLE_FILE_BYTES = 1 << 30
"""The most that is read into memory at once, after decompression."""

_FRESH_STARTS = 20
"""A read starts again at most this often when another writer replaces the object during it.

That is ample: with eight writers on one object, a read needs about three starts.
"""


def is_remote(path: str) -> bool:
    return "://" in path


def absolute(path: str | os.PathLike[str]) -> str:
    text = os.fspath(path)
    return text.rstrip("/") if is_remote(text) else os.path.abspath(os.path.expanduser(text))


def join(folder: str, *names: str) -> str:
    return "/".join([folder.rstrip("/"), *names])


def relative(path: str, folder: str) -> str:
    return path.removeprefix(folder.rstrip("/") + "/")


def is_file(path: str) -> bool:
    return buckets.exists(path) if is_remote(path) else os.path.isfile(path)


def stat(path: str) -> File:
    with _reading(path):
        if is_remote(path):
            return buckets.stat(path)
        status = os.stat(path)
        return File(path, status.st_size, status.st_mtime)


def list_files(folder: str, *, complete: bool = False, without: str = "") -> list[File]:
    """Every file at any depth, sorted, without hidden ones. A missing folder has none.

    A folder that may not be read has none either, or is an error if the list must be `complete`.
    Folders named `without` are passed over.
    """
    if is_remote(folder):

        def shown(file: File) -> bool:
            name = "/" + relative(file.path, folder)
            return "/." not in name and not (without and f"/{without}/" in name)

        return sorted(filter(shown, buckets.list_below(folder)))
    return for_each(stat, sorted(_walk(folder, complete, without)))


def files_at(path: str) -> list[File]:
    """The file at `path`, or the files of the folder there."""
    found = [stat(path)] if is_file(path) else list_files(path)
    if not found and (is_remote(path) or not os.path.isdir(path)):
        raise InputError(f"{path}: no such file or folder.")
    return found


@contextmanager
def open_file(path: str, *, decompress: bool = False) -> Iterator[BinaryIO]:
    """A seekable stream. With `decompress`, a file that `is_gzipped` is read through gzip."""
    stored = stat(path) if is_remote(path) else None
    with _reading(path), buckets.open_file(stored) if stored else open(path, "rb") as stream:
        if decompress and is_gzipped(path, stored):
            with gzip.GzipFile(fileobj=stream) as unzipped:
                yield unzipped  # type: ignore[misc]
        else:
            yield stream


def is_gzipped(path: str, stored: File | None = None) -> bool:
    """Whether its name ends in `.gz`, or a bucket holds it with `Content-Encoding: gzip`.

    Such a file can be read only from its start. Passing its `stat` saves a request.
    """
    return path.lower().endswith(".gz") or (is_remote(path) and (stored or stat(path)).gzip_encoded)


def read_bytes(path: str, limit: int = MAX_WHOLE_FILE_BYTES) -> bytes:
    """A whole file, decompressed. One of more than `limit` bytes is refused.

    Of a file that others replace meanwhile, this gives one version, in a bucket as on a disk.
    """
    for _ in range(_FRESH_STARTS):
        with suppress(buckets.ReplacedError):
            return _read_whole(path, limit)
    return _read_whole(path, limit)


def read_text(path: str, limit: int = MAX_WHOLE_FILE_BYTES) -> str:
    with _reading(path):
        return read_bytes(path, limit).decode("utf-8-sig")


def read_range(path: str, start: int, stop: int) -> bytes:
    with open_file(path) as stream:
        stream.seek(start)
        return stream.read(stop - start)


@contextmanager
def create(path: str, *, durable: bool = False) -> Iterator[BinaryIO]:
    """A new file that appears whole or not at all, even when two attempts write it at once.

    For a `durable` one, that holds after a power cut too.
    """
    if is_remote(path):
        with buckets.create(path) as stream:
            yield stream
        return
    target = Path(path)
    attempt = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with _writing(path):
            target.parent.mkdir(parents=True, exist_ok=True)
            with attempt.open("wb") as stream:
                yield stream
            if durable:
                _flush(str(attempt))
            attempt.replace(target)
            if durable:
                _flush(str(target.parent))
    finally:
        with suppress(OSError):
            attempt.unlink()


def write(path: str, content: bytes | pl.DataFrame, *, durable: bool = False) -> None:
    """Writes bytes as they are, and a table as Parquet."""
    stored = parquet_bytes(content) if isinstance(content, pl.DataFrame) else content
    with create(path, durable=durable) as stream:
        stream.write(stored)


def parquet_bytes(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer, compression="lz4", statistics=False)
    return buffer.getvalue()


def flush(paths: Iterable[str]) -> None:
    """Waits until local files, or the lists of names in local folders, are on the disk."""
    for_each(_flush, [path for path in paths if not is_remote(path)])


def scan_parquet(paths: Sequence[str]) -> pl.LazyFrame:
    """The rows of a run's own working files, in order.

    Never for a user's file: Polars maps it into memory, and dies if the file is then cut short.
    """
    if is_remote(paths[0]):
        return pl.scan_parquet([read_bytes(path) for path in paths])
    return pl.scan_parquet(list(paths), glob=False, hive_partitioning=False)


def move(source: str, target: str) -> None:
    """Not atomic in a bucket: there the file is in both places for a moment."""
    if is_remote(source):
        buckets.move(source, target)
    else:
        Path(target).parent.mkdir(parents=True, exist_ok=True)
        os.replace(source, target)


def delete(path: str) -> None:
    """Deletes a file if it is there."""
    if is_remote(path):
        buckets.delete(path)
    else:
        Path(path).unlink(missing_ok=True)


def delete_folder(folder: str) -> None:
    if is_remote(folder):
        for_each(buckets.delete, [file.path for file in buckets.list_below(folder)])
    else:
        shutil.rmtree(folder, ignore_errors=True)


def delete_if_empty(folder: str) -> None:
    if not is_remote(folder):
        with suppress(OSError):
            os.rmdir(folder)


def _read_whole(path: str, limit: int) -> bytes:
    blocks, size = [], 0
    with open_file(path, decompress=True) as stream:
        while block := stream.read(min(limit + 1, 1 << 22)):
            blocks.append(block)
            size += len(block)
            if size > limit:
                raise InputError(f"{path} is larger than the limit of {limit:,} bytes.")
    return b"".join(blocks)


def _walk(folder: str, complete: bool, without: str, above: tuple[str, ...] = ()) -> Iterator[str]:
    """Follows links, but not one that leads back to a folder that it is in."""
    if (real := os.path.realpath(folder)) in above:
        return
    try:
        for entry in [entry for entry in os.scandir(folder) if not entry.name.startswith(".")]:
            path = join(folder, entry.name)
            if not entry.is_dir():
                yield path
            elif entry.name != without:
                yield from _walk(path, complete, without, (*above, real))
    except (FileNotFoundError, NotADirectoryError):
        return
    except PermissionError:
        if complete and not folder.endswith("/lost+found"):
            raise InputError(f"{folder}: no permission to read it.") from None


def _flush(path: str) -> None:
    with _writing(path), suppress(FileNotFoundError):  # Another attempt has moved it on.
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        except OSError as error:
            if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # Some mounts cannot flush.
                raise
        finally:
            os.close(descriptor)


@contextmanager
def _writing(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
            raise
        raise RunError(
            f"Cannot write {path}: {error.strerror}. Free some space, or choose another --output."
        ) from None


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError):
        raise InputError(f"{path}: no such file.") from None
    except IsADirectoryError:
        raise InputError(f"{path} is a folder, where a file is expected.") from None
    except PermissionError:
        raise InputError(f"{path}: no permission to read it.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path} is not a whole gzip file: {error}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
