"""The one shape that every benchmark has.

    plan -> read -> steps -> match -> records by class -> combine -> finish -> checks -> publish

A benchmark whose records depend on the whole run has a `SecondPass` before the combining.

A benchmark supplies plain functions, and the graph in `pipelines/evaluate/` runs them. Any of
them may raise `InputError` for an input that cannot be read; whatever a check can describe is
returned as a `Finding` instead.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from math import ceil, inf
from typing import Any, Generic, TypeVar

import polars as pl

from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Section, Table
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending
from highbeam.schemas.profile import Rule, Suite
from highbeam.schemas.settings import Settings

S = TypeVar("S", bound=Settings)
T = TypeVar("T")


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

    def __post_init__(self) -> None:
        if self.shards is not None and self.shards < 1:
            raise InputError(f"The number of shards is {self.shards}, and must be at least 1.")

    @property
    def required_truth(self) -> str:
        if self.truth is None:
            raise InputError("This benchmark needs --truth.")
        return self.truth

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


@dataclass(frozen=True)
class Scale:
    """The range of a metric, and which way is better."""

    low: float = 0.0
    high: float = 1.0
    higher_is_better: bool = True


FRACTION = Scale()
PERCENT = Scale(high=100.0)
COUNT = Scale(high=inf)
ERROR = Scale(high=inf, higher_is_better=False)


@dataclass(frozen=True, kw_only=True)
class Bootstrap(Generic[S]):
    """How a comparison gets its intervals, and its labels lost and gained."""

    unit: str
    """What is resampled, as a noun that takes an s: `scene`, `route`. If the run's samples have a
    column of this name, it tells each sample's unit."""

    unit_otherwise: str = ""
    """Where a setting gives that column, the noun for a sample, which is resampled without it."""

    pool_unnamed: bool = False
    """Whether the samples without a unit form one together. Otherwise each is its own."""

    if_unnamed: str = ""
    """The warning to give when there are such samples."""

    statistics: Callable[[pl.LazyFrame, Totals, S], Statistics]
    """From all the records, or with `by_class` from those of one class."""

    by_class: bool = False
    """For a benchmark with a record per object, whose runs may be too large to hold."""

    outcomes: Callable[[pl.LazyFrame, S], pl.LazyFrame] | None = None
    """A row for each label that counts: `class`, `sample`, the Boolean `found`, perhaps its `row`,
    and whatever else the truth says of it."""

    found: str = "found"
    """What `found` means, to complete "Labels ...": "matched within 2 m"."""

    class_metric: Callable[[S], str] | None = None
    """The metric to chart by class, with `{}` for the class's name: `map_{}`."""


@dataclass(frozen=True, kw_only=True)
class SecondPass(Generic[S]):
    """For records that depend on something which only all the shards together can tell."""

    decide: Callable[[str, pl.LazyFrame, pl.DataFrame, S], Any]
    """Something small, such as a threshold, from the same arguments as `Benchmark.combine`."""

    revise: Callable[[pl.DataFrame, Any, S], pl.DataFrame]
    """The final records of one class in one shard, from the first ones and that class's decision.
    They are as many as before."""


@dataclass(frozen=True, kw_only=True)
class Preparation:
    """How `highbeam prepare` keeps a truth that is slow to read."""

    settings: type[Settings]

    sources: Callable[[str, str | None], Sequence[str]]
    """The files to read, from the truth and the split. Refuses a truth that needs no preparing."""

    plan: Callable[[str, str | None, Any, str, str], Pending[Any]]
    """Takes the truth, the split, the settings, a scratch folder, and the folder to fill."""

    planning_rounds: int

    manifest: Callable[[Any, str, dict[str, Any]], object]
    """`truth.json`, from the result of `plan`, the run's id and the digests of the files."""


def given_paths(job: Job[Any]) -> dict[str, list[str]]:
    """The usual `Benchmark.sources`: the truth and the predictions, as they were given."""
    return {"truth": [job.required_truth], "predictions": [job.predictions]}


def _as_planned(_: str | None, facts: Mapping[str, Any]) -> float:
    return float(facts.get("unnamed_samples", 0))


def _nothing(*_: object) -> Iterable[Any]:
    return ()


