"""Files in object storage, reached with the storage flags of the run that asks."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import wraps
from itertools import islice
from tempfile import SpooledTemporaryFile
from typing import Any, BinaryIO, ParamSpec, TypeVar, cast

from highbeam.schemas.errors import InputError
from highbeam.storage.stores import BeamStore, File, Store, require_extra, split

P = ParamSpec("P")
T = TypeVar("T")

Flags = tuple[str, ...]
"""Beam's storage flags, such as `--s3_endpoint_url=URL`."""

_READ_AHEAD_BYTES = 1 << 20
_SPOOL_BYTES = 64 << 20

_flags = ContextVar[Flags]("storage flags")
_latest: Flags = ()
"""The flags that any thread set last. They serve a thread that has set none of its own."""
_stores: dict[tuple[str, str, Flags], Store] = {}


class ReplacedError(InputError):
    """An object was replaced after it was opened, and its old content can no longer be read."""


def configure(flags: Sequence[str]) -> None:
    """Sets the flags of this thread, until it sets others."""
    global _latest
    _latest = tuple(flags)
    _flags.set(_latest)


def flags() -> Flags:
    return _flags.get(_latest)


@contextmanager
def using(flags: Flags) -> Iterator[None]:
    token = _flags.set(flags)
    try:
        yield
    finally:
        _flags.reset(token)


def configured(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, taking this thread's flags along to whichever thread or worker calls it.

    Pipeline options do not reach every kind of worker, and those that they reach log them.
    """
    taken = flags()

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        with using(taken):
            return function(*arguments, **keywords)

    return call


def exists(path: str) -> bool:
    try:
        stat(path)
    except FileNotFoundError:
        return False
    return True


def stat(path: str) -> File:
    with _explaining_errors(path):
        store = _store(path)
        if not split(path)[1]:
            raise FileNotFoundError(path)
        try:
            return store.stat(path)
        except Exception as error:
            if _http_status(error) == 403 and _listed_without(store, path):
                raise FileNotFoundError(path) from None
            raise


def _listed_without(store: Store, path: str) -> bool:
    """Whether a listing shows that there is no such object.

    A policy on `folder/*` forbids asking for `folder` itself, and may for an object that is absent.
    """
    for prefix in (path, f"{path}/"):
        with suppress(Exception):
            return all(first.path != path for first in islice(store.list(prefix), 1))
    return False


def list_below(folder: str) -> list[File]:
    """The files at any depth, without the markers that consoles create for folders."""
    prefix = folder.rstrip("/") + "/"
    with _explaining_errors(prefix):
        return [file for file in _store(prefix).list(prefix) if not file.path.endswith("/")]


def open_file(file: File) -> BinaryIO:
    return io.BufferedReader(_Download(_store(file.path), file), _READ_AHEAD_BYTES)


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Uploads once the content is whole, so that a writer that fails leaves nothing."""
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        yield (content := cast(BinaryIO, spool))
        content.seek(0)
        with _explaining_errors(path):
            _store(path).upload(content, path)


def move(source: str, target: str) -> None:
    try:
        with _explaining_errors(source):
            _store(source).copy(source, target)
    except Exception:
        stat(source)  # Some servers call a missing source a bad request.
        raise
    delete(source)


def delete(path: str) -> None:
    """Deletes a file if it is there."""
    with suppress(FileNotFoundError), _explaining_errors(path):
        _store(path).delete(path)


class _Download(io.RawIOBase):
    """One version of an object, read by ranges."""

    def __init__(self, store: Store, file: File) -> None:
        self._store, self._file, self._position = store, file, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._file.size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        content = self._read(len(buffer))
        buffer[: len(content)] = content
        return len(content)

    def readall(self) -> bytes:
        return self._read(self._file.size)

    def _read(self, size: int) -> bytes:
        if (stop := min(self._position + size, self._file.size)) <= self._position:
            return b""
        with _explaining_errors(self._file.path):
            content = self._store.read(self._file, self._position, stop)
        self._position += len(content)
        return content


def _store(path: str) -> Store:
    key = path.partition("://")[0], split(path)[0], flags()
    if key not in _stores:
        _stores[key] = _connect(path, *key)
    return _stores[key]


def _connect(path: str, scheme: str, bucket: str, flags: Flags) -> Store:
    if ":" in bucket.rpartition("@")[0]:
        raise InputError(f"A {scheme}:// path holds credentials. Put them in the environment.")
    from apache_beam.options.pipeline_options import PipelineOptions

    options = PipelineOptions(list(flags))
    if scheme == "s3":
        require_extra("aws", "boto3", path)
        from highbeam.storage.s3 import S3Store

        return S3Store(path, options)
    if scheme == "gs":
        require_extra("gcp", "google.cloud.storage", path)
        from highbeam.storage.gcs import GcsStore

        return GcsStore(path, options)
    return BeamStore(path, options)


@contextmanager
def _explaining_errors(path: str) -> Iterator[None]:
    """Turns a client's exception about `path` into ours, by its HTTP status."""
    try:
        yield
    except Exception as error:
        if (status := _http_status(error)) == 404:
            raise FileNotFoundError(path) from None
        if status in (401, 403):
            raise InputError(f"{path}: the credentials do not permit this access.") from None
        if status in (412, 416):
            raise ReplacedError(f"{path} changed while it was being read. Run again.") from None
        raise


def _http_status(error: Exception) -> object:
    """Google keeps it in `code`, and boto3 in `response`."""
    if isinstance(response := getattr(error, "response", None), dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return getattr(error, "code", None)
