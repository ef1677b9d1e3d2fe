"""Taking turns in a local folder. A bucket has no locks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import filelock

from highbeam.schemas.errors import InputError
from highbeam.storage import files


@contextmanager
def locked(folder: str, name: str, if_taken: Callable[[], None]) -> Iterator[None]:
    """Holds the lock file `name`. If another process has it, calls `if_taken` and then waits."""
    if files.is_remote(folder):
        yield
        return
    lock = filelock.FileLock(files.join(folder, name))
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        if_taken()
        lock.acquire()
    except (FileExistsError, NotADirectoryError, PermissionError) as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from None
    try:
        yield
    finally:
        lock.release()
