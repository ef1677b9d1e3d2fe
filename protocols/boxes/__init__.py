"""Oriented 3D boxes by IoU, for indoor data sets and users' own."""

from collections.abc import Mapping
from math import inf

import polars as pl

from highbeam.formats.splits import paths_with_split
from highbeam.protocols.boxes import checks, filters
from highbeam.protocols.boxes.matching import check_matches, match_by_iou
from highbeam.protocols.boxes.reading import plan_boxes, read_boxes
from highbeam.protocols.boxes.report import curve_sections, precision_table
from highbeam.protocols.boxes.resampling import BOOTSTRAP
from highbeam.protocols.boxes.scores import ClassSummary, box_metrics, summarise_class
from highbeam.protocols.boxes.settings import BOX, BoxSettings
from highbeam.schemas.benchmark import FRACTION, Benchmark, Scores, Totals


def finish(summaries: Mapping[str, ClassSummary], _: Totals, settings: BoxSettings) -> Scores:
    metrics = box_metrics(summaries, settings)
    return Scores(
        metrics,
        headline={f"mAP{suffix}": f"mAP{suffix}" for suffix in settings.suffixes},
        tables=[precision_table(metrics, summaries, settings)],
        sections=curve_sections(summaries, settings),
    )


def metric_names(settings: BoxSettings) -> list[str]:
    names = ["mAP", *(f"AP/{name}" for name in settings.iou_per_class or ["*"])]
    return [name + suffix for suffix in settings.suffixes for name in names]


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    ignore = pl.any_horizontal(pl.col("^outcome.*$") == "ignored")
    return records.filter(kind="label").select("class", "sample", *BOX, ignore=ignore)


BENCHMARK = Benchmark(
    name="boxes",
    title="Oriented 3D boxes by IoU",
    settings=BoxSettings,
    sources=paths_with_split,
    plan=plan_boxes,
    planning_rounds=1,
    read=read_boxes,
    steps={**filters.STEPS, "check conventions": checks.check_conventions},
    check_totals=checks.check_classes,
    match=match_by_iou,
    check_records=check_matches,
    combine=lambda _, records, samples, settings: summarise_class(records, samples, settings),
    finish=finish,
    scale=lambda _: FRACTION,
    truth_rows=truth_rows,
    unnamed_samples=lambda split, _: 0 if split else inf,
    bootstrap=BOOTSTRAP,
    metric_names=metric_names,
    slice_keys=lambda _: (),
)
