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
            tasks = state | "split" >> beam.ParDo(_Split(*given)) | beam.GroupByKey()
        if tasks is None:
            return state | "gather" >> beam.ParDo(_Gather(*given), ())
        results = tasks | "work" >> beam.ParDo(_Work(*given))
        return state | "gather" >> beam.ParDo(_Gather(*given), beam.pvalue.AsList(results))


class _Coder(beam.coders.Coder):
    def encode(self, element: Carried) -> bytes:
        return bytes(cloudpickle.dumps(element))

    def decode(self, encoded: bytes) -> Any:
        return cloudpickle.loads(encoded)

    def estimate_size(self, element: Carried) -> int:
        return 1024  # Beam would otherwise encode elements just to measure them.


beam.coders.registry.register_coder(Carried, _Coder)


class _Part(beam.DoFn):
    """A part of a stage. It takes the launcher's storage flags along to the workers."""

    def __init__(self, stage: Stage, staging: Staging) -> None:
        self._stage, self._staging, self._flags = stage, staging, buckets.flags()


class _Split(_Part):
    def process(self, state: Carried) -> Iterator[tuple[int, Carried]]:
        with buckets.using(self._flags):
            if tasks := self._stage.tasks(state):
                progress.announce(self._staging, self._stage.name, len(tasks))
        yield from enumerate(tasks)


class _Work(_Part):
    """Does each task as it comes. A local run's pool instead gets all of a bundle's at once."""

    def start_bundle(self) -> None:
        self._for_the_pool: list[Carried] = []
        self._first_fault = inf

    def process(self, group: tuple[int, Iterable[Carried]]) -> Iterator[Carried]:
        if processes.exists(self._staging.run_id):
            self._for_the_pool += group[1]
        else:
            yield from self._results(list(group[1]))

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(beam.window.GlobalWindows.windowed_value, self._results(self._for_the_pool))

    def _results(self, tasks: list[Carried]) -> Iterator[Carried]:
        """Only the first unreadable input is reported, so a huge, wrong file fails quickly."""
        wanted = sorted((t for t in tasks if t.index < self._first_fault), key=attrgetter("index"))
        do = partial(do_task, self._stage, self._staging, self._flags)
        with closing(processes.in_order(self._staging.run_id, do, wanted)) as results:
            for result in results:
                for name, amount in result.counts.items():
                    beam.metrics.Metrics.counter("highbeam", name).inc(amount)
                yield result
                if result.unreadable is not None:
                    self._first_fault = result.index
                    return


class _Gather(_Part):
    def process(self, state: Carried, results: Iterable[Carried]) -> Iterator[Carried]:
        with buckets.using(self._flags):
            if not self._stage.split:
                progress.announce(self._staging, self._stage.name, 0)
            ended = self._stage.end(state, results)
        yield ended


def _start(_: bytes) -> Carried:
    return Carried()
