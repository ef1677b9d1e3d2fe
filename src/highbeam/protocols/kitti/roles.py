"""What part each object plays. The image box decides it in BEV and 3D too."""

from dataclasses import replace

import polars as pl

from highbeam.comparison.truth_digest import with_region_digests
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.settings import Difficulty, KittiSettings
from highbeam.schemas.benchmark import Batch

_TYPE = pl.col("type")
_HEIGHT_PX = pl.col("y2") - pl.col("y1")
_ON_THE_GROUND = (pl.col("x") != kitti.NO_POSITION) & (pl.col("z") != kitti.NO_POSITION)

HAS_POSITION = {"bev": _ON_THE_GROUND, "3d": _ON_THE_GROUND & (pl.col("y") != kitti.NO_POSITION)}
HAS_BOX = {
    "image": pl.col("x1") >= 0,
    "bev": HAS_POSITION["bev"] & pl.all_horizontal(pl.col("w", "l") > 0),
    "3d": HAS_POSITION["3d"] & pl.all_horizontal(pl.col("h", "w", "l") > 0),
}
"""Whether a line gives a box in each space, and not the devkit's placeholder."""


def is_counted(difficulty: Difficulty) -> pl.Expr:
    """Whether a label must be found. Any other label of a class only uses a detection up."""
    return (
        _TYPE.is_in(kitti.CLASSES)
        & _HEIGHT_PX.gt(difficulty.min_height_px)
        & (pl.col("occlusion") <= difficulty.max_occlusion)
        & (pl.col("truncation") <= difficulty.max_truncation)
    )


def is_small(difficulty: Difficulty) -> pl.Expr:
    """Whether a detection is too low to be right or wrong. One exactly at the limit is not."""
    return _HEIGHT_PX.abs() < difficulty.min_height_px


def assign_classes(batch: Batch, _: KittiSettings) -> Batch:
    """Adds `class`, drops what cannot affect a score, and moves DontCare regions to `arrays`.

    A detection of an unscored type stays, with a null class, if it is small: the devkit lets a
    label of any class take it.
    """
    own = {name: name for name in kitti.CLASSES}
    labels = batch.labels.with_columns(_class(own | kitti.NEIGHBOURS)).drop_nulls("class")
    detections = batch.predictions.with_columns(_class(own)).filter(
        pl.col("class").is_not_null() | is_small(kitti.DIFFICULTIES["easy"])
    )
    regions = batch.labels.filter(type=kitti.DONT_CARE)
    samples = with_region_digests(batch.samples, regions["frame"], regions.select(kitti.IMAGE_BOX))
    return replace(batch, samples=samples, labels=labels, predictions=detections, arrays=regions)


def tally_support(batch: Batch, _: KittiSettings) -> Batch:
    """Counts what decides, over the whole run, which metrics exist and which can reach 100."""
    labels = batch.labels.select(
        (is_counted(limits) & _TYPE.eq(name)).sum().alias(labels_tally(name, difficulty))
        for name in kitti.CLASSES
        for difficulty, limits in kitti.DIFFICULTIES.items()
    )
    detections = batch.predictions.select(
        (pl.col("alpha") == kitti.NO_ALPHA).sum().alias(WITHOUT_ALPHA),
        *(
            (has_box & _TYPE.eq(name)).sum().alias(detections_tally(name, space))
            for name in kitti.CLASSES
            for space, has_box in HAS_BOX.items()
        ),
    )
    return replace(batch, tallies=labels.row(0, named=True) | detections.row(0, named=True))


WITHOUT_ALPHA = "detections_without_alpha"


def labels_tally(class_name: str, difficulty: str) -> str:
    return f"labels/{class_name}/{difficulty}"


def detections_tally(class_name: str, space: str) -> str:
    return f"detections/{class_name}/{space}"


def _class(of_type: dict[str, str]) -> pl.Expr:
    return _TYPE.replace_strict(of_type, default=None, return_dtype=pl.String).alias("class")


def profiled(objects: pl.DataFrame) -> dict[str, pl.Expr]:
    """`Benchmark.profile`, by type. What has no 3D box has no size and no range."""
    measured = {"length": pl.col("l"), "width": pl.col("w"), "height": pl.col("h")}
    measured["range"] = (pl.col("x") ** 2 + pl.col("z") ** 2).sqrt()
    return {
        "sample": pl.col("frame"),
        "class": _TYPE,
        **({"score": pl.col("score")} if "score" in objects else {}),
        **{name: pl.when(HAS_POSITION["bev"]).then(each) for name, each in measured.items()},
    }