def named_columns(_: Batch, rows: pl.DataFrame, __: object) -> dict[str, pl.Expr]:
    """The usual `Benchmark.profile`."""
    return {name: pl.col(name) for name in ("sample", "class", "score", "points") if name in rows}


@dataclass(frozen=True, kw_only=True)
class Benchmark(Generic[S]):
    """A protocol, as the functions that the graph calls, in the order that it calls them."""

    name: str
    title: str
    settings: type[S]

    sources: Callable[[Job[S]], Mapping[str, Sequence[str]]] = given_paths
    """The files and folders that the run reads, by role. The graph fingerprints them."""

    scored_truth: Callable[[Job[S]], Container[str] | None] = lambda _: None
    """The files of the truth to fingerprint, where its folder may hold others. None is all."""

    plan: Callable[[Job[S]], Pending[Plan]]
    planning_rounds: int = 0
    """The most rounds of workers that `plan` asks for."""

    read: Callable[[Job[S], Any], Batch]
    """Reads and checks one shard. A batch with a blocking finding goes no further."""

    steps: Mapping[str, Callable[[Batch, S], Batch]] = field(default_factory=dict)
    """Mappings and filters, in order. Each becomes a transform of that name."""

    profile: Callable[[Batch, pl.DataFrame, S], Mapping[str, pl.Expr]] = named_columns
    """What the profile measures of the labels or the predictions, before and after each step:
    `sample`, as a name or a row of the samples, `class`, and any of `score`, `length`, `width`,
    `height`, `range`, `speed` and `points`."""

    rules: Callable[[S], Iterable[Rule]] = _nothing
    """The input checks that are expectations on the profile."""

    check_totals: Callable[[Totals, S], Iterable[Finding]] = _nothing
    """The input checks that need the totals of all the shards."""

    match: Callable[[Batch, S], pl.DataFrame]
    """The match records, with the text columns `class` and `sample`. They may not depend on where
    the shards were cut, and every shard gives the same columns and types."""

    check_records: Callable[[Batch, pl.DataFrame, S], Iterable[Finding]] = _nothing
    """The result checks on one shard's records."""

    second_pass: SecondPass[S] | None = None

    combine: Callable[[str, pl.LazyFrame, pl.DataFrame, S], Any]
    """A small summary of one class, from its name, all its records and the run's samples."""

    finish: Callable[[Mapping[str, Any], Totals, S], Scores]
    """The result, from the summaries by class. A class without records has no summary."""

    illustrate: (
        Callable[[Job[S], pl.LazyFrame, Mapping[str, Any], Totals], Sequence[Section]] | None
    ) = None
    """Report sections that go back to single samples, from all the records and the summaries."""

    scale: Callable[[str], Scale]
    """The scale of a metric, by its name."""

    truth_rows: Callable[[pl.LazyFrame], pl.LazyFrame]
    """The part of the records that the truth alone decides. Comparable runs agree on it."""

    digests_truth: bool = False
    """Whether the samples have a `truth_digest`, of what else in the truth decides a score."""

    unnamed_samples: Callable[[str | None, Mapping[str, Any]], float] = _as_planned
    """How many samples a run covers without listing them, from its split and its facts: those that
    only predictions would name. A comparable run may list that many more."""

    bootstrap: Bootstrap[S] | None = None
    """Without it, a comparison has changes and gates, and no intervals."""

    metric_names: Callable[[S], Iterable[str]] | None = None
    """Every metric of a run or a slice, with `*` for a part that the data decides: `AP/*@0.5`. With
    it, a misspelt gate is refused before the evaluation rather than after."""

    slice_keys: Callable[[S], Iterable[str]] | None = None
    """Likewise for the slices, each name up to its `=`: `night`, `scene`."""

    sample_columns: Callable[[S], Iterable[str]] | None = None
    """Likewise for what may describe a sample, so that a misspelt expectation is refused early."""

    write_predictions: Callable[[str, int, Mapping[str, pl.DataFrame]], None] | None = None
    """For `highbeam.beam.Evaluate`: stores the n-th part of the predictions, which are tables by
    sample, in a folder that then serves as `Job.predictions`."""

    preparation: Preparation | None = None
    """Without it, the truth is read as it is, and `highbeam prepare` refuses the benchmark."""
