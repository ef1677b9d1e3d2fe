"""Planning that needs workers.

Some inputs cannot be cut into shards until they have been looked at: where the samples lie in a
large JSON file, or which rows of a table belong together. Such a plan is a `Round`: tasks that
run in parallel, and a function that goes on from their results, perhaps to another round.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, Generic, TypeAlias, TypeVar

T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Round(Generic[T]):
    """One round of tasks. `then` receives their results, in order.

    Tasks, results and `then` travel between machines, so they hold paths and small values. A task
    may run twice, and must then write the same bytes to the same path.
    """

    tasks: Sequence[Callable[[], Any]]
    then: Callable[[list[Any]], "Pending[T]"]


Pending: TypeAlias = T | Round[T]
"""A value, or the rounds that lead to it."""


def after(pending: Pending[T], go_on: Callable[[T], Pending[U]]) -> Pending[U]:
    """Continues with the value of `pending` once it is known."""
    if isinstance(pending, Round):
        then: Callable[[list[Any]], Any] = pending.then
        return Round(pending.tasks, lambda results: after(then(results), go_on))
    return go_on(pending)


def together(*pending: Pending[Any], then: Callable[..., Pending[U]]) -> Pending[U]:
    """Runs plans side by side, in shared rounds, and calls `then` with all their values."""
    rounds = [each for each in pending if isinstance(each, Round)]
    if not rounds:
        return then(*pending)

    def advance(results: list[Any]) -> Pending[U]:
        rest = iter(results)
        advanced = [
            each.then(list(islice(rest, len(each.tasks)))) if isinstance(each, Round) else each
            for each in pending
        ]
        return together(*advanced, then=then)

    return Round([task for each in rounds for task in each.tasks], advance)


def resolve(pending: Pending[T]) -> T:
    """Runs every round in this process."""
    while isinstance(pending, Round):
        pending = pending.then([task() for task in pending.tasks])
    return pending
