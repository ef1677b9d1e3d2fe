"""What every stage of one evaluation is given, and the states that it passes through."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from highbeam.driver.stores import WORKING, TableStore
from highbeam.schemas import run
from highbeam.schemas.abilities import SecondPass
from highbeam.schemas.benchmark import Benchmark, Count, Job, Plan, Scores, Totals
from highbeam.schemas.checks import Finding
from highbeam.schemas.profile import Rule
from highbeam.schemas.run import Fingerprint


class RunPlan(NamedTuple):
    plan: Plan
    inputs: dict[str, Fingerprint]


@dataclass(frozen=True)
class MatchedRun:
    """A run whose shards are all written. If a check has `blocked` it, it is not scored."""

    records: Mapping[str, Mapping[str, int]]
    """By class, the number of rows in each table of match records. All are in order."""
    shards: int = 1
    counts: Sequence[Count] = ()
    tallies: Mapping[str, int] = field(default_factory=dict)
    facts: Mapping[str, Any] = field(default_factory=dict)
    inputs: dict[str, Fingerprint] = field(default_factory=dict)
    partial: bool = False
    findings: Sequence[Finding] = ()
    rules: Sequence[Rule] = ()
    blocked: bool = False


class ScoredRun(NamedTuple):
    """`scores` is None where nothing was safe to score. `findings` are those of all the stages."""

    run: MatchedRun
    scores: Scores | None
    findings: Sequence[Finding]


@dataclass(frozen=True)
class Evaluation:
    """With `checks_only` nothing is matched. With `metrics_only` nothing is profiled or drawn."""

    benchmark: Benchmark[Any]
    job: Job[Any]
    store: TableStore
    checks_only: bool = False
    metrics_only: bool = False

    def samples(self) -> pl.DataFrame:
        """The samples of all the shards, once those are added up."""
        return self.store.scan([run.SAMPLES]).collect()

    def totals(self, matched: MatchedRun) -> Totals:
        return Totals(self.samples(), matched.counts, matched.tallies, matched.facts)

    def scan_class(self, class_name: str, names: Iterable[str]) -> pl.LazyFrame:
        return self.store.scan(names).select(pl.lit(class_name).alias("class"), pl.all())

    def first_records(self, name: str) -> str:
        """Where the matching puts the table of records `name`. Only final ones are published."""
        return WORKING + name if isinstance(self.benchmark, SecondPass) else name
