"""The stages of `highbeam.driver` as Beam transforms.

Every element is a `Carried`: the one state of the run, or a task, or a task's result.
"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from math import inf
from operator import attrgetter
from typing import Any

import apache_beam as beam
import cloudpickle

from highbeam import processes
from highbeam.driver.stage import Carried, Stage
from highbeam.driver.workflow import Workflow, do_task
from highbeam.storage import buckets, progress
from highbeam.storage.staging import Staging


class RunWorkflow(beam.PTransform):
    """From one `Carried`, or from the start of a pipeline, to the `Outcome`."""

    def __init__(self, workflow: Workflow) -> None:
        super().__init__("highbeam")
        self._workflow = workflow

    def expand(self, state: Any) -> Any:
        if isinstance(state, beam.pvalue.PBegin):
            state = state | beam.Impulse() | beam.Map(_start)
        for stage in self._workflow.stages:
            state = state | RunStage(stage, self._workflow.staging)
        return state | "publish" >> beam.Map(buckets.configured(self._workflow.conclude))


class RunStage(beam.PTransform):
    """From one state to the next. `tasks` replace those that the stage would list itself.

    The tasks are dealt out by their numbers, which unlike `Reshuffle`'s random keys give a few
    large tasks even shares.
    """

    def __init__(self, stage: Stage, staging: Staging, tasks: Any = None) -> None:
        super().__init__(stage.name)
        self._stage, self._staging, self._tasks = stage, staging, tasks

    def expand(self, state: beam.PCollection) -> Any:
        given, tasks = (self._stage, self._staging), self._tasks
        if self._stage.split:
            split = beam.FlatMap(buckets.configured(_split), *given)
            tasks = state | "split" >> split | beam.GroupByKey()
        results = ()
        if tasks is not None:
            results = beam.pvalue.AsList(tasks | "work" >> beam.ParDo(_Work(*given)))
        return state | "gather" >> beam.Map(buckets.configured(_gather), *given, results)


class _Coder(beam.coders.Coder):
    def encode(self, element: Carried) -> bytes:
        return bytes(cloudpickle.dumps(element))

    def decode(self, encoded: bytes) -> Any:
        return cloudpickle.loads(encoded)

    def estimate_size(self, element: Carried) -> int:
        return 1024  # Beam would otherwise encode elements just to measure them.


beam.coders.registry.register_coder(Carried, _Coder)


def _split(state: Carried, stage: Stage, staging: Staging) -> Iterable[tuple[int, Carried]]:
    if tasks := stage.tasks(state):
        progress.announce(staging, stage.name, len(tasks))
    return list(enumerate(tasks))


class _Work(beam.DoFn):
    """Does each task as it comes. A local run's pool instead gets all of a bundle's at once."""

    def __init__(self, stage: Stage, staging: Staging) -> None:
        self._pool, self._do = staging.run_id, buckets.configured(partial(do_task, stage, staging))

    def start_bundle(self) -> None:
        self._for_the_pool: list[Carried] = []
        self._first_fault = inf

    def process(self, group: tuple[int, Iterable[Carried]]) -> Iterator[Carried]:
        if processes.exists(self._pool):
            self._for_the_pool += group[1]
        else:
            yield from self._results(list(group[1]))

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(beam.window.GlobalWindows.windowed_value, self._results(self._for_the_pool))

    def _results(self, tasks: list[Carried]) -> Iterator[Carried]:
        """Only the first unreadable input is reported, so a huge, wrong file fails quickly."""
        wanted = sorted((t for t in tasks if t.index < self._first_fault), key=attrgetter("index"))
        with closing(processes.in_order(self._pool, self._do, wanted)) as results:
            for result in results:
                for name, amount in result.counts.items():
                    beam.metrics.Metrics.counter("highbeam", name).inc(amount)
                yield result
                if result.unreadable is not None:
                    self._first_fault = result.index
                    return


def _gather(state: Carried, stage: Stage, staging: Staging, results: Iterable[Carried]) -> Carried:
    if not stage.split:
        progress.announce(staging, stage.name, 0)
    return stage.end(state, results)


def _start(_: bytes) -> Carried:
    return Carried()
