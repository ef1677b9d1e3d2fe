"""Progress on standard error, for runs that take long enough to want it."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from highbeam.schemas.errors import HighbeamError

_SECONDS_BETWEEN_LINES = 5.0


@contextmanager
def show_progress(shards_done: Callable[[], tuple[int, int] | None]) -> Iterator[None]:
    """Prints a line every few seconds while something changes, so that logs stay readable too."""
    stop, started = threading.Event(), time.monotonic()

    def watch() -> None:
        shown = None
        while not stop.wait(_SECONDS_BETWEEN_LINES):
            with suppress(HighbeamError, OSError):  # The files go when the run ends.
                if (stage := _describe(shards_done())) != shown:
                    print(f"[{time.monotonic() - started:4.0f} s] {stage}", file=sys.stderr)
                    shown = stage

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        stop.set()


def _describe(shards: tuple[int, int] | None) -> str:
    if shards is None:
        return "surveying the inputs"
    done, total = shards
    return f"{done} of {total} shards done" if done < total else "combining and checking"
