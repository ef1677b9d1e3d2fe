"""The one kind of element in the graph, and how work is spread and gathered.

An unreadable input travels as a value, the `InputError` itself, and passes every later transform
untouched. It then reaches the user as the same plain message from any runner, with no retries.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import apache_beam as beam
import cloudpickle

from highbeam.schemas.errors import InputError
from highbeam.storage import buckets
from highbeam.transforms.stopping import Gate

_STATE = -1


@dataclass(frozen=True)
class Parcel:
    """A value, its place among its siblings, and the seconds that workers have spent on it."""

    value: Any
    index: int = _STATE
    seconds: Mapping[str, float] = field(default_factory=dict)


class ParcelCoder(beam.coders.Coder):
    def encode(self, parcel: Parcel) -> bytes:
        return bytes(cloudpickle.dumps(parcel))

    def decode(self, encoded: bytes) -> Any:
        return cloudpickle.loads(encoded)

    def estimate_size(self, parcel: Parcel) -> int:
        # Beam samples sizes for its counters by encoding. Between fused steps that would copy
        # whole batches which otherwise never leave memory.
        return 1024


beam.coders.registry.register_coder(Parcel, ParcelCoder)


class Apply(beam.PTransform):
    """Calls `function` on each parcel's value."""

    def __init__(self, name: str, function: Callable[[Any], Any]) -> None:
        super().__init__(name)
        self._function = function

    def expand(self, parcels: Any) -> Any:
        name, function, gate = self.label, self._function, Gate.of(parcels.pipeline)

        def apply(parcel: Parcel) -> Parcel:
            if isinstance(parcel.value, InputError):
                return parcel
            started = time.perf_counter()
            try:
                with gate.passing():
                    value = function(parcel.value)
            except InputError as error:
                value = error
            except FileNotFoundError as error:
                # An attempt that is replayed after its run was published finds the staging gone,
                # and must not fail the job.
                value = InputError(f"A file went missing during the run: {error}")
            spent = {name: time.perf_counter() - started}
            return Parcel(value, parcel.index, _add([parcel.seconds, spent]))

        return parcels | beam.Map(buckets.configured(apply)).with_output_types(Parcel)


class Scatter(beam.PTransform):
    """Turns the run's state into the parcels that `split` lists, spread over the workers."""

    def __init__(self, name: str, split: Callable[[Any], Iterable[Any]]) -> None:
        super().__init__(name)
        self._split = split

    def expand(self, state: Any) -> Any:
        split = self._split

        def number(parcel: Parcel) -> Iterator[tuple[int, Parcel]]:
            if not isinstance(parcel.value, InputError):
                for index, value in enumerate(split(parcel.value)):
                    yield index, Parcel(value, index)

        return (
            state
            | beam.FlatMap(buckets.configured(number)).with_output_types(tuple[int, Parcel])
            | beam.GroupByKey()
            | beam.FlatMapTuple(lambda _, parcels: parcels).with_output_types(Parcel)
        )


class Gather(beam.PTransform):
    """From (state, parcels) to one parcel that holds the state and the parcels' values in order.

    The first unreadable input, by that order, takes their place.
    """

    def expand(self, state_and_parcels: Any) -> Any:
        return (
            state_and_parcels
            | beam.Flatten()
            | beam.Map(lambda parcel: (0, parcel)).with_output_types(tuple[int, Parcel])
            | beam.GroupByKey()
            | beam.MapTuple(_in_order).with_output_types(Parcel)
        )


def _in_order(_: int, arrived: Iterable[Parcel]) -> Parcel:
    parcels = sorted(arrived, key=lambda parcel: parcel.index)
    state, *values = (parcel.value for parcel in parcels)
    errors = (value for value in (state, *values) if isinstance(value, InputError))
    return Parcel(next(errors, (state, values)), seconds=_add(each.seconds for each in parcels))


def _add(timings: Iterable[Mapping[str, float]]) -> dict[str, float]:
    total: dict[str, float] = {}
    for timing in timings:
        for name, seconds in timing.items():
            total[name] = total.get(name, 0.0) + seconds
    return total
