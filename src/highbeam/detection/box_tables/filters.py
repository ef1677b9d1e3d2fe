"""What is done to labels and predictions before they are matched."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from math import inf
from typing import Any

import polars as pl

from highbeam.detection.box_tables.classes import LEFT_OUT, of_class, tally
from highbeam.detection.box_tables.settings import BoxTableSettings, Origin
from highbeam.detection.view import from_the_vehicle
from highbeam.schemas.benchmark import Batch, named_columns
from highbeam.schemas.errors import InputError


def center_boxes(batch: Batch, settings: BoxTableSettings) -> Batch:
    """Moves each z that is given at the bottom face to the geometric centre."""
    return replace(
        batch,
        labels=_centered(batch.labels, settings.origin),
        predictions=_centered(batch.predictions, settings.prediction_origin or settings.origin),
    )


def map_categories(batch: Batch, settings: BoxTableSettings) -> Batch:
    """Renames the classes of both sides, and drops those that are mapped to null."""
    if not (settings.category_map or settings.listed_classes):
        return batch
    written = {"category": pl.col("class")} if settings.category_map else {}
    labels, predictions = (
        rows.with_columns(_mapped(rows, settings), **written)
        for rows in (batch.labels, batch.predictions)
    )
    batch = _leaving_out(batch, "category_map", labels["class"].is_null())
    return replace(
        batch, labels=labels.drop_nulls("class"), predictions=predictions.drop_nulls("class")
    )


def filter_by_points(batch: Batch, settings: BoxTableSettings) -> Batch:
    """A label whose count is unknown stays."""
    if not settings.min_points:
        return batch
    if "points" not in batch.labels:
        raise InputError("min_points needs the column `points` in the truth.")
    few = pl.col("points").is_between(0, settings.min_points, closed="left").fill_null(False)
    return _excluding(batch, "min_points", few, settings)


def filter_by_range(batch: Batch, settings: BoxTableSettings) -> Batch:
    """Keeps the boxes from their class's least range to below its greatest, and in the region."""
    region = settings.region.model_dump(exclude_none=True) if settings.region else {}
    if not (region or settings.class_range or settings.min_range):
        return batch
    if (
        region.keys() - {"up_m"}
        and "ego_x" in batch.samples
        and batch.samples["ego_yaw"].has_nulls()
    ):
        raise InputError("region needs the vehicle's heading. Add ego_yaw to the truth.")
    at = from_the_vehicle(batch.samples, "sample")

    def inside(boxes: pl.DataFrame) -> pl.Expr:
        least = _by_class(boxes, lambda name: of_class(settings.min_range, name, 0.0), pl.Float64)
        limit = _by_class(boxes, lambda name: of_class(settings.class_range, name, inf), pl.Float64)
        in_region = (at[name].is_between(*ends) for name, ends in region.items())
        return pl.all_horizontal(_distance(at).is_between(least, limit, closed="left"), *in_region)

    batch = _excluding(batch, "range", ~inside(batch.labels), settings)
    return replace(batch, predictions=batch.predictions.filter(inside(batch.predictions)))


def keep_listed_classes(batch: Batch, settings: BoxTableSettings) -> Batch:
    """Where the settings list classes, only those are scored. All are tallied first."""
    tallies = tally("labels", batch.labels) | tally("predictions", batch.predictions)
    batch = replace(batch, tallies={**batch.tallies, **tallies})
    if not settings.listed_classes:
        return batch
    listed = pl.col("class").is_in(list(settings.listed_classes))
    return replace(
        _leaving_out(batch, "unlisted class", ~listed),
        labels=batch.labels.filter(listed),
        predictions=batch.predictions.filter(listed),
    )


def drop_ignored_predictions(batch: Batch, _: BoxTableSettings) -> Batch:
    """Ignored labels stay, as ignore regions."""
    return replace(batch, predictions=batch.predictions.filter(~pl.col("ignore")))


STEPS = {
    "center boxes": center_boxes,
    "map categories": map_categories,
    "filter by points": filter_by_points,
    "filter by range": filter_by_range,
    "keep listed classes": keep_listed_classes,
    "drop ignored predictions": drop_ignored_predictions,
}


def profiled(batch: Batch, boxes: pl.DataFrame, settings: BoxTableSettings) -> dict[str, pl.Expr]:
    """`Benchmark.profile`. A box is of the class that it is about to get."""
    mapped = "category" in boxes or not (settings.category_map or settings.listed_classes)
    return {
        **named_columns(boxes),
        "class": pl.col("class") if mapped else _mapped(boxes, settings).fill_null(pl.col("class")),
        **dict(zip(("length", "width", "height"), map(pl.col, ("dx", "dy", "dz")), strict=True)),
        "range": _distance(from_the_vehicle(batch.samples, "sample")),
        **({"speed": (pl.col("vx") ** 2 + pl.col("vy") ** 2).sqrt()} if "vx" in boxes else {}),
    }


def _mapped(boxes: pl.DataFrame, settings: BoxTableSettings) -> pl.Expr:
    """A class that the settings name is spelt as they spell it."""
    named = filter(None, (*settings.listed_classes, *settings.category_map.values()))
    spellings = dict[str, str]()
    for name in named:
        spellings[name] = (
            name if name in settings.listed_classes else of_class(spellings, name, name)
        )

    def class_of(written: str) -> str | None:
        name = of_class(settings.category_map, written, written)
        return name and of_class(spellings, name, name)

    return _by_class(boxes, class_of, pl.String)


def _by_class(
    boxes: pl.DataFrame, value: Callable[[str], Any], dtype: type[pl.DataType]
) -> pl.Expr:
    values = {name: value(name) for name in boxes["class"].unique()}
    return pl.col("class").replace_strict(values, default=None, return_dtype=dtype)


def _distance(at: Mapping[str, pl.Expr]) -> pl.Expr:
    return (at["forward_m"] ** 2 + at["left_m"] ** 2).sqrt()


def _leaving_out(batch: Batch, reason: str, chosen: pl.Expr | pl.Series) -> Batch:
    counts = tally(LEFT_OUT + reason, batch.labels.filter(chosen))
    return replace(batch, tallies={**batch.tallies, **counts})


def _excluding(batch: Batch, reason: str, chosen: pl.Expr, settings: BoxTableSettings) -> Batch:
    batch = _leaving_out(batch, reason, chosen)
    if settings.excluded_labels == "ignore":
        return replace(batch, labels=batch.labels.with_columns(pl.col("ignore") | chosen))
    return replace(batch, labels=batch.labels.filter(~chosen | pl.col("ignore")))


def _centered(boxes: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    return boxes.with_columns(pl.col("z") + pl.col("dz") / 2) if origin == "bottom" else boxes
