"""Argoverse 2 3D detection: AP, three errors and CDS over 26 classes, out to 150 m."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import polars as pl

from highbeam.plugin import (
    BOX,
    Batch,
    BoxBenchmark,
    Finding,
    Job,
    Matching,
    Part,
    Pending,
    Plan,
    Ranked,
    RecordColumns,
    Scale,
    Scores,
    Totals,
    Wording,
    check_any_label,
    check_any_prediction,
    neighbours_by_distance,
    precision_at,
)
from highbeam.protocols.av2 import filters, reading, scores
from highbeam.protocols.av2.logs import find_logs
from highbeam.protocols.av2.matching import match_by_center_distance
from highbeam.protocols.av2.rotations import Floats
from highbeam.protocols.av2.settings import CLASSES, ERRORS_WITHIN_M, THRESHOLDS_M, Av2Settings

_SIZES = {"length": pl.col("dx"), "width": pl.col("dy"), "height": pl.col("dz")}


class Av2(BoxBenchmark[Av2Settings]):
    name = "av2"
    title = "Argoverse 2 3D detection"
    input_help: ClassVar = {
        "truth": (
            "The folder of a split, such as sensor/val, with one folder for each log. The sensor "
            "data is not needed."
        ),
        "predictions": (
            "The official Feather table of detections, or the same columns in CSV or Parquet."
        ),
        "split": "Optional. A file with one sweep per line, written as LOG_ID/TIMESTAMP_NS.",
    }
    Settings = Av2Settings
    official = True
    skips_unlabelled = False
    planning_rounds = 2
    columns = RecordColumns(
        internal=("timestamp_ns", "labelled"),
        of_objects=BOX,
        of_labels=(*BOX, "points"),
        outcomes=("partner", "apart_m"),
    )
    wording = Wording(
        "matched within 2 m", "within 2 m", "within 4 m", class_metric="CDS/{}", class_title="CDS"
    )

    def plan(self, job: Job[Av2Settings]) -> Pending[Plan]:
        return reading.plan(job)

    def read_boxes(self, job: Job[Av2Settings], shard: reading.Shard) -> Batch:
        return reading.read(shard)

    def steps(self) -> Mapping[str, Any]:
        return filters.steps(self.settings)

    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        return match_by_center_distance(batch)

    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        pose = {"forward_m": "x", "left_m": "y", "up_m": "z", "heading": "yaw"}
        return {name: pl.col(own) for name, own in pose.items()} | _SIZES

    def matchings(self) -> Mapping[str, Matching]:
        def within(metres: float) -> Matching:
            hit = (pl.col("apart_m") < metres).fill_null(False)
            errors = [pl.col(name.lower()) for name in scores.WORST_ERRORS]
            return Matching(hit, pl.when(hit).then("partner"), errors * (metres == ERRORS_WITHIN_M))

        return {ending: within(metres) for ending, metres in THRESHOLDS_M.items()}

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return CLASSES

    @property
    def recalls(self) -> Floats:
        return np.linspace(0, 1, self.settings.recall_samples)

    def average_precision(self, ranked: Ranked) -> Floats:
        return np.asarray(precision_at(ranked, self.recalls).mean(axis=1))

    def score(self, name: str, part: Part) -> Mapping[str, Floats]:
        aps = {ending: self.average_precision(part[ending]) for ending in THRESHOLDS_M}
        return scores.score(name, aps, part.main)

    def over_classes(self, by_class: Mapping[str, Mapping[str, Floats]]) -> Mapping[str, Floats]:
        return scores.over_classes(by_class)

    def score_scale(self, metric: str) -> Scale:
        worst = scores.WORST_ERRORS.get(metric.partition("/")[0])
        return Scale(high=worst, higher_is_better=False) if worst else Scale()

    def summarise(self, name: str, records: Any) -> scores.ClassSummary:
        return scores.summarise(name, Part(records).main, self.recalls)

    def report(
        self, metrics: Mapping[str, float | None], summaries: Mapping[str, Any], totals: Totals
    ) -> Scores:
        return scores.present(metrics, summaries)

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Any]:
        return neighbours_by_distance(
            predictions, labels, lambda _: ERRORS_WITHIN_M, from_above=False
        )

    def check_totals(self, totals: Totals) -> Iterable[Finding]:
        hint = "A label counts if it is of a scored class, has a lidar point, and is within reach."
        yield check_any_label(totals.counts[-1].labels, totals, hint)
        yield check_any_prediction(totals, self.settings)

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return {**super().profile(batch, rows), **_SIZES, "range": filters.RANGE}

    def sources(self, job: Job[Av2Settings]) -> Mapping[str, Sequence[str]]:
        logs = find_logs(job.required_truth).values()
        paths = [path for log in logs for path in log.needed(self.settings.roi).values() if path]
        return {**job.sources(), "truth": paths}

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return records.filter(kind="label").select("class", "sample", *BOX)

    def write_predictions(self, folder: str, part: int, tables: Mapping[str, pl.DataFrame]) -> None:
        sweeps = reading.with_log_and_time(pl.DataFrame({"sample": list(tables)}, {"sample": str}))
        named = {
            name: tables[name].with_columns(log_id=pl.lit(log), timestamp_ns=pl.lit(time, pl.Int64))
            for name, log, time in sweeps.rows()
            if tables[name].height
        }
        super().write_predictions(folder, part, named)
