"""What every transform of one evaluation is given."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import polars as pl

from highbeam.schemas import run
from highbeam.schemas.benchmark import Benchmark, Job, Totals
from highbeam.schemas.profile import CLASSES, SAMPLES, profile_file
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

    def first_records(self, name: str) -> str:
        """Where the matching writes a file of records. Only final ones are staged."""
        if self.benchmark.second_pass:
            return self.staging.private("first pass", name)
        return self.staging.staged(name)

    def profile(self, matched: MatchedRun) -> dict[str, pl.DataFrame]:
        """The tables that the shards gave, unless a check has blocked the run."""
        tables = () if matched.blocked or not matched.totals.shards else (SAMPLES, CLASSES)
        paths = {table: self.staging.staged(profile_file(table)) for table in tables}
        return {table: files.scan_parquet([path]).collect() for table, path in paths.items()}

    def totals(self, matched: MatchedRun) -> Totals:
        return Totals(self.samples(), matched.totals.counts, matched.totals.tallies, matched.facts)
