"""What only some benchmarks can do. A benchmark inherits those of these classes that it needs."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, TypeAlias

import polars as pl

from highbeam.schemas.benchmark import Totals
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.display import Chart, Explorer, Table
from highbeam.schemas.planning import Pending
from highbeam.schemas.settings import Settings

Stored: TypeAlias = tuple[pl.LazyFrame, pl.DataFrame]
"""A run's records and samples."""


class Resampling(ABC):
    """Gives a comparison its intervals, and its labels lost and gained."""

    unit: ClassVar[str] = "scene"
    """What is independent, and so resampled, as a noun that takes an s. The samples' column of
    this name tells each sample's unit."""

    samples_are_units: ClassVar[bool] = False
    """Whether each sample is a unit by its nature, as a route is, and needs no such column."""

    by_class: ClassVar[bool] = False
    """Whether `statistics` takes one class at a time, for runs that may be too large to hold."""

    @abstractmethod
    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        """The metrics as a function of how often each unit counts."""

    def statistics_across(self, by_class: Mapping[str, pl.LazyFrame], totals: Totals) -> Statistics:
        """With `by_class`, the figures that need all classes at once, such as a percentile."""
        return {}

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame | None:
        """A row for each label that counts: `class`, `sample`, the Boolean `found`, perhaps its
        `row`, and whatever else the truth says of it."""
        return None

    def contrast(
        self, labels: pl.DataFrame, runs: Mapping[str, Stored]
    ) -> Sequence[Table | Chart | Explorer]:
        """What a comparison's page shows of single objects, in place of its lists of labels.

        `labels` are those lost and gained, perhaps none. `runs` are by name, the candidate last.
        """
        return ()


class SecondPass(ABC):
    """For records that depend on something which only all the shards together can tell."""

    @abstractmethod
    def decide(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        """Something small, such as a threshold, from all the first records of one class."""

    @abstractmethod
    def revise(self, records: pl.DataFrame, decision: Any) -> pl.DataFrame:
        """The final records of one class in one shard. They are as many as the first."""


class Preparation(ABC):
    """Lets `highbeam prepare` keep a truth that is slow to read."""

    PreparationSettings: ClassVar[type[Settings]]
    planning_rounds: ClassVar[int]

    @staticmethod
    @abstractmethod
    def raw_truth(truth: str, split: str | None) -> Sequence[str]:
        """The files to read. Refuses a truth that needs no preparing."""

    @staticmethod
    @abstractmethod
    def prepare(
        truth: str, split: str | None, settings: Any, scratch: str, to: str
    ) -> Pending[Any]:
        """Fills the folder `to`."""

    @staticmethod
    @abstractmethod
    def describe_prepared(prepared: Any, run_id: str, digests: dict[str, Any]) -> object:
        """`truth.json`, from the result of `prepare` and the digests of its files."""


class Delivery(ABC):
    """Lets `highbeam.beam.Evaluate` take the predictions from a pipeline."""

    @abstractmethod
    def write_predictions(self, folder: str, part: int, tables: Mapping[str, pl.DataFrame]) -> None:
        """Stores some samples' tables in the folder that then serves as `Job.predictions`."""
