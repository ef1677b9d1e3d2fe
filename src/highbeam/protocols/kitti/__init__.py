"""KITTI object detection: 2D, orientation, bird's-eye view and 3D, at three difficulties."""

from collections.abc import Collection, Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.curves import average_precision
from highbeam.detection.diagnosis import Neighbours, neighbours_by_iou
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked
from highbeam.detection.view import Matching, RecordColumns, Slicing, bands
from highbeam.protocols.kitti import matching, reading, roles, scores, validation, view
from highbeam.protocols.kitti.report import present
from highbeam.protocols.kitti.settings import CLASSES, IMAGE_BOX, KittiSettings
from highbeam.schemas.benchmark import (
    FRACTION,
    PERCENT,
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

TRUNCATIONS = (0.15, 0.3)


class Kitti(BoxBenchmark[KittiSettings]):
    """The main matching is that of 3D at hard, in which every label counts that counts anywhere."""

    name = "kitti"
    title = "KITTI object detection"
    input_help: ClassVar = {
        "truth": "The label_2 folder, with one NNNNNN.txt for each frame.",
        "predictions": (
            "A folder with one NNNNNN.txt for each frame, in the label format with a score at the "
            "end of each line."
        ),
        "split": (
            "Optional. A file with one frame id per line, such as ImageSets/val.txt. By default, "
            "every labelled frame."
        ),
    }
    Settings = KittiSettings
    official = True
    unit = "drive"
    skips_unlabelled = False
    columns = RecordColumns(
        of_samples=("drive",),
        of_objects=("type", "alpha", *IMAGE_BOX, "h", "w", "l", "x", "y", "z", "ry"),
        of_labels=("line", "type", "truncation", "occlusion", "x", "y", "z"),
    )
    wording = Wording(
        found="matched in 3D at hard",
        on="above the class's 3D IoU (at the hard difficulty)",
        class_metric="{}_3d/moderate_R40",
        class_title="3D AP, moderate, R40",
        recall_metric="recall_3d",
    )

    def plan(self, job: Job[KittiSettings]) -> Pending[Plan]:
        return reading.plan_frames(job)

    def read_boxes(self, job: Job[KittiSettings], shard: Sequence[reading.Frame]) -> Batch:
        return reading.read_frames(job, shard)

    def steps(self) -> Mapping[str, Step[KittiSettings]]:
        return {
            "check objects": validation.check_objects,
            "recognise mistakes": validation.recognise_mistakes,
            "tally support": roles.tally_support,
            "assign classes": roles.assign_classes,
        }

    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        return matching.match_frames(batch, self.settings)

    def objects(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return view.objects(records)

    def box(self, samples: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return view.box()

    def matchings(self) -> Mapping[str, Matching]:
        return view.matchings()

    def classes(self, present: Collection[str], /) -> Sequence[str]:
        return CLASSES

    def average_precision(self, ranked: Ranked) -> Floats:
        return average_precision(ranked, "r40")

    def score(self, name: str, part: Part) -> Replicates:
        return scores.score(name, part)

    def over_classes(self, by_class: Mapping[str, Replicates]) -> Replicates:
        return scores.over_classes(by_class)

    def unsupported(self, totals: Totals) -> Collection[str]:
        return scores.unsupported(totals)

    def score_scale(self, metric: str) -> Scale:
        return FRACTION if metric.startswith(self.wording.recall_metric) else PERCENT

    def summarise(self, name: str, records: ClassRecords) -> Any:
        return scores.summarise(records)

    def report(self, metrics: Metrics, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        return present(metrics, summaries, self.settings)

    def slicings(self) -> Sequence[Slicing]:
        occlusion = pl.col("occlusion").cast(pl.Int64, strict=False)
        return [
            *super().slicings(),
            Slicing("occlusion", occlusion, side="label"),
            Slicing("truncation", bands(pl.col("truncation"), TRUNCATIONS), side="label"),
        ]

    def neighbours(self, predictions: pl.DataFrame, labels: pl.DataFrame) -> Iterable[Neighbours]:
        return neighbours_by_iou(
            predictions, labels, lambda name: self.settings.min_overlap(name, "3d")
        )

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return matching.check_records(batch, records)

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        return validation.check_support(totals)

    def profile(self, batch: Batch, rows: pl.DataFrame) -> Mapping[str, pl.Expr]:
        return roles.profiled(rows)

    def sources(self, job: Job[KittiSettings]) -> Mapping[str, Sequence[str]]:
        return reading.sources(job)

    def scored_truth(self, job: Job[KittiSettings]) -> Container[str]:
        return reading.scored_labels(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return matching.truth_rows(records)

    def write_predictions(self, folder: str, part: int, tables: Mapping[str, pl.DataFrame]) -> None:
        reading.write_results(folder, tables)
