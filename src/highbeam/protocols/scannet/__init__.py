"""ScanNet instance segmentation: the average precision of point masks."""

from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.protocols.sample_files import SampleFiles
from highbeam.protocols.scannet import matching, reading, report, scores
from highbeam.protocols.scannet import settings as scannet
from highbeam.protocols.scannet.settings import ScanNetSettings
from highbeam.quality.coverage import check_any_label, check_any_prediction
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import (
    Batch,
    Benchmark,
    Job,
    Names,
    Plan,
    Scores,
    Step,
    Totals,
    Wording,
)
from highbeam.schemas.bootstrap import Statistics
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending
from highbeam.schemas.profile import Rule


class ScanNet(Benchmark[ScanNetSettings], Resampling):
    name = "scannet"
    title = "ScanNet instance segmentation"
    input_help: ClassVar = {
        "truth": (
            "A folder with a SCENE.txt for each scene. Each line is a vertex's label id times "
            "1000, plus its instance number."
        ),
        "predictions": (
            "A folder with a SCENE.txt for each scene. Each line has the relative path of a mask "
            "file, a label id and a confidence."
        ),
        "split": "Optional. A file with one scene name per line, such as scannetv2_val.txt.",
    }
    Settings = ScanNetSettings
    official = True
    samples_are_units = by_class = True
    wording = Wording(found="matched above IoU 0.5", class_metric="AP/{}", class_title="AP")

    def plan(self, job: Job[ScanNetSettings]) -> Pending[Plan]:
        return reading.plan_scenes(job)

    def read(self, job: Job[ScanNetSettings], shard: Sequence[SampleFiles]) -> Batch:
        return reading.read_scenes(job, shard)

    def steps(self) -> Mapping[str, Step[ScanNetSettings]]:
        return {"keep classes": matching.keep_classes, "drop small": matching.drop_small}

    def match(self, batch: Batch) -> pl.DataFrame:
        return matching.match_masks(batch)

    def combine(self, name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> Any:
        return scores.summarise_class(records)

    def finish(self, summaries: Mapping[str, Any], totals: Totals) -> Scores:
        metrics = scores.instance_metrics(summaries, self.settings)
        return Scores(
            metrics,
            report.HEADLINE,
            [report.class_table(summaries, metrics, self.settings)],
            report.sections(summaries),
            {scannet.OFFICIAL_OUTPUT: report.official_csv(metrics, self.settings)},
        )

    def check_records(self, batch: Batch, records: pl.DataFrame) -> Iterable[Finding]:
        return matching.check_matches(batch, records)

    def check_totals(self, totals: Totals) -> Iterable[Finding | Rule]:
        hint = "A truth file holds label id x 1000 + instance number, not label ids alone."
        yield check_any_label(totals.counts[-1].labels, totals, hint)
        yield check_any_prediction(totals, self.settings)

    def names(self) -> Names:
        return Names(list(scores.instance_metrics({}, self.settings)), slices=())

    def scored_truth(self, job: Job[ScanNetSettings]) -> Container[str]:
        return reading.scored_scenes(job)

    def truth_rows(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return _labels(records)

    def statistics(self, records: pl.LazyFrame, totals: Totals) -> Statistics:
        return scores.scene_statistics(records, totals)

    def label_outcomes(self, records: pl.LazyFrame) -> pl.LazyFrame:
        return _labels(records, pl.col("match@0.5").is_not_null().alias("found"))


def _labels(records: pl.LazyFrame, *more: pl.Expr) -> pl.LazyFrame:
    return records.filter(kind="label").select("class", "sample", "instance", "points", *more)
