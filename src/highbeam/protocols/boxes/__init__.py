"""Oriented 3D boxes, for indoor data sets and users' own."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from math import inf
from typing import Any, ClassVar

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection import curves
from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.box_tables import BOX, BoxShard, classes, filters, plan_boxes, read_boxes
from highbeam.detection.box_tables.columns import OF_SAMPLES
from highbeam.detection.box_tables.logs.report import pairing_sections, pairing_tables
from highbeam.detection.box_tables.mistakes import steps_with
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.diagnosis import Neighbours, neighbours_by_distance, neighbours_by_iou
from highbeam.detection.operating_points import at_score
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked, mean_over_hits
from highbeam.detection.scoring import LABELS
from highbeam.detection.view import (
    Matching,
    RecordColumns,
    from_the_vehicle,
    hit_of,
)
from highbeam.protocols.boxes import checks, matching
from highbeam.protocols.boxes.aph import heading_precision
from highbeam.protocols.boxes.report import ClassSummary, curve_sections, precision_table
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.schemas.benchmark import (
    ERROR,
    FRACTION,
    Batch,
    Job,
    Metrics,
    Plan,
    Scale,
    Scores,
    Step,
    Totals,
)
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending
from highbeam.schemas.profile import Rule


class Boxes(BoxBenchmark[BoxSettings]):
    """With thresholds by class the mean is over exactly those, and one without labels scores 0.
    Otherwise such a class has no AP, and with no other class there is no mean."""

    name = "boxes"
    title = "Oriented 3D boxes"
    input_help: ClassVar = {
        "truth": (
            "A table (CSV, Parquet, Feather or JSON Lines) with one row for each box, and the "
            "columns sample, class, x, y, z, length, width, height and yaw."
        ),
        "predictions": "A table with the same columns, and a score.",
        "split": (
            "Optional. A file with one sample id per line, or a table of all samples, which can "
            "also list those without objects."
        ),
    }
    Settings = BoxSettings
    columns = RecordColumns(
        internal=OF_SAMPLES,
        of_objects=(*BOX, "vx", "vy", "category"),
        of_labels=BOX,
    )

    def __init__(self, settings: BoxSettings) -> None:
        super().__init__(settings)
        self.skips_unlabelled = not settings.by_class
        if settings.by_distance:
            self.wording = self.wording._replace(
                on="within the threshold", near="within twice the threshold"
            )

    def plan(self, job: Job[BoxSettings]) -> Pending[Plan]:
        return plan_boxes(job)

    def read_boxes(self, job: Job[BoxSettings], shard: BoxShard) -> Batch:
        return read_boxes(replace(shard, samples=shard.samples.drop("timestamp", strict=False)))

    def steps(self) -> Mapping[str, Step[BoxSettings]]:
        return steps_with(checks.recognise_mistakes)

    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        return matching.match_by_iou(batch, self.settings)

    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        sizes = {"length": pl.col("dx"), "width": pl.col("dy"), "height": pl.col("dz")}
        return from_the_vehicle(samples, "sample") | sizes

    def matchings(self) -> Mapping[str, Matching]:
        errors = [*map(pl.col, ERRORS)] * self.settings.errors
        return {
            suffix: Matching(
                hit_of(f"outcome{suffix}"), pl.col(f"match{suffix}"), errors * (not number)
            )
            for number, suffix in enumerate(self.settings.suffixes)
        }

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return list(self.settings.by_class or sorted(present))

    def average_precision(self, ranked: Ranked) -> Floats:
        return curves.average_precision(ranked, self.settings.interpolation)

    def score(self, name: str, part: Part) -> Replicates:
        """An error is the mean over the matches that have it."""
        metrics, ranked = dict(super().score(name, part)), part.main
        if self.settings.errors:
            main, turned = self.settings.suffixes[0], ranked.values[ERRORS.index("aoe")]
            aph = heading_precision(ranked, turned, self.settings.interpolation)
            metrics[f"APH/{name}{main}"] = np.where(
                np.isnan(metrics[f"AP/{name}{main}"]), np.nan, aph
            )
        for error, values in zip(ERRORS * self.settings.errors, ranked.values, strict=False):
            metrics[f"{error.upper()}/{name}"] = mean_over_hits(ranked, values)
        return metrics

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        """A mean error is undefined while a class with labels has no match. It would gain by
        leaving that class out."""
        if not self.settings.errors:
            return super().over_classes(by_class)
        lost = sum((of[LABELS] > 0) & np.isnan(of[f"ATE/{name}"]) for name, of in by_class.items())
        errors = {
            f"m{error}": np.where(
                lost, np.nan, mean_of_known(of[f"{error}/{name}"] for name, of in by_class.items())
            )
            for error in map(str.upper, ERRORS)
        }
        main = self.settings.suffixes[0]
        aph = mean_of_known(of[f"APH/{name}{main}"] for name, of in by_class.items())
        return {**super().over_classes(by_class), f"mAPH{main}": aph, **errors}

    def score_scale(self, metric: str) -> Scale:
        return ERROR if metric.partition("/")[0].removeprefix("m").lower() in ERRORS else FRACTION

    def summarise(self, name: str, records: ClassRecords) -> Any:
        rankings = {suffix: Part(records)[suffix] for suffix in self.settings.suffixes}
        return ClassSummary(
            int(records.main.counted.sum()),
            len(records.scores),
            {suffix: curves.envelope(each) for suffix, each in rankings.items()},
            {suffix: at_score(each, -inf) for suffix, each in rankings.items()},
        )

    def report(self, metrics: Metrics, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return replace(
            super().report(metrics, summaries, totals),
            tables=[
                precision_table(metrics, summaries, self.settings),
                *classes.left_out_tables(totals),
                *pairing_tables(totals),
            ],
            sections=[*curve_sections(summaries, self.settings), *pairing_sections(totals)],
        )

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Neighbours]:
        threshold, from_above = self.settings.main_threshold, self.settings.criterion == "iou_bev"
        if self.settings.by_distance:
            return neighbours_by_distance(predictions, labels, threshold)
        return neighbours_by_iou(predictions, labels, threshold, from_above=from_above)

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return matching.check_matches(batch, records, self.settings)

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        yield from classes.check_classes(totals, self.settings)
        yield from checks.check_recall_slots(totals, self.settings)

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return filters.profiled(batch, rows, self.settings)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        ignore = pl.any_horizontal(pl.col("^outcome.*$") == "ignored")
        return records.filter(kind="label").select("class", "sample", *BOX, ignore=ignore)
