"""ShapeNetPart's IoU: of a part, of a shape, and its means over shapes and categories."""

from collections.abc import Mapping
from statistics import fmean
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import weighted_mean
from highbeam.protocols.shapenetpart.settings import ShapeNetPartSettings
from highbeam.protocols.shapenetpart.shapes import PartCounts
from highbeam.schemas import checks
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.bootstrap import Replicates, Statistic, Weights
from highbeam.schemas.checks import Finding

_COUNTS = ("label_points", "predicted_points", "shared_points")


class CategoryResult(NamedTuple):
    """`shapes` holds the IoU of each shape, and `parts` the mean IoU of each part."""

    shapes: Mapping[str, float]
    parts: Mapping[int, float]


def tabulate(shapes: Mapping[str, PartCounts]) -> Batch:
    """A label and a prediction are whole shapes. `arrays` has a row for each part of each."""
    samples = pl.DataFrame(
        [(name, shape.category, shape.label_points.sum()) for name, shape in shapes.items()],
        schema={"sample": pl.String, "class": pl.String, "points": pl.Int64},
        orient="row",
    )
    owners = np.repeat(np.arange(len(shapes)), [len(shape.parts) for shape in shapes.values()])
    counts = np.hstack(
        [np.zeros((4, 0), np.int64), *(np.stack(shape[1:]) for shape in shapes.values())]
    )
    parts = samples.select("class", "sample")[owners].hstack(
        pl.DataFrame(dict(zip(("part", *_COUNTS), counts, strict=True)))
    )
    return Batch(samples, samples, samples, arrays=parts)


def score_parts(batch: Batch) -> pl.DataFrame:
    """A record for each part of each shape. One in neither truth nor prediction has IoU 1."""
    true, predicted, shared = map(pl.col, _COUNTS)
    union = true + predicted - shared
    parts: pl.DataFrame = batch.arrays
    return parts.with_columns(iou=pl.when(union > 0).then(shared / union).otherwise(1.0))


def check_parts(batch: Batch, records: pl.DataFrame) -> list[Finding]:
    """The parts of a shape hold all of its true points, and no more predicted ones."""
    recorded = records.group_by("sample").agg(pl.col(_COUNTS).sum())
    return [
        checks.COUNTS_ADD_UP.test(
            batch.labels.join(recorded, on="sample", how="left", maintain_order="left"),
            pl.col("points").ne_missing(pl.col("label_points"))
            | (pl.col("predicted_points") > pl.col("points")),
            pl.format("the parts of shape {} do not add up to its {} points", "sample", "points"),
        )
    ]


def summarise_category(records: pl.LazyFrame) -> CategoryResult:
    """One category's IoUs. `fmean` sums exactly, so the order of the records cannot matter."""
    rows = records.select("sample", "part", "iou").collect()
    shapes, parts = (rows.group_by(key).agg("iou").sort(key) for key in ("sample", "part"))
    return CategoryResult(
        {shape: fmean(ious) for shape, ious in shapes.iter_rows()},
        {part: fmean(ious) for part, ious in parts.iter_rows()},
    )


def part_metrics(
    results: Mapping[str, CategoryResult], settings: ShapeNetPartSettings
) -> dict[str, float | None]:
    """Every metric, by name. A category without shapes is None, and left out of the means."""
    means = {name: fmean(result.shapes.values()) for name, result in results.items()}
    shapes = [iou for result in results.values() for iou in result.shapes.values()]
    return {
        "ins_mIoU": fmean(shapes) if shapes else None,
        "cls_mIoU": fmean(means.values()) if means else None,
        **{f"mIoU/{name}": means.get(name) for name in settings.part_ids},
    }


def shape_statistics(records: pl.LazyFrame) -> dict[str | None, Statistic]:
    """The metrics as a function of how often each shape counts."""
    shapes = records.group_by("sample", "class").agg(pl.mean("iou")).sort("sample").collect()

    def under(weights: Weights) -> Replicates:
        ious, means = shapes["iou"].to_numpy(), {}
        for name in shapes["class"].unique().sort():
            own = (shapes["class"] == name).to_numpy()
            means[f"mIoU/{name}"] = weighted_mean(ious[own], weights[:, own])
        return {
            "ins_mIoU": weighted_mean(ious, weights),
            "cls_mIoU": np.nanmean(list(means.values()), axis=0),
            **means,
        }

    return {None: Statistic(shapes["sample"].to_list(), under)}
