"""ScanNet instance segmentation: the average precision of point masks."""

from collections.abc import Iterator, Mapping

import polars as pl

from highbeam.metrics.instances import matching
from highbeam.metrics.instances.precision import (
    ClassResult,
    instance_metrics,
    scene_statistics,
    summarise_class,
)
from highbeam.readers.scannet import plan_scenes, read_scenes
from highbeam.reports import scannet as report
from highbeam.schemas import scannet
from highbeam.schemas.benchmark import FRACTION, Benchmark, Pairing, Scores, Totals
from highbeam.schemas.checks import Finding
from highbeam.schemas.scannet import ScanNetSettings


def _review(totals: Totals, _: ScanNetSettings) -> Iterator[Finding]:
    kept = totals.counts[-1]
    yield scannet.NO_INSTANCES.found([] if kept.labels else ["--truth"], examined=1)
    yield scannet.NO_PREDICTIONS.found([] if kept.predictions else ["--predictions"], examined=1)


def _finish(results: Mapping[str, ClassResult], _: Totals, settings: ScanNetSettings) -> Scores:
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
    plan=plan_scenes,
    read=read_scenes,
    steps={"keep classes": matching.keep_classes, "drop small": matching.drop_small},
    review=_review,
    match=matching.match_masks,
    verify=matching.verify_matches,
    combine=lambda _name, records, _samples, _settings: summarise_class(records),
    finish=_finish,
    scale=lambda _: FRACTION,
    truth_rows=_labels,
    metric_names=lambda settings: instance_metrics({}, settings),
    pairing=Pairing(
        unit="scene",
        statistics=scene_statistics,
        outcomes=lambda records, _: _labels(
            records, pl.col("matched_row@0.5").is_not_null().alias("found")
        ),
        found="matched above IoU 0.5",
    ),
)
