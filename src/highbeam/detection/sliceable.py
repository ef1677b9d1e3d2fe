"""`Sliceable`: what a benchmark says of its records, so that a user's rules can read them."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from typing import ClassVar, TypeVar

import polars as pl

from highbeam.detection.settings import SliceSettings
from highbeam.detection.view import RecordColumns, Slicing, bands
from highbeam.schemas.benchmark import Benchmark

S = TypeVar("S", bound=SliceSettings)


class Sliceable(Benchmark[S]):
    """A benchmark of detections or tracks that takes tags, slices and metrics of one's own."""

    Settings: type[S] = SliceSettings  # type: ignore[assignment]
    columns: ClassVar[RecordColumns] = RecordColumns()

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        """The classes that are scored, in order, given those that have records."""
        return sorted(present)

    @abstractmethod
    def view(self, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.LazyFrame:
        """The records in the form that `highbeam.detection.view` describes."""

    def slicings(self) -> Sequence[Slicing]:
        """The slices by object that every run has."""
        distance = bands(pl.col("distance"), self.settings.distance_bands)
        return [Slicing("distance", distance, needs=("distance",))]
