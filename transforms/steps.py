"""The two transforms that the graph is built of: `Step` does work, and `Spread` shares it out.

An unreadable input is no exception on a worker. It leaves by a tagged output, and so reaches the
user as the same plain message from any runner, with no retries.
"""

import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import apache_beam as beam

from highbeam.schemas.errors import InputError
from highbeam.storage import buckets
from highbeam.transforms.elements import Element, Findings, Unreadable, add_seconds
from highbeam.transforms.stopping import Gate

UNREADABLE, FINDINGS = "unreadable", "findings"


class Outputs(NamedTuple):
    """A transform's main output, and the tagged outputs of all the steps in it.

    An `expand` is annotated as returning `Any`, since Beam would take this for an element's type.
    """

    main: beam.PCollection
    unreadable: tuple[beam.PCollection, ...] = ()
    findings: tuple[beam.PCollection, ...] = ()

    def then(self, transform: beam.PTransform) -> "Outputs":
        """Applies `transform` to the main output, and keeps the tagged outputs of both."""
        later = self.main | transform
        return Outputs(
            later.main, self.unreadable + later.unreadable, self.findings + later.findings
        )


def count(name: str, amount: int = 1) -> None:
    """For the runner's console. It includes retries, so a run's own counts travel as data."""
    beam.metrics.Metrics.counter("highbeam", name).inc(amount)


class Step(beam.PTransform):
    """Like `FlatMap`, with the function timed and its `InputError` sent to `unreadable`.

    `function` takes an element and the `side_inputs`, and yields at most one `output`, which keeps
    the element's index and seconds. With `checks`, it may yield `Findings` too.
    """

    def __init__(
        self,
        name: str,
        function: Callable[..., Iterable[Element]],
        output: type[Element],
        *,
        checks: bool = False,
        **side_inputs: beam.pvalue.AsSideInput,
    ) -> None:
        super().__init__(name)
        self._name, self._function, self._output = name, function, output
        self._tags = {UNREADABLE: Unreadable} | ({FINDINGS: Findings} if checks else {})
        self._side_inputs = side_inputs

    def expand(self, elements: beam.PCollection) -> Any:
        step = _StepFn(self._name, buckets.configured(_as_list(self._function)), elements.pipeline)
        outputs = elements | (
            beam.ParDo(step, **self._side_inputs)
            .with_output_types(self._output, **self._tags)
            .with_outputs(*self._tags)
        )
        findings = (outputs[FINDINGS],) if FINDINGS in self._tags else ()
        return Outputs(outputs[None], (outputs[UNREADABLE],), findings)


class Spread(beam.PTransform):
    """Turns one element into the `output`s that `split` lists, numbered and dealt to the workers.

    Unlike `Reshuffle`'s random keys, their numbers give a few large elements even shares.
    """

    def __init__(
        self, name: str, split: Callable[[Any], Iterable[Element]], output: type[Element]
    ) -> None:
        super().__init__(name)
        self._split, self._output = split, output

    def expand(self, whole: beam.PCollection) -> Any:
        number = _NumberFn(buckets.configured(_as_list(self._split)))
        return Outputs(
            whole
            | beam.ParDo(number).with_output_types(beam.typehints.KV[int, self._output])
            | beam.GroupByKey()
            | beam.ParDo(_UngroupFn()).with_output_types(self._output)
        )


class _StepFn(beam.DoFn):
    def __init__(
        self, name: str, function: Callable[..., list[Element]], pipeline: beam.Pipeline
    ) -> None:
        self._name, self._function, self._gate = name, function, Gate.of(pipeline)
        self._first_fault: Unreadable | None = None

    def process(self, element: Element, **side_inputs: Any) -> Iterator[Any]:
        started = time.perf_counter()
        outputs = self._attempt(element, side_inputs)
        spent = {self._name: time.perf_counter() - started}
        for output in outputs:
            seconds = add_seconds(element.seconds, output.seconds, spent)
            yield _tagged(replace(output, index=element.index, seconds=seconds))

    def _attempt(self, element: Element, side_inputs: dict[str, object]) -> list[Element]:
        # Only the first fault is reported, so a huge file that is wrong throughout fails quickly.
        if self._first_fault and self._first_fault.index < element.index:
            return [self._first_fault]
        try:
            with self._gate.passing():
                return self._function(element, **side_inputs)
        except InputError as error:
            self._first_fault = Unreadable(str(error), index=element.index)
            return [self._first_fault]
        except FileNotFoundError as error:
            # An attempt that is replayed after its run was published finds the staging gone,
            # and must not fail the job.
            return [Unreadable(f"A file went missing during the run: {error}")]


class _NumberFn(beam.DoFn):
    def __init__(self, split: Callable[[Element], list[Element]]) -> None:
        self._split = split

    def process(self, whole: Element) -> Iterator[tuple[int, Element]]:
        for index, part in enumerate(self._split(whole)):
            yield index, replace(part, index=index)


class _UngroupFn(beam.DoFn):
    def process(self, group: tuple[int, Iterable[Element]]) -> Iterator[Element]:
        yield from group[1]


def _as_list(function: Callable[..., Iterable[Element]]) -> Callable[..., list[Element]]:
    """A generator does its work late, when the clock and the storage flags no longer hold."""
    return lambda *arguments, **keywords: list(function(*arguments, **keywords))


def _tagged(element: Element) -> object:
    if isinstance(element, Unreadable):
        count("unreadable inputs")
        return beam.pvalue.TaggedOutput(UNREADABLE, element)
    if isinstance(element, Findings):
        for finding in element.findings:
            if finding.failed:
                count(f"offenders of {finding.check.name}", finding.failed)
        return beam.pvalue.TaggedOutput(FINDINGS, element)
    return element
