"""A plan that needs workers, as stages."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from highbeam.driver.stage import Stage
from highbeam.schemas.planning import Pending, Round, resolve


def planning_stages(plan: Callable[[], Pending[Any]], rounds: int) -> list[Stage]:
    """From nothing to the value of `plan`. Any rounds past `rounds` run on a single worker."""
    return [
        Stage("plan", lambda *_: plan()),
        *(
            Stage(f"index the inputs, round {n}", partial(_go_on, last=n == rounds), _tasks)
            for n in range(1, rounds + 1)
        ),
    ]


def _tasks(pending: Pending[Any]) -> Sequence[Callable[[], Any]]:
    return pending.tasks if isinstance(pending, Round) else ()


def _go_on(pending: Pending[Any], results: list[Any], *, last: bool) -> Pending[Any]:
    pending = pending.then(results) if isinstance(pending, Round) else pending
    return resolve(pending) if last else pending
