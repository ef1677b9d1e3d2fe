"""The stages of `highbeam.driver` as Beam transforms.

Every element is a `Carried`: the one state of the run, or a task, or a task's result.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import apache_beam as beam
import cloudpickle

from highbeam.driver.stage import Carried, Stage
from highbeam.driver.workflow import Workflow
from highbeam.schemas.outcome import Outcome
from highbeam.storage import buckets, progress
from highbeam.storage.staging import Staging
from highbeam.transforms.stopping import Brake


class RunWorkflow(beam.PTransform):
    """From one `Carried`, or from the start of a pipeline, to the `Outcome`."""

    def __init__(self, workflow: Workflow) -> None:
        super().__init__("highbeam")
        self._workflow = workflow

    def expand(self, state: beam.PCollection | beam.pvalue.PBegin) -> Any:
        if isinstance(state, beam.pvalue.PBegin):
            state = state | beam.Impulse() | beam.Map(_start)
        for stage in self._workflow.stages:
            state = state | RunStage(stage, self._workflow.staging)
        return state | "publish" >> beam.ParDo(_Conclude(self._workflow, state.pipeline))


class RunStage(beam.PTransform):
    """From one state to the next. `tasks` replace those that the stage would list itself.

    The tasks are dealt out by their numbers, which unlike `Reshuffle`'s random keys give a few
    large tasks even shares.
    """

    def __init__(self, stage: Stage, staging: Staging, tasks: Any = None) -> None:
        super().__init__(stage.name)
        self._stage, self._staging, self._tasks = stage, staging, tasks

    def expand(self, state: beam.PCollection) -> Any:
        given, tasks = (self._stage, self._staging, state.pipeline), self._tasks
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
    """A part of a stage. It takes the launcher's storage flags along, and heeds its brake."""

    def __init__(self, stage: Stage, staging: Staging, pipeline: beam.Pipeline) -> None:
        self._stage, self._staging = stage, staging
        self._flags, self._brake = buckets.flags(), Brake.of(pipeline)


class _Split(_Part):
    def process(self, state: Carried) -> Iterator[tuple[int, Carried]]:
        with self._brake.passing(), buckets.using(self._flags):
            if tasks := self._stage.tasks(state):
                progress.announce(self._staging, self._stage.name, len(tasks))
        yield from enumerate(tasks)


class _Work(_Part):
    _first_fault: Carried | None = None

    def process(self, group: tuple[int, Iterable[Carried]]) -> Iterator[Carried]:
        for task in group[1]:
            # Only the first fault is reported, so a huge file that is all wrong fails quickly.
            if self._first_fault and self._first_fault.index < task.index:
                yield replace(self._first_fault, index=task.index)
                continue
            with self._brake.passing(), buckets.using(self._flags):
                result = self._stage.do(task)
                progress.task_done(self._staging, self._stage.name, task.index)
            if result.unreadable is not None:
                self._first_fault = result
            for name, amount in result.counts.items():
                beam.metrics.Metrics.counter("highbeam", name).inc(amount)
            yield result


class _Gather(_Part):
    def process(self, state: Carried, results: Iterable[Carried]) -> Iterator[Carried]:
        with self._brake.passing(), buckets.using(self._flags):
            if not self._stage.split:
                progress.announce(self._staging, self._stage.name, 0)
            ended = self._stage.end(state, results)
        yield ended


class _Conclude(beam.DoFn):
    def __init__(self, workflow: Workflow, pipeline: beam.Pipeline) -> None:
        self._conclude, self._brake = buckets.configured(workflow.conclude), Brake.of(pipeline)

    def process(self, last: Carried) -> Iterator[Outcome]:
        # A launcher that cleared up in the middle of this could lose the earlier result.
        with self._brake.passing(must_finish=True):
            outcome = self._conclude(last)
        yield outcome


def _start(_: bytes) -> Carried:
    return Carried()
