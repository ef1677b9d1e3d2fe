"""Files in object storage."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import wraps
from tempfile import SpooledTemporaryFile
from typing import BinaryIO, ParamSpec, TypeVar, cast

from highbeam.schemas.errors import InputError
from highbeam.storage import stores

P = ParamSpec("P")
T = TypeVar("T")

_REQUESTS_AT_ONCE = 8
_SPOOL_BYTES = 64 << 20

_flags: tuple[str, ...] = ()
_stores: dict[tuple[str, str], stores.Store] = {}


def configure(flags: Sequence[str]) -> None:
    """Sets Beam's storage flags, such as `--s3_endpoint_url`, for this process."""
    global _flags
    if tuple(flags) != _flags:
        _flags = tuple(flags)
        _stores.clear()


def configured(function: Callable[P, T]) -> Callable[P, T]:
    """`function`, taking this process's storage flags along to whichever worker calls it.

    Pipeline options do not reach every kind of worker, and those that they reach log them.
    """
    flags = _flags

    @wraps(function)
    def call(*arguments: P.args, **keywords: P.kwargs) -> T:
        configure(flags)
        return function(*arguments, **keywords)

    return call


def exists(path: str) -> bool:
    with _store(path) as store:
        return bool(stores.split(path)[1]) and store.exists(path)


def stat(path: str) -> stores.Entry:
    if not exists(path):
        raise FileNotFoundError(path)
    with _store(path) as store:
        return store.stat(path)


def list_below(folder: str) -> list[stores.Entry]:
    """The files at any depth, without the markers that consoles create for folders."""
    with _store(prefix := folder.rstrip("/") + "/") as store:
        return [entry for entry in store.list(prefix) if not entry[0].endswith("/")]


def open_file(path: str) -> BinaryIO:
    with _store(path) as store:
        if not stores.split(path)[1]:
            raise IsADirectoryError(path)
        return cast(BinaryIO, store.open(path))


@contextmanager
def create(path: str) -> Iterator[BinaryIO]:
    """Uploads once the content is whole: Beam's own streams also commit when their writer fails."""
    with SpooledTemporaryFile(_SPOOL_BYTES) as spool:
        yield (content := cast(BinaryIO, spool))
        content.seek(0)
        with _store(path) as store:
            store.upload(content, path)


def move(source: str, target: str) -> None:
    with _store(source) as store:
        store.copy(source, target)
        store.delete(source)


def delete(paths: Sequence[str]) -> None:
    """Deletes those that are there."""
    for_each(_delete, paths)


def for_each(request: Callable[[T], None], items: Iterable[T]) -> None:
    """Makes several requests at a time, since each mostly waits."""
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        list(pool.map(request, items))


def _delete(path: str) -> None:
    with _store(path) as store:
        store.delete(path)


@contextmanager
def _store(path: str) -> Iterator[stores.Store]:
    bucket = path.partition("://")[0], stores.split(path)[0]
    if bucket not in _stores:
        _stores[bucket] = stores.connect(path, _flags)
    try:
        yield _stores[bucket]
    except Exception as error:
        if (status := _http_status(error)) == 404:
            raise FileNotFoundError(path) from None
        if status in (401, 403):
            raise InputError(f"{path}: the credentials do not permit this access.") from None
        raise


def _http_status(error: Exception) -> object:
    """Beam and Google keep it in `code`, and boto3 in `response`."""
    if isinstance(response := getattr(error, "response", None), dict):
        return response.get("ResponseMetadata", {}).get("HTTPStatusCode")
    return getattr(error, "code", None)
