"""Planning on the workers."""

from collections.abc import Callable, Sequence
from typing import Any

import apache_beam as beam

from highbeam.schemas.planning import Pending, Round
from highbeam.transforms.parcels import Apply, Gather, Parcel, Scatter


class RunPlanning(beam.PTransform):
    """Starts the graph: calls `plan`, and runs up to `rounds` rounds of the tasks it asks for."""

    def __init__(self, plan: Callable[[], Pending[Any]], rounds: int) -> None:
        super().__init__("Plan")
        self._plan, self._rounds = plan, rounds

    def expand(self, pipeline: Any) -> Any:
        plan = self._plan
        state = (
            pipeline
            | beam.Impulse()
            | beam.Map(lambda _: Parcel(None)).with_output_types(Parcel)
            | Apply("plan", lambda _: plan())
        )
        for number in range(1, self._rounds + 1):
            results = (
                state
                | Scatter(f"spread survey {number}", _tasks)
                | Apply(f"survey {number}", lambda task: task())
            )
            gathered = (state, results) | Gather(f"gather survey {number}")
            state = gathered | Apply(f"plan after survey {number}", _advance)
        return state


def _tasks(pending: Pending[Any]) -> Sequence[Callable[[], Any]]:
    return pending.tasks if isinstance(pending, Round) else ()


def _advance(gathered: tuple[Pending[Any], list[Any]]) -> Pending[Any]:
    pending, results = gathered
    return pending.then(results) if isinstance(pending, Round) else pending
