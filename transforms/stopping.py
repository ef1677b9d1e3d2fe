"""Stopping a graph that runs on threads of this process.

Beam's local engine cannot be cancelled, and when one thread fails the others carry on. So every
step asks a brake, which the launcher pulls when it leaves. On a cluster no launcher shares the
workers' process, and nobody pulls it.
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
_brakes: "WeakKeyDictionary[Any, Brake]" = WeakKeyDictionary()
_pulled: set["Brake"] = set()
_inside: list[tuple["Brake", bool]] = []


class StoppedError(Exception):
    """Ends a thread of a graph that nobody waits for any more."""


@dataclass(frozen=True)
class Brake:
    """Only a name, since Beam pickles the steps that hold it."""

    name: str

    @classmethod
    def of(cls, pipeline: Any) -> "Brake":
        with _changed:
            return _brakes.setdefault(pipeline, cls(uuid4().hex))

    @contextmanager
    def passing(self, *, must_finish: bool = False) -> Iterator[None]:
        """Surrounds a step. `pull` waits a second for it, or with `must_finish` to its end."""
        with _changed:
            if self in _pulled:
                raise StoppedError
            _inside.append((self, must_finish))
        try:
            yield
        finally:
            with _changed:
                _inside.remove((self, must_finish))
                _changed.notify_all()

    def pull(self) -> None:
        with _changed:
            _pulled.add(self)
            _changed.wait_for(lambda: (self, True) not in _inside)
            _changed.wait_for(lambda: (self, False) not in _inside, _PATIENCE_S)


@contextmanager
def stoppable(pipeline: Any) -> Iterator[None]:
    """After an exception in the block, no further step of `pipeline` starts."""
    try:
        yield
    except BaseException:
        Brake.of(pipeline).pull()
        raise
