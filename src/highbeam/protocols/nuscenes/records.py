"""The match records: a row for every label and prediction that is scored."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from highbeam.comparison.truth_digest import rounded, rounded_heading
from highbeam.detection.diagnosis import Neighbours, diagnose
from highbeam.detection.headings import yaw
from highbeam.detection.pairs import Indices
from highbeam.protocols.nuscenes.columns import CENTER, SIZE, VELOCITY, match_column
from highbeam.protocols.nuscenes.geometry import near_pairs, within
from highbeam.protocols.nuscenes.matching import Matches, match_by_center_distance
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.quality.result_checks import check_counts, check_matched_once
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding


def match_records(batch: Batch, settings: NuScenesSettings) -> pl.DataFrame:
    """The full records: each box, its matches and errors, and its diagnosis."""
    near = near_pairs(batch.predictions, batch.labels, max(*settings.dist_ths, settings.near_m))
    matches = match_by_center_distance(batch.predictions, batch.labels, near, settings)
    outcomes = _outcomes(batch, matches)
    hit = pl.col(match_column(settings.dist_th_tp)).is_not_null().alias("hit")
    prediction, label, apart_m = near.where(within(near.distance_m, settings.near_m, settings))
    neighbours = Neighbours(
        prediction, label, within(apart_m, settings.dist_th_tp, settings), apart_m
    )
    diagnoses = diagnose(outcomes[0].with_columns(hit), outcomes[1].with_columns(hit), [neighbours])
    sides = zip((batch.predictions, batch.labels), outcomes, diagnoses, strict=True)
    return pl.concat(
        (
            pl.DataFrame([*outcome, *diagnosis, *_describe(boxes, batch.samples)])
            for boxes, outcome, diagnosis in sides
        ),
        how="diagonal",
    )


def scoring_records(batch: Batch, settings: NuScenesSettings) -> pl.DataFrame:
    """Just the columns that the official metrics need."""
    near = near_pairs(batch.predictions, batch.labels, max(settings.dist_ths))
    matches = match_by_center_distance(batch.predictions, batch.labels, near, settings)
    return pl.concat(_outcomes(batch, matches), how="diagonal")


def check_records(
    batch: Batch, records: pl.DataFrame, settings: NuScenesSettings
) -> Iterator[Finding]:
    yield check_counts(batch, records)
    columns = list(map(match_column, settings.dist_ths))
    hits = records.select("kind", "position", *columns).filter(
        pl.any_horizontal(pl.col(columns).is_not_null()), kind="prediction"
    )
    for column in columns:
        yield check_matched_once(hits.select("position", column).drop_nulls())


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    """Without `row`, which differs between the forms of one truth."""
    derived = *rounded_heading(pl.col("yaw")), rounded(pl.col(*VELOCITY, "range_m"))
    labels = records.filter(kind="label")
    return labels.select("class", "sample", *CENTER, *SIZE, "attribute", *derived)


def _outcomes(batch: Batch, matches: Matches) -> tuple[pl.DataFrame, pl.DataFrame]:
    predictions, labels = batch.predictions, batch.labels

    def identify(boxes: pl.DataFrame, kind: str) -> list[pl.Series]:
        kinds = pl.repeat(kind, boxes.height, dtype=pl.String, eager=True).alias("kind")
        position = batch.samples["position"].gather(boxes["sample_index"])
        return [boxes["class"], kinds, position, boxes["row"]]

    found = [*identify(predictions, "prediction"), predictions["score"]]
    true = identify(labels, "label")
    for threshold, (prediction, label, _) in matches.pairs.items():
        name = match_column(threshold)
        found.append(_sparse(name, predictions.height, prediction, labels["row"][label]))
        true.append(_sparse(name, labels.height, label, predictions["row"][prediction]))
    for name, error in matches.errors.items():
        found.append(_sparse(name, predictions.height, matches.hits.prediction, error))
    return pl.DataFrame(found), pl.DataFrame(true)


def _describe(boxes: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    extras = [name for name in ("visibility", "token") if name in boxes.columns]
    return boxes.select(
        samples["sample"].gather(boxes["sample_index"]),
        *CENTER,
        *SIZE,
        yaw().alias("yaw"),
        *VELOCITY,
        "range_m",
        "attribute",
        "points",
        *extras,
    )


def _sparse(name: str, length: int, rows: Indices, values: ArrayLike) -> pl.Series:
    """A column that holds `values` at `rows`, and null elsewhere."""
    given = pl.Series(name, np.asarray(values))
    return given.clear(length).scatter(rows, given)
