"""Signs that a table follows another convention."""

import polars as pl

from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Check, Finding

YAW_IN_DEGREES = Check(
    "yaw_in_degrees",
    "warning",
    "boxes have a yaw of more than two full turns",
    "yaw is in radians. Convert it if it is in degrees.",
    tolerance=0.05,
)


def best_on_labels(batch: Batch) -> pl.DataFrame:
    """The best-scored prediction of each sample and class, with any label whose centre it shares.

    It is evidence of the faults of convention that do not move that centre, as seen from above.
    """
    return (
        batch.predictions.filter(pl.col("score") == pl.max("score").over("sample", "class"))
        .unique(["sample", "class"], keep="first", maintain_order=True)
        .join(batch.labels, on=["sample", "class"], suffix="_label", maintain_order="left_right")
        .filter(
            (_gap("x") ** 2 + _gap("y") ** 2).sqrt() < pl.min_horizontal("dx_label", "dy_label") / 2
        )
    )


def check_origin(pairs: pl.DataFrame, check: Check) -> Finding:
    """Of `best_on_labels`, those that lie half a height above or below."""
    return check.test(
        pairs,
        (_gap("z").abs() / pl.col("dz_label")).is_between(0.3, 0.7),
        pl.format(
            "sample {}, {}: the centre is {} from that of a label {} high",
            *("sample", "class", _gap("z").round(3), "dz_label"),
        ),
    )


def _gap(name: str) -> pl.Expr:
    return pl.col(name) - pl.col(f"{name}_label")
