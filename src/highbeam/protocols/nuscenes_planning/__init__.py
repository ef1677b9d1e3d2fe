"""nuScenes open-loop planning: L2 and collision rate, as UniAD, VAD and SparseDrive define them.

A prediction is a path of six positions. A class is a protocol, so each has its own records.
"""

from collections.abc import Mapping, Sequence
from functools import partial
from math import inf
from typing import ClassVar

import polars as pl

from highbeam import plugin
from highbeam.protocols.nuscenes.preparation import PreparedTables
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes_planning import pictures, reading, report, scores
from highbeam.protocols.nuscenes_planning.reading import Job
from highbeam.protocols.nuscenes_planning.records import collision_free, score_steps, truth_rows
from highbeam.protocols.nuscenes_planning.settings import PlanningSettings

Summaries = Mapping[str, pl.DataFrame]


class NuScenesPlanning(plugin.Benchmark[PlanningSettings], plugin.Resampling, PreparedTables):
    name = "nuscenes-planning"
    title = "nuScenes open-loop planning"
    input_help: ClassVar = {
        "truth": (
            "The nuScenes data root or its version folder, or the folder that `highbeam prepare` "
            "wrote."
        ),
        "predictions": (
            "A JSON file that maps each sample token to six [x, y] positions, or a table with the "
            "columns sample, step, x and y. Positions are in metres in the lidar's frame, with x "
            "to the right and y forward."
        ),
        "split": (
            "Optional. An official split such as val or mini_val, or a file of scene names or "
            "sample tokens. By default, every labelled sample."
        ),
    }
    Settings = PlanningSettings
    official = True
    planning_rounds = inputs.PLANNING_ROUNDS
    wording = plugin.Wording(found="a step without a collision")

    def plan(self, job: Job) -> plugin.Pending[plugin.Plan]:
        return reading.plan(job)

    def read(self, job: Job, shard: reading.Shard) -> plugin.Batch:
        return reading.read(job, shard)

    def match(self, batch: plugin.Batch) -> pl.DataFrame:
        paths = reading.as_paths(batch.predictions)
        return pl.concat(score_steps(name, batch.arrays, paths) for name in self.settings.protocols)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.DataFrame:
        return scores.tabulate(name, records)

    def finish(self, summaries: Summaries, totals: plugin.Totals) -> plugin.Scores:
        return report.finish(summaries, totals.samples, self.settings.protocols)

    def illustrate(
        self, job: Job, records: pl.LazyFrame, summaries: Summaries, totals: plugin.Totals
    ) -> Sequence[plugin.Section]:
        steps, revisit = records.collect(), partial(reading.revisit, job)
        return [
            report.what_was_hit(steps, self.settings.protocols),
            *pictures.worst_samples(steps, totals.samples, revisit),
        ]

    def profile(self, batch: plugin.Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        kind = pl.col("category") if "category" in rows else pl.lit("step")
        return {"sample": pl.col("sample"), "class": kind}

    def scale(self, metric: str) -> plugin.Scale:
        return plugin.Scale(high=inf if "/l2_" in metric else 1.0, higher_is_better=False)

    def names(self) -> plugin.Names:
        return plugin.Names(scores.metric_names(self.settings.protocols), scores.SLICED_BY)

    def sources(self, job: Job) -> Mapping[str, Sequence[str]]:
        return inputs.sources(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return truth_rows(records)

    def statistics(
        self, records: pl.LazyFrame, totals: plugin.Totals
    ) -> Mapping[str | None, plugin.Statistic]:
        figures = [scores.tabulate(name, records) for name in self.settings.protocols]
        return scores.by_scene(scores.sample_table(totals.samples, figures))

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return collision_free(records)
