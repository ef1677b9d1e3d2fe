"""A stage, and what any engine does to run one."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

from highbeam.schemas.errors import InputError


@dataclass(frozen=True)
class Carried:
    """A value on its way between workers, or else the message of an `unreadable` input.

    Such a message is no exception on a worker, so it reaches the user as it is from any runner,
    with no retries. `index` is the place of a task, and `seconds` what each step has spent so far.
    """

    value: Any = None
    unreadable: str | None = None
    index: int = 0
    seconds: Counter[str] = field(default_factory=Counter)
    counts: Counter[str] = field(default_factory=Counter)

    def result(self) -> Any:
        if self.unreadable is not None:
            raise InputError(self.unreadable)
        return self.value


@dataclass(frozen=True)
class Stage:
    """`split` lists the tasks, `work` does each on any worker, and `gather` goes on from them all.

    `gather` takes the state of the run and the results in order, and gives the next state. States,
    tasks and results travel between machines, so they hold paths and small values. Any of the
    functions may be called twice, and must then write the same bytes to the same path.
    """

    name: str
    gather: Callable[[Any, list[Any]], Any]
    split: Callable[[Any], Iterable[Any]] | None = None
    work: Callable[[Any], Any] = lambda task: task()

    def tasks(self, state: Carried) -> list[Carried]:
        if self.split is None or state.unreadable is not None:
            return []
        return [Carried(task, index=index) for index, task in enumerate(self.split(state.value))]

    def do(self, task: Carried) -> Carried:
        return _attempt(self.name, self.work, task.value, index=task.index)

    def end(self, state: Carried, results: Iterable[Carried]) -> Carried:
        """Of several unreadable inputs, that of the first task is passed on."""
        ordered = sorted(results, key=attrgetter("index"))
        for each in (state, *ordered):
            if each.unreadable is not None:
                return Carried(unreadable=each.unreadable)
        ended = _attempt(self.name, self.gather, state.value, [each.value for each in ordered])
        for each in (state, *ordered):
            ended.seconds.update(each.seconds)
        return ended


def run_here(stages: Sequence[Stage], start: Any = None) -> Carried:
    """Runs the stages in this thread."""
    state = Carried(start)
    for stage in stages:
        results = []
        for task in stage.tasks(state):
            results.append(stage.do(task))
            if results[-1].unreadable is not None:
                break
        state = stage.end(state, results)
    return state


_account = ContextVar[Carried | None]("account", default=None)
"""Collects the seconds and counts of the call that this thread is making."""


def _attempt(name: str, function: Callable[..., Any], *arguments: Any, index: int = 0) -> Carried:
    """Calls `function`. The time that it does not book to a step is booked to `name`."""
    account, started = Carried(), time.perf_counter()
    token = _account.set(account)
    try:
        value = function(*arguments)
    except InputError as error:
        return Carried(unreadable=str(error), index=index, counts=Counter(["unreadable inputs"]))
    except FileNotFoundError as error:
        # A task that is replayed after its run was published finds the staging gone, and must not
        # fail the job.
        return Carried(unreadable=f"A file went missing during the run: {error}", index=index)
    finally:
        _account.reset(token)
    account.seconds.update({name: time.perf_counter() - started - account.seconds.total()})
    return Carried(value, None, index, account.seconds, account.counts)


@contextmanager
def timed(step: str) -> Iterator[None]:
    """Books the time of the block to `step`, for `worker_seconds` in `run.json`."""
    started = time.perf_counter()
    yield
    if account := _account.get():
        account.seconds.update({step: time.perf_counter() - started})


def count(name: str, amount: int) -> None:
    """Adds to a counter in the runner's console. It counts retries too, so no result uses it."""
    if account := _account.get():
        account.counts[name] += amount
