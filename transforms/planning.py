"""Planning on the workers."""

from collections.abc import Callable, Iterator
from functools import partial
from operator import attrgetter
from typing import Any

import apache_beam as beam

from highbeam.schemas.planning import Pending, Round
from highbeam.transforms.elements import Planning, Start, Task, TaskResult, add_seconds
from highbeam.transforms.steps import Outputs, Spread, Step


class Begin(beam.PTransform):
    """The `Start` of a graph whose inputs are files already."""

    def expand(self, pipeline: beam.pvalue.PBegin) -> Any:
        return Outputs(pipeline | beam.Impulse() | beam.Map(_start))


class RunPlanning(beam.PTransform):
    """From `Start` to `Planning`: calls `plan`, and runs up to `rounds` rounds of its tasks."""

    def __init__(self, plan: Callable[[], Pending[Any]], rounds: int) -> None:
        super().__init__("Plan")
        self._plan, self._rounds = plan, rounds

    def expand(self, start: beam.PCollection) -> Any:
        planning: Outputs = start | Step("plan", partial(_plan, self._plan), Planning)
        for number in range(1, self._rounds + 1):
            tasks = planning.then(Spread(f"spread round {number}", _tasks, Task))
            done = tasks.then(Step(f"round {number}", _run_task, TaskResult))
            results = beam.pvalue.AsList(done.main)
            planning = done._replace(main=planning.main).then(
                Step(f"plan after round {number}", _go_on, Planning, results=results)
            )
        return planning


def _start(_: bytes) -> Start:
    return Start()


def _plan(plan: Callable[[], Pending[Any]], _: Start) -> Iterator[Planning[Any]]:
    yield Planning(plan())


def _tasks(planning: Planning[Any]) -> Iterator[Task]:
    if isinstance(planning.pending, Round):
        yield from map(Task, planning.pending.tasks)


def _run_task(task: Task) -> Iterator[TaskResult]:
    yield TaskResult(task.run())


def _go_on(planning: Planning[Any], results: list[TaskResult]) -> Iterator[Planning[Any]]:
    pending = planning.pending
    if not isinstance(pending, Round):
        yield Planning(pending)
    elif len(results) == len(pending.tasks):  # Otherwise a task met an unreadable input.
        values = [each.value for each in sorted(results, key=attrgetter("index"))]
        seconds = add_seconds(*(each.seconds for each in results))
        yield Planning(pending.then(values), seconds=seconds)
