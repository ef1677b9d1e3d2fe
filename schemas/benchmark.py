"""`Benchmark`, and the values that pass between its methods."""

import os
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from math import ceil, inf
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar

import polars as pl

from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Section, Table
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.planning import Pending
from highbeam.schemas.profile import Rule, Suite
from highbeam.schemas.settings import Settings

S = TypeVar("S", bound=Settings)
T = TypeVar("T")

Metrics: TypeAlias = dict[str, float | None]


@dataclass(frozen=True)
class Job(Generic[S]):
    """What one run was asked to do. Every worker sees `scratch`, which ends with the run."""

    truth: str | None
    predictions: str
    split: str | None
    settings: S
    scratch: str
    shards: int | None = None
    name: str | None = None
    suites: Sequence[Suite] = ()
    delivered: str | None = None
    """Where the predictions came from a pipeline, in no order: a JSON list of their samples."""
    package: str | None = None
    """As in the run's manifest."""
    cache: Any = None
    """For truth that is slow to read, in a local run: a `highbeam.storage.cache.Cache`."""

    def __post_init__(self) -> None:
        if self.shards is not None and self.shards < 1:
            raise InputError(f"The number of shards is {self.shards}, and must be at least 1.")

    @property
    def required_truth(self) -> str:
        if self.truth is None:
            raise InputError("This benchmark needs --truth.")
        return self.truth

    def sources(self) -> dict[str, list[str]]:
        """The truth, the predictions, a split that is a file, and the paths among the settings."""
        named = {name: getattr(self.settings, name) for name in sorted(self.settings.PATHS)}
        named |= {"truth": self.required_truth, "predictions": self.predictions}
        if self.split and (os.path.isabs(self.split) or "://" in self.split):
            named["split"] = self.split
        return {role: [path] for role, path in named.items() if path}

    def cut(self, items: Sequence[T], per_shard: float) -> list[Sequence[T]]:
        """Consecutive, even, non-empty runs of `items`: of about `per_shard`, or `shards` many."""
        count = min(len(items), self.shards or ceil(len(items) / max(per_shard, 1)))
        edges = [len(items) * index // max(count, 1) for index in range(count + 1)]
        return [items[start:stop] for start, stop in pairwise(edges)]


@dataclass(frozen=True)
class Plan:
    """The shards' descriptors, and what planning learnt of the inputs.

    `facts` is JSON that reaches `finish` and `run.json`. A `partial` run leaves samples out.
    """

    shards: Sequence[Any]
    findings: Sequence[Finding] = ()
    facts: Mapping[str, Any] = field(default_factory=dict)
    partial: bool = False


@dataclass(frozen=True)
class Batch:
    """The whole samples of one shard.

    `samples` has one row per sample: the text column `sample`, then whatever describes it, such as
    its `scene`. `labels` and `predictions` have one row per object, and the graph counts them after
    each step. `arrays` is what does not fit a table, such as masks. `tallies` are summed over the
    run.
    """

    samples: pl.DataFrame
    labels: pl.DataFrame
    predictions: pl.DataFrame
    findings: Sequence[Finding] = ()
    tallies: Mapping[str, int] = field(default_factory=dict)
    arrays: Any = None

    def noting(self, *findings: Finding) -> "Batch":
        return replace(self, findings=(*self.findings, *findings))

    def keeping(self, labels: pl.Expr | bool = True, predictions: pl.Expr | bool = True) -> "Batch":
        """With the rows of each side that meet its condition."""
        return replace(
            self,
            labels=self.labels.filter(labels),
            predictions=self.predictions.filter(predictions),
        )

    @property
    def blocked(self) -> bool:
        """Whether a check has found that these rows are not safe to go on with."""
        return any(finding.blocks for finding in self.findings)

    def count(self, step: str) -> "Count":
        return Count(step, self.labels.height, self.predictions.height)


@dataclass(frozen=True)
class Count:
    """The objects left after a step."""

    step: str
    labels: int
    predictions: int


def add_counts(shards: Iterable[Sequence[Count]]) -> list[Count]:
    """The sum for each step, in the steps' order. A blocked shard has only the first steps."""
    labels, predictions = Counter[str](), Counter[str]()
    for count in chain.from_iterable(shards):
        labels[count.step] += count.labels
        predictions[count.step] += count.predictions
    return [Count(step, labels[step], predictions[step]) for step in labels]


@dataclass(frozen=True)
class Totals:
    """What is known of the whole run once every shard is done."""

    samples: pl.DataFrame
    counts: Sequence[Count] = ()
    tallies: Mapping[str, int] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Scores:
    """A run's result.

    `headline` maps a label to a metric's name. `tables` go to the terminal and the report, and
    `sections` to the report alone. `files` are added to the run folder, by name. `text` is
    printed after the tables, as it is.
    """

    metrics: Mapping[str, float | None]
    headline: Mapping[str, str]
    tables: Sequence[Table] = ()
    sections: Sequence[Section] = ()
    files: Mapping[str, bytes | pl.DataFrame] = field(default_factory=dict)
    findings: Sequence[Finding] = ()
    text: str = ""

    def __post_init__(self) -> None:
        """Takes NumPy's numbers as Python's."""
        plain = {name: each if each is None else float(each) for name, each in self.metrics.items()}
        object.__setattr__(self, "metrics", plain)
        if name := min(set(self.headline.values()) - plain.keys(), default=None):
            raise InputError(
                f"The headline names {name!r}, which is no metric. {suggest(name, plain)}"
            )


@dataclass(frozen=True)
class Scale:
    """The range of a metric, and which way is better."""

    low: float = 0.0
    high: float = 1.0
    higher_is_better: bool | None = True
    """None for a figure that has no better way, such as a threshold."""


FRACTION = Scale()
PERCENT = Scale(high=100.0)
COUNT = Scale(high=inf)
ERROR = Scale(high=inf, higher_is_better=False)


class Names(NamedTuple):
    """What a run will have. A misspelt gate or expectation is then refused before the work.

    None is for names that cannot be told beforehand.
    """

    metrics: Sequence[str] | None = None
    """With `*` for a part that the data decides: `AP/*@0.5`."""
    slices: Sequence[str] | None = None
    """Each up to its `=`: `night`, `scene`."""
    sample_columns: Sequence[str] | None = None


class Wording(NamedTuple):
    """How the pages speak of a benchmark's labels and metrics."""

    found: str = "found"
    """Completes "Labels ...", as in "matched within 2 m"."""
    on: str = "above the IoU threshold"
    """When a prediction is on a label."""
    near: str = "above IoU 0.1"
    """When a prediction is near a label, and so badly placed."""
    class_metric: str = ""
    """The metric to chart by class, with `{}` for the class's name: `map_{}`."""
    recall_metric: str = "recall"
    """The name of the recall in a slice of labels alone. That of a class adds `_NAME`."""
    class_title: str = "score"
    """What `class_metric` is, as in "APH at level 2"."""

    def class_of(self, metric: str) -> str | None:
        """The class whose `class_metric` that is, if any."""
        start, gap, end = self.class_metric.partition("{}")
        fits = gap and metric.startswith(start) and metric.endswith(end)
        return metric.removeprefix(start).removesuffix(end) if fits else None


def named_columns(rows: pl.DataFrame) -> dict[str, pl.Expr]:
    """The columns that already have a name of the profile's."""
    return {name: pl.col(name) for name in ("sample", "class", "score", "points") if name in rows}


Step: TypeAlias = Callable[[Batch, S], Batch]
"""A mapping or a filter, from a batch and the settings."""


class Benchmark(ABC, Generic[S]):
    """A protocol under one choice of settings. A run calls its methods in this order:

        plan -> read -> steps -> match -> records by class -> combine -> finish

    `read`, the steps and `match` run once for each shard, and `combine` once for each class, in any
    process and perhaps twice. A method raises `InputError` for an input that cannot be read, and
    returns a `Finding` for whatever a check can describe.
    """

    name: ClassVar[str]
    """As on the command line."""
    title: ClassVar[str]
    input_help: ClassVar[Mapping[str, str]] = {}
    """What `truth`, `predictions` and `split` take, in a sentence or two each, for `--help`."""
    Settings: type[S] = Settings  # type: ignore[assignment]

    official: ClassVar[bool] = False
    """Whether an official evaluator defines the figure, which then stands even where a mistake is
    recognised in the input. Otherwise such a mistake blocks the run."""
    flattered_by: ClassVar[Mapping[str, Sequence[str]]] = {}
    """By a check's name, patterns of the means that leave its offenders out, and may gain by that.

    While the check has an offender no gate on them passes, unless `accept` names it.
    """

    planning_rounds: ClassVar[int] = 1
    """How many of the rounds that `plan` asks for are spread over the workers."""

    wording = Wording()

    def __init__(self, settings: S) -> None:
        self.settings = settings

    @abstractmethod
    def plan(self, job: Job[S]) -> Pending[Plan]:
        """The shards, as small descriptors that `read` understands."""

    @abstractmethod
    def read(self, job: Job[S], shard: Any) -> Batch:
        """Reads and checks one shard. A batch with a blocking finding goes no further."""

    def steps(self) -> Mapping[str, Step[S]]:
        """The mappings and filters by name, in order. The run counts what each one leaves."""
        return {}

    @abstractmethod
    def match(self, batch: Batch) -> pl.DataFrame:
        """The match records, with the text columns `class` and `sample`.

        They may not depend on where the shards were cut, and every shard gives the same columns.
        """

    @abstractmethod
    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        """A small summary of one class, from all its records and the run's samples."""

    @abstractmethod
    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        """The result, from the summaries by class. A class without records has no summary."""

    def illustrate(
        self, job: Job[S], records: pl.LazyFrame, summaries: Mapping[str, Any], totals: Totals
    ) -> Sequence[Section]:
        """Sections of the page that go back to single samples."""
        return ()

    # Checks

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        """The checks on one shard's records, which catch a bug before it is published."""
        return ()

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        """The checks on the inputs that need all the shards."""
        return ()

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        """What the profile measures of `rows`, which are the batch's labels or predictions.

        That is `sample`, as a name or a row of the samples, `class`, and any of `score`, `length`,
        `width`, `height`, `range`, `speed` and `points`.
        """
        return named_columns(rows)

    # The metrics

    def scale(self, metric: str) -> Scale:
        """A metric's range, and which way is better."""
        return FRACTION

    def names(self) -> Names:
        return Names()

    # What makes two runs comparable

    def sources(self, job: Job[S]) -> Mapping[str, Sequence[str]]:
        """The files and folders that the run reads, by role. The run records their digests."""
        return job.sources()

    def scored_truth(self, job: Job[S]) -> Container[str] | None:
        """The files of the truth that count, where its folder may hold others. None is all."""
        return None

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame | None:
        """The part of the records that the truth alone decides. Comparable runs agree on it.

        Without it, they must have read the very same files as their truth.
        """
        return None
