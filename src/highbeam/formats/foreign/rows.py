"""Rows of the flat table. Lengths are metres, z is up, and quaternions are x, y, z, w."""

from collections.abc import Collection, Iterable, Sequence
from math import isfinite
from typing import Any

import polars as pl

from highbeam.formats.sample_folders import files_by_sample
from highbeam.schemas.errors import InputError

CENTRE, SIZE = ("x", "y", "z"), ("length", "width", "height")
QUATERNION, VELOCITY = ("qx", "qy", "qz", "qw"), ("vx", "vy")

Row = dict[str, Any]

_LEADING = ("sample", "scene", "timestamp", "track", "class", *CENTRE, *SIZE, "yaw", *QUATERNION)


def box_row(
    place: str, kind: str, centre: Sequence[float], size: Sequence[float], turn: Sequence[float]
) -> Row:
    """`turn` is a quaternion, or a yaw alone."""
    names = (*CENTRE, *SIZE, *(QUATERNION if len(turn) == len(QUATERNION) else ["yaw"]))
    row: Row = dict(zip(names, (*centre, *size, *turn), strict=True))
    require_sound(place, row)
    if not kind.strip():
        raise InputError(f"{place} has no class.")
    row["class"] = kind
    return row


def require_sound(place: str, numbers: Row) -> None:
    for name, value in numbers.items():
        if not isfinite(value):
            raise InputError(f"{place}: {name} is {value}, where a finite number belongs.")
    if "qw" in numbers and not any(numbers[name] for name in QUATERNION):
        raise InputError(f"{place}: the quaternion is 0, 0, 0, 0, which is no rotation.")


def euler_turn(axes: str, about_x: float, about_y: float, about_z: float) -> list[float]:
    """A `turn` for `box_row`. `axes` orders the product of the matrices: "ZYX" is Rz Ry Rx.

    A level box keeps its yaw as it was written, so that `evaluate` still recognises degrees.
    """
    if not (about_x or about_y):
        return [about_z]
    from scipy.spatial.transform import Rotation

    angles = {"X": about_x, "Y": about_y, "Z": about_z}
    return list(Rotation.from_euler(axes, [angles[axis] for axis in axes]).as_quat())


def from_rows(rows: Sequence[Row]) -> pl.DataFrame:
    return pl.DataFrame(rows, infer_schema_length=None, strict=False)


def one_table(parts: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """The parts' rows, without the optional columns that nothing fills."""
    needed = {"sample": pl.String, "class": pl.String} | dict.fromkeys((*CENTRE, *SIZE), pl.Float64)
    table = pl.concat([pl.DataFrame(schema=needed), *parts], how="diagonal_relaxed")
    kept = [each.name for each in table if each.name in needed or each.null_count() < len(each)]
    table = table.select(
        *(name for name in _LEADING if name in kept), pl.col(kept).exclude(_LEADING)
    )
    if "yaw" in table or "qw" in table:
        return table
    return table.with_columns(yaw=pl.lit(None, pl.Float64))


def label_files(path: str, extensions: Collection[str], *, nested: bool) -> dict[str, str]:
    """As `files_by_sample`, for a path that must have some."""
    if found := files_by_sample(path, extensions, nested=nested):
        return found
    raise InputError(
        f"{path} holds no {' or '.join(extensions)} file. Give the folder of the label files."
    )
