"""A team's own 3D tracks, from flat tables: HOTA, CLEAR and Identity, with nothing filled in."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import polars as pl

from highbeam.plugin import (
    BOX,
    Batch,
    Column,
    Finding,
    Job,
    Pending,
    Plan,
    RecordColumns,
    Scores,
    Totals,
    plan_boxes,
    read_boxes,
)
from highbeam.protocols.tracks import checks
from highbeam.protocols.tracks.settings import TrackSettings
from highbeam.tracking import (
    OF_SAMPLES,
    OUTCOMES,
    SCORE,
    BoxShard,
    Similar,
    TrackBenchmark,
    by_distance,
    by_iou,
    check_tracks,
    classes,
    filters,
    from_the_vehicle,
    mistakes,
    pairing_sections,
    pairing_tables,
)

TRACK = Column("track", pl.String, fallbacks=["track_id", "tracking_id", "instance_token"])


class Tracks(TrackBenchmark[TrackSettings]):
    name = "tracks"
    title = "3D tracks"
    input_help: ClassVar = {
        "truth": (
            "A table (CSV, Parquet, Feather or JSON Lines) with one row for each box, and the "
            "columns sample, scene, timestamp, track, class, x, y, z, length, width, height and "
            "yaw."
        ),
        "predictions": (
            "A table with the same columns. It may leave out scene and timestamp, and may add a "
            "score."
        ),
        "split": (
            "Optional. A file with one sample id per line, or a table of all samples, which can "
            "also list those without objects."
        ),
    }
    Settings = TrackSettings
    columns = RecordColumns(
        internal=(*OF_SAMPLES, "timestamp", "time_s"),
        of_objects=(*BOX, "vx", "vy", "category"),
        of_labels=BOX,
        outcomes=OUTCOMES,
    )

    def plan(self, job: Job[TrackSettings]) -> Pending[Plan]:
        score = replace(SCORE, required=self.settings.min_score is not None)
        return plan_boxes(job, [TRACK], [TRACK, score], sequences=True)

    def read_tracks(self, job: Job[TrackSettings], shard: BoxShard) -> Batch:
        batch, time = read_boxes(shard), pl.col("time_ns")
        samples = batch.samples.with_columns(time_s=(time - time.min().over("scene")) / 1e9)
        return replace(batch, samples=samples)

    def steps(self) -> Mapping[str, Callable[[Batch, TrackSettings], Batch]]:
        return {
            "filter by score": filter_by_score,
            **mistakes.steps_with(checks.recognise_mistakes),
            "drop ignored labels": lambda batch, _: self.drop_ignored(batch, BOX),
            "check tracks": check_tracks,
        }

    def similar(self, labels: pl.DataFrame, predictions: pl.DataFrame) -> Similar:
        if self.settings.criterion == "center_distance":
            return by_distance(labels, predictions, zero_at_m=self.settings.zero_distance_m)
        return by_iou(labels, predictions, from_above=self.settings.criterion == "iou_bev")

    def view(self, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.LazyFrame:
        records = records.with_columns(**from_the_vehicle(samples, "sample"))
        distance = (pl.col("forward_m") ** 2 + pl.col("left_m") ** 2).sqrt()
        return records.with_columns(length="dx", width="dy", height="dz", distance=distance)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        scores = super().finish(summaries, totals)
        tables = [*scores.tables, *classes.left_out_tables(totals), *pairing_tables(totals)]
        return replace(
            scores, tables=tables, sections=[*scores.sections, *pairing_sections(totals)]
        )

    def check_totals(self, totals: Totals) -> Iterable[Finding]:
        return [*classes.check_classes(totals, self.settings), *checks.check_times(totals)]

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return filters.profiled(batch, rows, self.settings)


def filter_by_score(batch: Batch, settings: TrackSettings) -> Batch:
    if settings.min_score is None:
        return batch
    return batch.keeping(predictions=pl.col("score") >= settings.min_score)
