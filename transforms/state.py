"""What the graph knows of a run, at its start and as it goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from highbeam.schemas import run
from highbeam.schemas.benchmark import Benchmark, Count, Job, Plan, Totals
from highbeam.schemas.checks import Finding, Verdict
from highbeam.storage import files
from highbeam.storage.staging import Staging


@dataclass(frozen=True)
class Evaluation:
    """A run as it was launched. `stamps` are those of its inputs at that moment."""

    benchmark: Benchmark[Any]
    job: Job[Any]
    staging: Staging
    stamps: Mapping[str, str]
    checks_only: bool = False


@dataclass(frozen=True)
class State:
    """The small value that passes from stage to stage. Records stay in their files."""

    plan: Plan
    inputs: dict[str, run.Fingerprint]
    findings: Sequence[Finding]
    counts: Sequence[Count] = ()
    tallies: Mapping[str, int] = field(default_factory=dict)
    records: Mapping[str, Mapping[str, int]] = field(default_factory=dict)
    """By class, the number of rows in each file of match records."""
    verdicts: Sequence[Verdict] = ()

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    def totals(self, staging: Staging) -> Totals:
        samples = files.scan_parquet([staging.staged(run.SAMPLES)]).collect()
        return Totals(samples, self.counts, self.tallies, self.plan.facts)
