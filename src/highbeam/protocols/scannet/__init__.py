"""ScanNet instance segmentation: the average precision of point masks."""

from collections.abc import Iterator, Mapping

import polars as pl

from highbeam.formats.splits import paths_with_split
from highbeam.protocols.scannet import matching, report
from highbeam.protocols.scannet import settings as scannet
from highbeam.protocols.scannet.reading import plan_scenes, read_scenes, scored_scenes
from highbeam.protocols.scannet.scores import (
    ClassResult,
    instance_metrics,
    scene_statistics,
    summarise_class,
)
from highbeam.protocols.scannet.settings import ScanNetSettings
from highbeam.schemas.benchmark import FRACTION, Benchmark, Bootstrap, Scores, Totals
from highbeam.schemas.checks import Finding


def check_totals(totals: Totals, _: ScanNetSettings) -> Iterator[Finding]:
    kept = totals.counts[-1]
    yield scannet.NO_LABELS.found([] if kept.labels else ["--truth"], examined=1)
    yield scannet.NO_PREDICTIONS.found([] if kept.predictions else ["--predictions"], examined=1)


def finish(results: Mapping[str, ClassResult], _: Totals, settings: ScanNetSettings) -> Scores:
    metrics = instance_metrics(results, settings)
    return Scores(
        metrics,
        report.HEADLINE,
        [report.class_table(results, metrics, settings)],
        report.sections(results),
        {scannet.OFFICIAL_OUTPUT: report.official_csv(metrics, settings)},
    )


def _labels(records: pl.LazyFrame, *more: pl.Expr) -> pl.LazyFrame:
    return records.filter(kind="label").select("class", "sample", "instance", "points", *more)


BENCHMARK = Benchmark(
    name="scannet",
    title="ScanNet instance segmentation",
    settings=ScanNetSettings,
    sources=paths_with_split,
    scored_truth=scored_scenes,
    plan=plan_scenes,
    read=read_scenes,
    steps={"keep classes": matching.keep_classes, "drop small": matching.drop_small},
    check_totals=check_totals,
    match=matching.match_masks,
    check_records=matching.check_matches,
    combine=lambda _name, records, _samples, _settings: summarise_class(records),
    finish=finish,
    scale=lambda _: FRACTION,
    truth_rows=_labels,
    digests_truth=True,
    metric_names=lambda settings: instance_metrics({}, settings),
    slice_keys=lambda _: (),
    bootstrap=Bootstrap(
        unit="scene",
        statistics=scene_statistics,
        by_class=True,
        outcomes=lambda records, _: _labels(
            records, pl.col("match@0.5").is_not_null().alias("found")
        ),
        found="matched above IoU 0.5",
        class_metric=lambda _: "AP/{}",
    ),
)
