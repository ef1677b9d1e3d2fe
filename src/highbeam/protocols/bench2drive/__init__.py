"""Bench2Drive: closed-loop driving, scored from the results of CARLA's leaderboard.

A sample is a route, a prediction is one drive of it, and a class is a scenario type. The results
are small and repeats may lie in any two files, so the plan reads them. Workers read the traces.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.protocols.bench2drive import matching, report, scores, validation
from highbeam.protocols.bench2drive.reading import inputs
from highbeam.protocols.bench2drive.settings import SLICED_BY, Bench2DriveSettings
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import (
    COUNT,
    PERCENT,
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scale,
    Scores,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending
from highbeam.schemas.slices import SLICES


class Bench2Drive(Benchmark[Bench2DriveSettings], Resampling):
    name = "bench2drive"
    title = "Bench2Drive closed-loop driving"
    input_help: ClassVar = {
        "truth": (
            "Optional. The routes XML, or a table with the columns route_id, town and "
            "scenario_type. It tells which routes are missing."
        ),
        "predictions": "A result JSON from CARLA's leaderboard evaluator, or a folder of them.",
        "split": "Not accepted. To score only some routes, list them in --truth.",
    }
    Settings = Bench2DriveSettings
    official = True
    unit, samples_are_units = "route", True
    wording = Wording(found="driven successfully")
    flattered_by: ClassVar = {
        "missing_samples": ("ability/*", "*_present", "comfort", "efficiency"),
        "uneven_repetitions": ("*",),
        "crashed_routes": ("efficiency",),
        "unusable_trace": ("comfort",),
        "unreadable_speed": ("efficiency",),
    }

    def plan(self, job: Job[Bench2DriveSettings]) -> Pending[Plan]:
        return inputs.plan(job)

    def read(self, job: Job[Bench2DriveSettings], shard: inputs.RouteShard) -> Batch:
        return inputs.read(shard, self.settings)

    def match(self, batch: Batch) -> pl.DataFrame:
        return matching.match_routes(batch.labels, batch.predictions)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return records.collect()

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        table = self.route_table(pl.concat(summaries.values()), totals)
        metrics, slices = scores.summarise_routes(table), scores.slice_routes(table)
        return Scores(
            metrics,
            report.HEADLINE,
            report.tables(metrics, table, self.settings),
            report.sections(table, slices),
            {SLICES: slices},
        )

    def route_table(self, records: pl.DataFrame, totals: Totals) -> pl.DataFrame:
        """A row for each route that the Driving Score divides by, sorted by name."""
        unnamed = totals.facts["unnamed_samples"]
        table = scores.tabulate_routes(records, unnamed, self.settings.traffic_signs_version)
        return scores.name_missing(table, totals.samples["sample"])

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return [validation.check_records(batch, records)]

    def scale(self, metric: str) -> Scale:
        return COUNT if metric in ("routes_scored", "efficiency") else PERCENT

    def names(self) -> Names:
        return Names(scores.METRICS, SLICED_BY)

    def sources(self, job: Job[Bench2DriveSettings]) -> Mapping[str, Sequence[str]]:
        return inputs.sources(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return matching.listed_routes(records).drop("found")

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return scores.pair_routes(self.route_table(records.collect(), totals))

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return matching.listed_routes(records)
