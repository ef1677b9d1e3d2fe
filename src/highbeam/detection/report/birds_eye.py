"""Samples seen from above."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from highbeam.detection.diagnosis import AIMED_SCORES
from highbeam.detection.pairs import Indices
from highbeam.detection.view import IS_LABEL, VIEWED_BOX
from highbeam.schemas.display import Box, Section, TopView

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

OUTCOMES = ("found", "missed", "hit", "false positive", "ignored")
"""Two of labels, two of predictions, and one of either."""

_SAMPLES_SHOWN, _MOST_BOXES = 6, 400
_DRAWN = ("class", "sample", "kind", "row", "score", "hit", "match", *VIEWED_BOX)


def drawn_boxes(
    benchmark: BoxBenchmark[Any],
    records: pl.LazyFrame,
    samples: pl.DataFrame,
    *,
    explained: bool = False,
) -> pl.DataFrame:
    """The labels of `samples`, and the predictions that reach the operating score.

    If the labels are to be `explained`, so are the predictions of any score that found one, or that
    give a missed one its diagnosis. Each box has its `outcome` and a `text`.
    """
    key, least = benchmark.columns.sample_key, benchmark.settings.operating_score
    rows = benchmark.view(records.filter(pl.col(key).is_in(samples[key].implode())), samples)
    diagnosis = (
        pl.col("diagnosis") if "diagnosis" in rows.collect_schema() else pl.lit(None, pl.String)
    )
    score = "score " + pl.col("score").round(2).cast(pl.String)
    words = [pl.col("class"), pl.format("row {}", "row"), score, diagnosis.str.replace("_", " ")]
    explains = pl.col("hit").fill_null(False)
    for aimed in (name for name in AIMED_SCORES.values() if name in rows.collect_schema()):
        explains |= pl.col("score").is_in(pl.col(aimed).drop_nulls().implode()).over("sample")
    text = pl.concat_str(words, separator=", ", ignore_nulls=True)
    boxes = (
        rows.with_columns(needed=IS_LABEL | (explains & explained))
        .filter(pl.col("needed") | (pl.col("score") >= least))
        .drop_nulls(VIEWED_BOX)
        .select(*_DRAWN, "needed", text=text)
        .collect()
    )
    taken = (
        boxes.filter(~IS_LABEL, "hit").select("class", "sample", row="match", taken=True).unique()
    )
    found, missed, hit, false, ignored = map(pl.lit, OUTCOMES)
    outcome = (
        pl.when(pl.col("hit").is_null())
        .then(ignored)
        .when(IS_LABEL)
        .then(pl.when("taken").then(found).otherwise(missed))
        .when("hit")
        .then(hit)
        .otherwise(false)
    )
    return boxes.join(
        taken, ["class", "sample", "row"], "left", maintain_order="left"
    ).with_columns(outcome=outcome)


def plan_of(title: str, boxes: pl.DataFrame) -> TopView:
    """A view of one sample's `drawn_boxes`. In a crowd, the lowest scores are left out."""
    counts = {name: int((boxes["outcome"] == name).sum()) for name in OUTCOMES}
    shown = boxes.sort("needed", "score", descending=True, maintain_order=True).head(_MOST_BOXES)
    numbers = pl.col("forward_m", "left_m", "length", "width", "heading").cast(pl.Float64).round(2)
    note = f"Missed: {counts['missed']:,}. False positives: {counts['false positive']:,}."
    if cropped := boxes.height > _MOST_BOXES:
        note += f" {_MOST_BOXES} of {boxes.height:,} boxes are drawn."
    rows = shown.select("outcome", numbers, "text").iter_rows()
    return TopView(title, [Box(*row) for row in rows], note, cropped=cropped)


def worst_samples(
    benchmark: BoxBenchmark[Any], records: pl.LazyFrame, samples: pl.DataFrame, errors: Indices
) -> Section:
    """`errors` counts each sample's false positives and misses at the operating score."""
    worst = np.argsort(-errors, kind="stable")[:_SAMPLES_SHOWN]
    shown = samples[worst[errors[worst] > 0]]
    boxes = drawn_boxes(benchmark, records, shown)
    plans = [
        plan_of(
            ", ".join(filter(None, [each.get(benchmark.unit), each["sample"]])),
            boxes.filter(sample=each["sample"]),
        )
        for each in shown.iter_rows(named=True)
    ]
    note = (
        f"The most false positives and misses at score {benchmark.settings.operating_score:g}, "
        f"matching {benchmark.wording.on}. Point at a box for its class, row and diagnosis."
    )
    return Section("Worst samples", plans, note)
