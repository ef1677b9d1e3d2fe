"""nuScenes tracking: AMOTA, AMOTP and the CLEAR MOT figures.

The first pass matches each scene at every score. The thresholds then follow from all the scenes,
and the second pass gives each record its event at the threshold that is reported.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.box_tables.logs.report import pairing_sections, pairing_tables
from highbeam.detection.tags import OPPOSITES
from highbeam.formats.tables.writing import write_part
from highbeam.protocols.nuscenes import filters
from highbeam.protocols.nuscenes.preparation import PreparedTables
from highbeam.protocols.nuscenes.reading import inputs
from highbeam.protocols.nuscenes_tracking import checks, reading, report, scores, tracks
from highbeam.protocols.nuscenes_tracking.records import (
    label_outcomes,
    match_records,
    truth_rows,
    with_events,
)
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.schemas.abilities import Delivery, Resampling, SecondPass
from highbeam.schemas.benchmark import (
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scale,
    Scores,
    Step,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Section
from highbeam.schemas.planning import Pending
from highbeam.schemas.profile import Rule


class NuScenesTracking(
    Benchmark[TrackingSettings], SecondPass, Resampling, PreparedTables, Delivery
):
    name = "nuscenes-tracking"
    title = "nuScenes tracking"
    input_help: ClassVar = {
        "truth": (
            "The nuScenes data root or its version folder, or the folder that `highbeam prepare` "
            "wrote. A table of boxes with track ids also works."
        ),
        "predictions": (
            "The official tracking submission JSON, or a table of boxes with scores and track ids."
        ),
        "split": (
            "Optional. An official split such as val or mini_val, or a file of scene names or "
            "sample tokens. By default, every labelled sample."
        ),
    }
    Settings = TrackingSettings
    official = True
    planning_rounds = inputs.PLANNING_ROUNDS
    by_class = True
    wording = Wording(
        found="tracked at the reported threshold", class_metric="amota_{}", class_title="AMOTA"
    )

    def plan(self, job: Job[TrackingSettings]) -> Pending[Plan]:
        return reading.plan(job)

    def read(self, job: Job[TrackingSettings], shard: inputs.NuScenesShard) -> Batch:
        return reading.read(job, shard)

    def steps(self) -> Mapping[str, Step[TrackingSettings]]:
        return {
            "recognise mistakes": checks.recognise_mistakes,
            **filters.FILTERS,
            "average scores": tracks.average_scores,
            "fill gaps": tracks.fill_gaps,
        }

    def match(self, batch: Batch) -> pl.DataFrame:
        return match_records(batch, self.settings)

    def decide(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> float:
        return scores.reported_threshold(records, samples, self.settings)

    def revise(self, records: pl.DataFrame, decision: float) -> pl.DataFrame:
        return with_events(records, decision)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return scores.combine(records, samples, self.settings)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        result = report.finish(summaries, totals, self.settings)
        tables, sections = pairing_tables(totals), pairing_sections(totals)
        return replace(
            result, tables=[*result.tables, *tables], sections=[*result.sections, *sections]
        )

    def illustrate(
        self,
        job: Job[TrackingSettings],
        records: pl.LazyFrame,
        summaries: Mapping[str, Any],
        totals: Totals,
    ) -> Sequence[Section]:
        return report.worst_tracks(records)

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return checks.check_records(batch, records)

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        return [*checks.check_totals(totals, self.settings), *checks.rules(self.settings)]

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return filters.profiled(batch, rows, self.settings)

    def scale(self, metric: str) -> Scale:
        return scores.scale(metric)

    def names(self) -> Names:
        slices = [*reading.sample_columns(self.settings), *OPPOSITES.values()]
        return Names(list(scores.metric_names(self.settings)), slices)

    def sources(self, job: Job[TrackingSettings]) -> Mapping[str, Sequence[str]]:
        return inputs.sources(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return truth_rows(records)

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return scores.statistics(records, totals, self.settings)

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return label_outcomes(records)

    def write_predictions(self, folder: str, part: int, tables: Mapping[str, pl.DataFrame]) -> None:
        write_part(folder, part, tables)
