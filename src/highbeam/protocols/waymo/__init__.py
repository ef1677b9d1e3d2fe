"""Waymo Open Dataset 3D detection: AP and APH at two levels, by type and by range."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.box_tables import BOX, BoxShard
from highbeam.detection.class_records import ClassRecords, Columns, Part
from highbeam.detection.diagnosis import Neighbours, neighbours_by_iou
from highbeam.detection.view import (
    LABELLED,
    VIEWED_BOX,
    Matching,
    RecordColumns,
    Slicing,
    bands,
    hit_of,
)
from highbeam.protocols.waymo import checks, filters, scores
from highbeam.protocols.waymo.reading import inputs
from highbeam.protocols.waymo.records import check_records, match_records, truth_rows
from highbeam.protocols.waymo.report import present
from highbeam.protocols.waymo.settings import CLASSES, MIN_IOU, WaymoSettings
from highbeam.schemas.benchmark import (
    Batch,
    Job,
    Metrics,
    Plan,
    Scale,
    Scores,
    Step,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Replicates
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending
from highbeam.schemas.profile import Rule

POINT_COUNTS = (6, 20, 100)


class Waymo(BoxBenchmark[WaymoSettings]):
    name = "waymo"
    title = "Waymo 3D detection"
    input_help: ClassVar = {
        "truth": "An Objects file such as gt.bin, version 2 lidar_box files, or a table of boxes.",
        "predictions": (
            "An Objects file such as results.bin, a submission (.tar.gz or its folder), lidar_box "
            "files with scores, or a table of boxes with scores."
        ),
        "split": (
            "Optional. A file with one frame per line, written as SEGMENT/TIMESTAMP or as in your "
            "table's sample column."
        ),
    }
    Settings = WaymoSettings
    official = True
    skips_unlabelled = False
    columns = RecordColumns(
        internal=(LABELLED,), of_objects=(*BOX, "range"), of_labels=(*BOX, "level")
    )
    wording = Wording(
        found="matched at some cut-off",
        on="at the type's IoU (at level 2)",
        class_metric="aph_l2_{}",
        class_title="APH at level 2",
    )

    def plan(self, job: Job[WaymoSettings]) -> Pending[Plan]:
        return inputs.plan(job)

    def read_boxes(self, job: Job[WaymoSettings], shard: BoxShard) -> Batch:
        return inputs.read(job, shard)

    def steps(self) -> Mapping[str, Step[WaymoSettings]]:
        return {
            "map categories": filters.map_categories,
            "filter by points": filters.filter_by_points,
            "filter by score": filters.filter_by_score,
            "recognise mistakes": checks.recognise_mistakes,
        }

    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        return match_records(batch)

    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return dict(zip(VIEWED_BOX, map(pl.col, BOX), strict=True))

    def matchings(self) -> Mapping[str, Matching]:
        return {"": Matching(hit_of("outcome"), pl.col("match"))}

    def load(self, rows: pl.LazyFrame, samples: pl.DataFrame, **columns: Columns) -> ClassRecords:
        columns["of_predictions"] = [*columns.get("of_predictions", ()), *scores.OF_PREDICTIONS]
        columns["of_labels"] = [*columns.get("of_labels", ()), *scores.OF_LABELS]
        return scores.with_arrays(super().load(rows, samples, **columns))

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return CLASSES

    def score(self, name: str, part: Part) -> Replicates:
        return scores.score(name, part)

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        return scores.over_classes(by_class)

    def score_scale(self, metric: str) -> Scale:
        """The official area is summed in float32, so a perfect result has an AP of 1.0000001."""
        return Scale(high=1 + 1e-5)

    def summarise(self, name: str, records: ClassRecords) -> Any:
        return scores.summarise(records)

    def report(self, metrics: Metrics, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return present(metrics, summaries, totals.samples.height)

    def slicings(self) -> Sequence[Slicing]:
        points = bands(pl.col("points"), POINT_COUNTS)
        return [
            *super().slicings(),
            Slicing("level", pl.col("level"), side="label"),
            Slicing("points", points, side="label", title="lidar points"),
        ]

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Neighbours]:
        return neighbours_by_iou(predictions, labels, MIN_IOU.__getitem__)

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return check_records(batch, records)

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        return checks.check_totals(totals, self.settings)

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return filters.profiled(rows)

    def sources(self, job: Job[WaymoSettings]) -> Mapping[str, Sequence[str]]:
        return inputs.sources(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return truth_rows(records)
