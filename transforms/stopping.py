"""Stopping a graph that runs on threads of this process.

Beam's local engine cannot be cancelled, and when one thread fails the others carry on. So every
step passes a gate, which the launcher closes when it leaves. On a cluster no launcher shares the
workers' process, and the gate is always open.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from uuid import uuid4
from weakref import WeakKeyDictionary

_PATIENCE_S = 1.0

_changed = threading.Condition()
_gates: "WeakKeyDictionary[Any, Gate]" = WeakKeyDictionary()
_closed: set["Gate"] = set()
_inside: list[tuple["Gate", bool]] = []


class StoppedError(Exception):
    """Ends a thread of a graph that nobody waits for any more."""


@dataclass(frozen=True)
class Gate:
    """Only a name, since Beam pickles the steps that hold it."""

    name: str

    @classmethod
    def of(cls, pipeline: Any) -> "Gate":
        with _changed:
            return _gates.setdefault(pipeline, cls(uuid4().hex))

    @contextmanager
    def passing(self, *, must_finish: bool = False) -> Iterator[None]:
        """Surrounds a step. `close` waits a second for it, or with `must_finish` to its end."""
        with _changed:
            if self in _closed:
                raise StoppedError
            _inside.append((self, must_finish))
        try:
            yield
        finally:
            with _changed:
                _inside.remove((self, must_finish))
                _changed.notify_all()

    def close(self) -> None:
        with _changed:
            _closed.add(self)
            _changed.wait_for(lambda: (self, True) not in _inside)
            _changed.wait_for(lambda: (self, False) not in _inside, _PATIENCE_S)


@contextmanager
def stoppable(pipeline: Any) -> Iterator[None]:
    """After an exception in the block, no further step of `pipeline` starts."""
    try:
        yield
    except BaseException:
        Gate.of(pipeline).close()
        raise
