"""The end of any graph that fills a folder: it publishes, or leaves word of why it did not."""

from collections.abc import Callable, Iterator
from operator import attrgetter
from typing import Any

import apache_beam as beam

from highbeam.schemas.errors import InputError
from highbeam.schemas.outcome import OUTCOME, Outcome
from highbeam.storage import buckets, documents
from highbeam.storage.staging import Staging
from highbeam.transforms.elements import Element, Unreadable
from highbeam.transforms.stopping import Gate

Publish = Callable[[Any], Outcome | None]
"""Publishes the last element of a graph, or returns why it does not."""


class Conclude(beam.PTransform):
    """From a graph's `Outputs` to its one `Outcome`, which is empty if the result was published.

    After an unreadable input the main output is empty, and the first such input is the outcome.
    """

    def __init__(self, staging: Staging, publish: Publish) -> None:
        super().__init__("Conclude")
        self._staging, self._publish = staging, publish

    def expand(self, outputs: Any) -> Any:
        staging, gate = self._staging, Gate.of(outputs.main.pipeline)
        published = outputs.main | "publish" >> beam.ParDo(
            _ConcludeFn(staging, self._publish, gate)
        )
        refused = (
            outputs.unreadable
            | beam.Flatten()
            | beam.GroupBy(_together)
            | "report unreadable" >> beam.ParDo(_ConcludeFn(staging, _first_unreadable, gate))
        )
        return published, refused


class _ConcludeFn(beam.DoFn):
    def __init__(self, staging: Staging, publish: Publish, gate: Gate) -> None:
        self._staging, self._publish, self._gate = staging, publish, gate
        self._conclude = buckets.configured(_conclude)

    def process(self, last: Any) -> Iterator[Outcome]:
        # A launcher that cleared up in the middle of this could lose the earlier result.
        with self._gate.passing(must_finish=True):
            outcome = self._conclude(self._staging, self._publish, last)
        yield outcome


def _together(_: Unreadable) -> int:
    return 0


def _first_unreadable(group: tuple[int, list[Unreadable]]) -> Outcome:
    return Outcome(unreadable=min(group[1], key=attrgetter("index", "message")).message)


def _conclude(staging: Staging, publish: Publish, last: Element) -> Outcome:
    staging.recover()
    if staging.published:  # A replay, which may have staged files again.
        staging.discard()
        return Outcome()
    try:
        outcome = publish(last)
    except InputError as error:
        outcome = Outcome(unreadable=str(error))
    staging.recover()  # Files that went missing may have been published by another attempt.
    if outcome is None or staging.published:
        return Outcome()
    documents.write(staging.private(OUTCOME), outcome)
    return outcome
