"""Rotations, which Argoverse 2 gives as quaternions of any length."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

Floats = NDArray[np.float64]

QUATERNION = ("qw", "qx", "qy", "qz")


def matrices(rows: pl.DataFrame) -> Floats:
    """(3, 3, N). A quaternion of length zero gives NaN."""
    w, x, y, z = (rows[name].to_numpy() for name in QUATERNION)
    ww, xx, yy, zz = w * w, x * x, y * y, z * z
    scaled = [
        [ww + xx - yy - zz, 2 * (x * y - w * z), 2 * (x * z + w * y)],
        [2 * (x * y + w * z), ww - xx + yy - zz, 2 * (y * z - w * x)],
        [2 * (x * z - w * y), 2 * (y * z + w * x), ww - xx - yy + zz],
    ]
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.asarray(np.array(scaled) / (ww + xx + yy + zz))


def with_rotation(boxes: pl.DataFrame) -> pl.DataFrame:
    """With both `yaw` and the quaternion. The quaternion decides, where a box has one."""
    absent = (name for name in ("yaw", *QUATERNION) if name not in boxes)
    boxes = boxes.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
    w, x, y, z = map(pl.col, QUATERNION)
    level, half = pl.all_horizontal(pl.col(QUATERNION).is_null()), pl.col("yaw") / 2
    if boxes.select(level.any()).item():
        of_yaw = zip(QUATERNION, (half.cos(), pl.lit(0.0), pl.lit(0.0), half.sin()), strict=True)
        boxes = boxes.with_columns(pl.when(level).then(v).otherwise(n).alias(n) for n, v in of_yaw)
    length = w * w + x * x + y * y + z * z
    yaw = pl.arctan2(2 * (x * y + w * z) / length, (w * w + x * x - y * y - z * z) / length)
    return boxes.with_columns(yaw=yaw)
