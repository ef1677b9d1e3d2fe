"""The match records: one per box, in which each event stands once.

A label's `event` is `match`, `switch` or `miss`. A prediction's is `false_positive`, or null if it
is matched or below the threshold. A label's `history` has its partner at every other threshold.
"""

from math import inf

import polars as pl

from highbeam.comparison.truth_digest import rounded
from highbeam.detection.view import IS_LABEL
from highbeam.protocols.nuscenes_tracking.matching import match_at_every_score
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.schemas.benchmark import Batch

MATCH, SWITCH, MISS, FALSE_POSITIVE = "match", "switch", "miss", "false_positive"

_OUTCOME = ("event", "predicted_track", "distance_m")


def match_records(batch: Batch, settings: TrackingSettings) -> pl.DataFrame:
    """With the events of the matching that has no threshold."""
    changes = match_at_every_score(batch, settings)
    changes = changes.with_columns(
        predicted_track=batch.predictions["track"].gather(changes["prediction"]),
        event=pl.when("switch")
        .then(pl.lit(SWITCH))
        .when(pl.col("prediction").is_not_null())
        .then(pl.lit(MATCH))
        .otherwise(pl.lit(MISS)),
    )
    histories = changes.group_by("label").agg(history=pl.struct("threshold", *_OUTCOME))
    labels = _described(batch.labels, batch.samples, "label", label_track="track")
    labels = labels.with_columns(label=pl.int_range(pl.len()))
    labels = labels.join(histories, "label", "left", maintain_order="left").drop("label")

    last = changes.unique("label", keep="last").filter(event=MATCH)
    predictions = _described(
        batch.predictions,
        batch.samples,
        "prediction",
        predicted_track="track",
        score="score",
        sets_thresholds=pl.int_range(pl.len()).is_in(last["prediction"].implode()),
    )
    records = pl.concat([labels, predictions], how="diagonal")
    return with_events(records.with_columns(event=None, distance_m=None), -inf)


def with_events(records: pl.DataFrame, threshold: float) -> pl.DataFrame:
    """The records of whole scenes, with their events and partners at `threshold`."""
    labels, predictions = records.filter(IS_LABEL), records.filter(~IS_LABEL)
    outcomes = changes_of(labels).filter(pl.col("threshold") >= threshold)
    labels = (
        labels.drop(_OUTCOME)
        .with_row_index("label")
        .join(outcomes.unique("label", keep="last"), "label", "left", maintain_order="left")
        .with_columns(pl.col("event").fill_null(MISS))
    )
    keys, taken = ["sample", "predicted_track"], ["label_track", "distance_m"]
    false = pl.col("label_track").is_null() & (pl.col("score") >= threshold)
    predictions = (
        predictions.drop(taken)
        .join(labels.select(*keys, *taken), keys, "left", maintain_order="left")
        .with_columns(event=pl.when(false).then(pl.lit(FALSE_POSITIVE)))
    )
    return pl.concat(side.select(records.columns) for side in (labels, predictions))


def changes_of(labels: pl.DataFrame) -> pl.DataFrame:
    """The entries of the labels' histories, in order. `label` is the row of their label."""
    histories = labels.select("history").with_row_index("label").drop_nulls()
    return histories.explode("history").unnest("history")


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    labels = records.filter(IS_LABEL)
    return labels.select("class", "sample", "label_track", rounded(pl.col("x", "y")))


def label_outcomes(records: pl.LazyFrame) -> pl.LazyFrame:
    columns = ("class", "sample", "row", "label_track", "x", "y")
    return records.filter(IS_LABEL).select(*columns, found=pl.col("event") != MISS)


def _described(
    boxes: pl.DataFrame, samples: pl.DataFrame, kind: str, **columns: str | pl.Expr
) -> pl.DataFrame:
    return boxes.select(
        pl.col("class").cast(pl.String),
        *samples.select("scene", "sample", "timestamp")[boxes["sample_index"]],
        pl.lit(kind).alias("kind"),
        "row",
        pl.col("row").is_null().alias("filled"),
        *"xyz",
        **columns,
    )
