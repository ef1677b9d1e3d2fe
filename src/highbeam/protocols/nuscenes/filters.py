"""The steps from boxes as they were read to the boxes that are scored."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import rounded_heading, with_region_digests
from highbeam.detection.headings import yaw
from highbeam.detection.pairs import same_group_pairs
from highbeam.protocols.nuscenes.columns import CENTER, SIZE, SPEED
from highbeam.protocols.nuscenes.geometry import contains, within
from highbeam.protocols.nuscenes.settings import (
    RACK,
    STILL_AND_MOVING,
    FilterSettings,
    NuScenesSettings,
)
from highbeam.schemas.benchmark import Batch

DROPPED_CATEGORY = "labels dropped of category "
SCORED_LABELS = "labels scored of class "
LABELS_WITH_ATTRIBUTE = "labels with an attribute"


def label_class(settings: FilterSettings) -> pl.Expr:
    """A label's class or `RACK`. A category that the map does not list keeps its own name."""
    return pl.col("category").replace(settings.category_map)


def trim_excess(batch: Batch, settings: FilterSettings) -> Batch:
    """Keeps each sample's best `max_boxes_per_sample` predictions, the earlier row on a tie."""
    if settings.excess_boxes != "trim":
        return batch
    rank = pl.col("score").rank("ordinal", descending=True).over("sample_index")
    return replace(
        batch, predictions=batch.predictions.filter(rank <= settings.max_boxes_per_sample)
    )


def map_categories(batch: Batch, settings: FilterSettings) -> Batch:
    """Gives every box its `class` and drops those with none. Racks move to `batch.arrays`."""
    classes = pl.Enum(settings.classes)
    named = batch.labels.with_columns(name=label_class(settings))
    labels = named.with_columns(pl.col("name").cast(classes, strict=False).alias("class"))
    dropped = labels.filter(pl.col("class").is_null())["category"].value_counts()
    labels = labels.drop("name").drop_nulls("class")
    predictions = batch.predictions.with_columns(
        pl.col("category").cast(classes, strict=False).alias("class")
    )
    return replace(
        batch,
        labels=labels,
        predictions=predictions.drop("category").drop_nulls("class"),
        arrays=named.filter(name=RACK),
        tallies={
            **batch.tallies,
            **{f"{DROPPED_CATEGORY}{name}": count for name, count in dropped.iter_rows()},
            LABELS_WITH_ATTRIBUTE: int((labels["attribute"] != "").sum()),
        },
    )


def derive_attributes(batch: Batch, settings: NuScenesSettings) -> Batch:
    """With `attributes=from_speed`, replaces the predicted attributes. No speed counts as 0."""
    if settings.attributes != "from_speed":
        return batch
    speed = SPEED.fill_nan(None)
    still, moving = (
        pl.col("class")
        .cast(pl.String)
        .replace_strict({name: pair[side] for name, pair in STILL_AND_MOVING.items()}, default="")
        for side in (0, 1)
    )
    attribute = pl.when(speed > settings.moving_speed).then(moving).otherwise(still)
    return replace(batch, predictions=batch.predictions.with_columns(attribute=attribute))


def _measure_ranges(batch: Batch) -> Batch:
    """Adds `range_m`, the distance from the ego position, which is NaN where that is unknown."""
    ego_x, ego_y = batch.samples["ego_x"].to_numpy(), batch.samples["ego_y"].to_numpy()

    def measure(boxes: pl.DataFrame) -> pl.DataFrame:
        sample = boxes["sample_index"].to_numpy()
        dx, dy = boxes["x"].to_numpy() - ego_x[sample], boxes["y"].to_numpy() - ego_y[sample]
        return boxes.with_columns(range_m=pl.Series(np.sqrt(dx * dx + dy * dy)))

    return _on_both(batch, measure)


def filter_by_points(batch: Batch, settings: FilterSettings) -> Batch:
    """Drops the boxes that are known to hold no lidar or radar point."""
    return _on_both(batch, lambda boxes: boxes.filter(boxes["points"].ne_missing(0)))


def filter_by_range(batch: Batch, settings: FilterSettings) -> Batch:
    """Keeps the boxes within their class's range of the ego position, and not nearer than its
    `min_range`."""
    limits = np.array(list(settings.class_range.values()))
    least = np.array([settings.min_range.get(name, 0.0) for name in settings.classes])

    def keep(boxes: pl.DataFrame) -> pl.DataFrame:
        range_m, classes = boxes["range_m"].to_numpy(), boxes["class"].to_physical()
        inside = within(range_m, limits[classes], settings)
        if settings.min_range:
            inside &= range_m >= least[classes]
        return boxes.filter(inside | np.isnan(range_m))

    return _on_both(_measure_ranges(batch), keep)


def filter_bike_racks(batch: Batch, settings: FilterSettings) -> Batch:
    """Drops cycles whose centre is in a rack of their sample, whatever its range or points."""
    racks: pl.DataFrame = batch.arrays
    is_cycle = np.isin(settings.classes, settings.rack_classes)

    def keep(boxes: pl.DataFrame) -> pl.DataFrame:
        cycles = np.flatnonzero(is_cycle[boxes["class"].to_physical()])
        cycle, rack = same_group_pairs(
            boxes["sample_index"].to_numpy()[cycles], racks["sample_index"].to_numpy()
        )
        candidates, kept = cycles[cycle], np.ones(boxes.height, bool)
        kept[candidates[contains(racks[rack], boxes.select(CENTER)[candidates].to_numpy())]] = False
        return boxes.filter(kept)

    batch = _on_both(batch, keep) if racks.height else batch
    counts = batch.labels["class"].value_counts().iter_rows()
    scored = {f"{SCORED_LABELS}{name}": count for name, count in counts}
    shapes = racks.select(*CENTER, *SIZE, *rounded_heading(yaw()))
    samples = with_region_digests(batch.samples, racks["sample_index"], shapes)
    return replace(batch, samples=samples, arrays=None, tallies={**batch.tallies, **scored})


def _on_both(batch: Batch, change: Callable[[pl.DataFrame], pl.DataFrame]) -> Batch:
    return replace(batch, labels=change(batch.labels), predictions=change(batch.predictions))


FILTERS = {
    "trim excess boxes": trim_excess,
    "map categories": map_categories,
    "filter by points": filter_by_points,
    "filter by range": filter_by_range,
    "filter bike racks": filter_bike_racks,
}
"""The steps that tracking shares."""


def profiled(batch: Batch, boxes: pl.DataFrame, settings: FilterSettings) -> dict[str, pl.Expr]:
    """`Benchmark.profile`. Before the mapping, a label is of the class that it is about to get."""
    name = pl.col("category") if "score" in boxes else label_class(settings)
    east, north = (
        pl.col(k) - pl.lit(batch.samples[f"ego_{k}"]).gather("sample_index") for k in "xy"
    )
    return {
        "sample": pl.col("sample_index"),
        "class": pl.col("class") if "class" in boxes else name,
        **{name: pl.col(name) for name in ("score", "length", "width", "height") if name in boxes},
        "range": (east**2 + north**2).sqrt(),
        "speed": SPEED,
        **({} if "score" in boxes else {"points": pl.col("points")}),
    }
