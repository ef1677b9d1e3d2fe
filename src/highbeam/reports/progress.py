"""Progress: a bar in a notebook, and otherwise lines on standard error for a long run."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import NamedTuple

from highbeam.schemas.errors import HighbeamError
from highbeam.storage.progress import Progress


class _Stage(NamedTuple):
    """`share` is None while the amount of work is unknown."""

    text: str
    share: float | None


class _Lines:
    """Seldom enough to keep a log readable."""

    interval_s = 5.0

    def __init__(self) -> None:
        self._started = time.monotonic()

    def show(self, stage: _Stage) -> None:
        print(f"[{time.monotonic() - self._started:4.0f} s] {stage.text}", file=sys.stderr)

    def end(self, stage: _Stage) -> None:
        """Nothing is printed, since the result or the error comes next."""


class _Bar:
    """Plain HTML, which every notebook shows without an extension for widgets."""

    interval_s = 0.25

    def __init__(self) -> None:
        from IPython.display import display

        self._shown = display(self._forms(_Stage("starting", None)), raw=True, display_id=True)

    def show(self, stage: _Stage) -> None:
        self._shown.update(self._forms(stage), raw=True)

    end = show

    @staticmethod
    def _forms(stage: _Stage) -> dict[str, str]:
        value = "" if stage.share is None else f' value="{stage.share:.3f}"'
        return {"text/html": f"<progress{value}></progress> {stage.text}", "text/plain": stage.text}


@contextmanager
def show_progress(look: Callable[[], Progress | None]) -> Iterator[None]:
    """Shows what `look` tells, from time to time, until the block ends."""
    stop, view = threading.Event(), _Bar() if _in_notebook() else _Lines()

    def watch() -> None:
        shown = None
        while not stop.wait(view.interval_s):
            with suppress(HighbeamError, OSError):  # The files go when the run ends.
                if (progress := look()) and progress != shown and not stop.is_set():
                    view.show(_describe(shown := progress))

    threading.Thread(target=watch, daemon=True).start()
    last = _Stage("stopped", 0.0)
    try:
        yield
        last = _Stage("done", 1.0)
    finally:
        stop.set()
        view.end(last)


def _in_notebook() -> bool:
    ipython = sys.modules.get("IPython")
    return ipython is not None and hasattr(ipython.get_ipython(), "kernel")


def _describe(progress: Progress) -> _Stage:
    stage, done, tasks = progress
    return (
        _Stage(f"{stage}: {done} of {tasks} done", done / tasks) if tasks else _Stage(stage, None)
    )
