"""Headings. Quaternions are w, x, y, z, of any length but zero."""

from typing import TypeVar

import polars as pl

from highbeam.detection.pairs import Floats

Angle = TypeVar("Angle", Floats, pl.Expr)

ROTATION = ("qw", "qx", "qy", "qz")


def rotation() -> pl.Expr:
    """The quaternion as a struct, at a length whose square neither overflows nor vanishes.

    Scaling by a power of two rounds nothing.
    """
    largest = pl.max_horizontal(pl.col(ROTATION).abs())
    scale = pl.when(largest > 1e100).then(2.0**-600).when(largest < 1e-100).then(2.0**600)
    unscaled = pl.struct(*ROTATION, scale=scale.otherwise(1.0))
    return unscaled.struct.with_fields(pl.field(name) * pl.field("scale") for name in ROTATION)


def yaw() -> pl.Expr:
    """The heading of a box's x axis, seen from above. 2·atan2(z, w) is wrong for a tilted box."""
    w, x, y, z = map(pl.field, ROTATION)
    heading = pl.arctan2(2 * (x * y + w * z), w * w + x * x - y * y - z * z)
    return rotation().struct.with_fields(yaw=heading).struct.field("yaw")


def rotation_from_yaw(angle: pl.Expr) -> dict[str, pl.Expr]:
    level = pl.lit(0.0)
    return {"qw": (angle / 2).cos(), "qx": level, "qy": level, "qz": (angle / 2).sin()}


def angle_between(a: Angle, b: Angle, period: Angle | float) -> Angle:
    """The smallest turn from one heading to the other, where headings repeat every `period`."""
    return abs((a - b + period / 2) % period - period / 2)
