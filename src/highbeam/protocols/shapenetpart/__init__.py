"""ShapeNetPart part segmentation: instance and class mIoU."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.protocols.sample_files import SampleFiles
from highbeam.protocols.shapenetpart import reading, report, scores
from highbeam.protocols.shapenetpart.settings import ShapeNetPartSettings
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import (
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scores,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending


class ShapeNetPart(Benchmark[ShapeNetPartSettings], Resampling):
    name = "shapenetpart"
    title = "ShapeNetPart part segmentation"
    input_help: ClassVar = {
        "truth": (
            "A folder with a .txt file for each shape. Each line is a point, with its part in the "
            "last column."
        ),
        "predictions": (
            "A folder with the same file names: .txt with one part per line, or .npy with parts or "
            "logits."
        ),
        "split": (
            "Optional. test, val or train, or a file that lists shapes, in JSON or one per line."
        ),
    }
    Settings = ShapeNetPartSettings
    official = True
    unit, samples_are_units = "shape", True
    wording = Wording(class_metric="mIoU/{}", class_title="mIoU")

    def plan(self, job: Job[ShapeNetPartSettings]) -> Pending[Plan]:
        return reading.plan_shapes(job)

    def read(self, job: Job[ShapeNetPartSettings], shard: Sequence[SampleFiles]) -> Batch:
        return reading.read_shapes(job, shard)

    def match(self, batch: Batch) -> pl.DataFrame:
        return scores.score_parts(batch)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return scores.summarise_category(records)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        metrics = scores.part_metrics(summaries, self.settings)
        tables = [report.category_table(summaries, metrics)]
        return Scores(metrics, report.HEADLINE, tables, report.sections(summaries))

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return scores.check_parts(batch, records)

    def names(self) -> Names:
        return Names(list(scores.part_metrics({}, self.settings)), slices=())

    def scored_truth(self, job: Job[ShapeNetPartSettings]) -> Container[str]:
        return reading.scored_shapes(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return records.select("class", "sample", "part", "label_points")

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return scores.shape_statistics(records)
