"""The steps from boxes as they were read to the boxes that are scored."""

from dataclasses import replace

import polars as pl

from highbeam.protocols.waymo.settings import CLASSES, LEVELS, MOST_POINTS_OF_LEVEL_2, WaymoSettings
from highbeam.schemas.benchmark import Batch, named_columns

HAS_LEVEL = pl.col("difficulty").is_in(LEVELS).fill_null(False)

_SPELLINGS = {
    spelling: name
    for number, name in enumerate(CLASSES, 1)
    for spelling in (name, f"type_{name}", str(number))
} | {"car": "vehicle"}


def known_class(boxes: pl.DataFrame) -> pl.Expr:
    """A type by its name in any letter case, or by its number. Any other is null."""
    given = boxes["class"].drop_nulls().unique()
    names = {each: _SPELLINGS.get(each.lower()) for each in given}
    return pl.col("class").replace_strict(names, default=None, return_dtype=pl.String)


def map_categories(batch: Batch, _: WaymoSettings) -> Batch:
    labels, predictions = (
        boxes.with_columns(known_class(boxes)).drop_nulls("class")
        for boxes in (batch.labels, batch.predictions)
    )
    return replace(batch, labels=labels, predictions=predictions)


def filter_by_points(batch: Batch, _: WaymoSettings) -> Batch:
    """Drops the labels without points, and gives the rest their `level`. A labelled one stands.

    The dropped labels move to `batch.arrays`, to explain the false positives that lie on them.
    """
    points, difficulty = pl.col("points"), pl.col("difficulty")
    level = (
        pl.when(HAS_LEVEL)
        .then(difficulty)
        .when(points > MOST_POINTS_OF_LEVEL_2)
        .then(1)
        .otherwise(2)
    )
    counts = (points > 0).fill_null(HAS_LEVEL)
    labels = batch.labels.filter(counts).with_columns(level=level.cast(pl.Int8))
    return replace(batch, labels=labels, arrays=batch.labels.filter(~counts))


def filter_by_score(batch: Batch, settings: WaymoSettings) -> Batch:
    """Rounds the scores as the official tool does, and drops those that reach no cut-off."""
    score = pl.col("score").cast(pl.Float32).cast(pl.Float64)
    rise = pl.col("dz") / 2 if settings.prediction_origin == "bottom" else 0.0
    predictions = batch.predictions.with_columns(
        score, pl.col("z") + rise, pl.col("overlap_with_nlz").fill_null(False)
    )
    return replace(batch, predictions=predictions.filter(pl.col("score").fill_nan(None) >= 0))


def profiled(boxes: pl.DataFrame) -> dict[str, pl.Expr]:
    """`Benchmark.profile`."""
    return {
        **named_columns(boxes),
        "class": known_class(boxes).fill_null(pl.col("class")),
        **dict(zip(("length", "width", "height"), map(pl.col, ("dx", "dy", "dz")), strict=True)),
        "range": (pl.col("x") ** 2 + pl.col("y") ** 2).sqrt(),
    }
