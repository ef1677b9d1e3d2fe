"""What is done to labels and predictions before they are matched."""

from collections.abc import Mapping
from dataclasses import replace
from math import inf

import polars as pl

from highbeam.detection.view import from_the_vehicle
from highbeam.protocols.boxes.checks import tally_classes
from highbeam.protocols.boxes.settings import BoxSettings, Origin
from highbeam.schemas.benchmark import Batch, named_columns
from highbeam.schemas.errors import InputError


def center_boxes(batch: Batch, settings: BoxSettings) -> Batch:
    """Moves each z that is given at the bottom face to the geometric centre."""
    return replace(
        batch,
        labels=_centered(batch.labels, settings.origin),
        predictions=_centered(batch.predictions, settings.prediction_origin or settings.origin),
    )


def map_categories(batch: Batch, settings: BoxSettings) -> Batch:
    """Renames the classes of both sides, and drops those that are mapped to null."""
    if not settings.category_map:
        return batch
    labels, predictions = (
        rows.with_columns(_mapped(settings), category="class").drop_nulls("class")
        for rows in (batch.labels, batch.predictions)
    )
    return replace(batch, labels=labels, predictions=predictions)


def filter_by_points(batch: Batch, settings: BoxSettings) -> Batch:
    """A label whose count is unknown stays."""
    if not settings.min_points:
        return batch
    if "points" not in batch.labels:
        raise InputError("min_points needs the column `points` in the truth.")
    few = pl.col("points").is_between(0, settings.min_points, closed="left").fill_null(False)
    return replace(batch, labels=_without(batch.labels, few, settings))


def filter_by_range(batch: Batch, settings: BoxSettings) -> Batch:
    """Keeps the boxes below their class's range, and within the region or on its edge."""
    at = from_the_vehicle(batch.samples, "sample")
    region = settings.region.model_dump(exclude_none=True) if settings.region else {}
    inside = [at[name].is_between(*ends) for name, ends in region.items()]
    if settings.class_range:
        limit = pl.col("class").replace_strict(settings.class_range, default=inf)
        inside.append(_distance(at) < limit)
    if not inside:
        return batch
    labels = _without(batch.labels, ~pl.all_horizontal(inside), settings)
    return replace(batch, labels=labels, predictions=batch.predictions.filter(inside))


def profiled(batch: Batch, boxes: pl.DataFrame, settings: BoxSettings) -> dict[str, pl.Expr]:
    """`Benchmark.profile`. A box is of the class that it is about to get."""
    mapped = "category" in boxes or not settings.category_map
    return {
        **named_columns(boxes),
        "class": pl.col("class") if mapped else _mapped(settings).fill_null(pl.col("class")),
        **dict(zip(("length", "width", "height"), map(pl.col, ("dx", "dy", "dz")), strict=True)),
        "range": _distance(from_the_vehicle(batch.samples, "sample")),
        **({"speed": (pl.col("vx") ** 2 + pl.col("vy") ** 2).sqrt()} if "vx" in boxes else {}),
    }


def keep_listed_classes(batch: Batch, settings: BoxSettings) -> Batch:
    """With thresholds by class, only those classes are scored. All are tallied first."""
    batch = replace(batch, tallies=tally_classes(batch.labels, batch.predictions))
    if not settings.by_class:
        return batch
    listed = pl.col("class").is_in(list(settings.by_class))
    return replace(
        batch, labels=batch.labels.filter(listed), predictions=batch.predictions.filter(listed)
    )


def drop_ignored_predictions(batch: Batch, _: BoxSettings) -> Batch:
    """Ignored labels stay, as ignore regions."""
    return replace(batch, predictions=batch.predictions.filter(~pl.col("ignore")))


def _mapped(settings: BoxSettings) -> pl.Expr:
    return pl.col("class").replace(settings.category_map)


def _distance(at: Mapping[str, pl.Expr]) -> pl.Expr:
    return (at["forward_m"] ** 2 + at["left_m"] ** 2).sqrt()


def _without(labels: pl.DataFrame, excluded: pl.Expr, settings: BoxSettings) -> pl.DataFrame:
    if settings.excluded_labels == "ignore":
        return labels.with_columns(pl.col("ignore") | excluded)
    return labels.filter(~excluded | pl.col("ignore"))


def _centered(boxes: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    return boxes.with_columns(pl.col("z") + pl.col("dz") / 2) if origin == "bottom" else boxes


STEPS = {
    "center boxes": center_boxes,
    "map categories": map_categories,
    "filter by points": filter_by_points,
    "filter by range": filter_by_range,
    "keep listed classes": keep_listed_classes,
    "drop ignored predictions": drop_ignored_predictions,
}
