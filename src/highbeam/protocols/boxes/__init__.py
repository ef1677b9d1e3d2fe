"""Oriented 3D boxes, for indoor data sets and users' own."""

from math import inf

import polars as pl

from highbeam.detection.benchmark import box_benchmark
from highbeam.detection.box_tables import BOX
from highbeam.protocols.boxes import checks, filters
from highbeam.protocols.boxes.matching import check_matches, match_by_iou
from highbeam.protocols.boxes.reading import plan_boxes, read_boxes
from highbeam.protocols.boxes.scores import BoxProtocol, scale
from highbeam.protocols.boxes.settings import BoxSettings


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    ignore = pl.any_horizontal(pl.col("^outcome.*$") == "ignored")
    return records.filter(kind="label").select("class", "sample", *BOX, ignore=ignore)


BENCHMARK = box_benchmark(
    BoxProtocol,
    name="boxes",
    title="Oriented 3D boxes",
    settings=BoxSettings,
    plan=plan_boxes,
    planning_rounds=1,
    read=read_boxes,
    steps={**filters.STEPS, "check conventions": checks.check_conventions},
    profile=filters.profiled,
    check_totals=checks.check_classes,
    match=match_by_iou,
    check_records=check_matches,
    scale=scale,
    truth_rows=truth_rows,
    unnamed_samples=lambda split, _: 0 if split else inf,
)
