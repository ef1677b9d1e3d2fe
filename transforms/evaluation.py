"""What every transform of one evaluation is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from highbeam.schemas import run
from highbeam.schemas.benchmark import Benchmark, Job, Totals
from highbeam.storage import files
from highbeam.storage.staging import Staging
from highbeam.transforms.elements import MatchedRun


@dataclass(frozen=True)
class Evaluation:
    """A run as it was launched. `stamps` are those of its inputs at that moment."""

    benchmark: Benchmark[Any]
    job: Job[Any]
    staging: Staging
    stamps: Mapping[str, str]
    checks_only: bool = False

    def samples(self) -> pl.DataFrame:
        """The samples of all the shards, once those are added up."""
        return files.scan_parquet([self.staging.staged(run.SAMPLES)]).collect()

    def totals(self, matched: MatchedRun) -> Totals:
        return Totals(self.samples(), matched.totals.counts, matched.totals.tallies, matched.facts)
