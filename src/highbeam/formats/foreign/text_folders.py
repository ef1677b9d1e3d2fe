"""Folders with a text file for each frame and a line for each box: OpenPCDet's and KITTI's."""

from collections.abc import Sequence
from math import pi

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.formats.foreign.request import Request
from highbeam.formats.foreign.rows import CENTRE, SIZE, label_files, one_table
from highbeam.formats.text_rows import TextRows
from highbeam.schemas.errors import InputError
from highbeam.storage import files

OPENPCDET = (*CENTRE, *SIZE, "yaw", "class")
KITTI = (
    *("class", "truncated", "occluded", "alpha", "left", "top", "right", "bottom"),
    *("height", "width", "length", "x", "y", "z", "rotation_y"),
)

_FROM_CAMERA_AXES = np.array([[0.0, 0, 1, 0], [-1, 0, 0, 0], [0, -1, 0, 0]])
"""From right, down and forward to forward, left and up."""


def read_openpcdet(request: Request) -> pl.DataFrame:
    """OpenPCDet's boxes are the flat table's already."""
    return one_table([_read_folder(request.path, OPENPCDET)])


def read_kitti(request: Request) -> pl.DataFrame:
    """KITTI places a box by its bottom face in the camera's frame, where y points down."""
    lines = _read_folder(request.path, KITTI)
    region = (pl.col("class").str.to_lowercase() == "dontcare").fill_null(False)
    if regions := lines.filter(region).height:
        request.notes["DontCare regions, which have no 3D box, and are left out"] = regions
        # A frame that holds nothing else is still labelled.
        lines = lines.with_columns(pl.when(~region).then(pl.exclude("sample")).name.keep())
        alone = pl.col("class").is_null().all().over("sample")
        lines = lines.filter(
            pl.col("class").is_not_null() | (alone & pl.col("sample").is_first_distinct())
        )

    x, y, z, height, turn = lines.select(*CENTRE, "height", "rotation_y").to_numpy().T
    centres = np.column_stack([x, y - height / 2, z, np.ones_like(x)])
    yaw = -turn - pi / 2  # Not wrapped, so that `evaluate` still recognises an angle in degrees.
    if request.calibration is None:
        request.say("The origin is the camera. For the lidar's frame, pass --calibration.")
        centres = centres @ _FROM_CAMERA_AXES.T
    else:
        transforms = _to_lidar(request.calibration, lines["sample"])
        centres = np.einsum("nij,nj->ni", transforms, centres)
        ahead = transforms[:, :, 0].T * np.cos(turn) - transforms[:, :, 2].T * np.sin(turn)
        yaw += (np.arctan2(ahead[1], ahead[0]) - yaw + pi) % (2 * pi) - pi
    placed = zip((*CENTRE, "yaw"), (*centres.T, yaw), strict=True)
    table = lines.with_columns(
        *(pl.Series(name, values).fill_nan(None) for name, values in placed),
        image_height_px=pl.col("bottom") - pl.col("top"),
    )
    return one_table([table.drop("alpha", "left", "top", "right", "bottom", "rotation_y")])


def _read_folder(path: str, fields: Sequence[str]) -> pl.DataFrame:
    """`sample`, the `fields`, and the `score` that may follow them. An empty file has one row."""
    samples: list[str] = []
    classes: list[str | None] = []
    numbers, first_by_width = [], dict[int, str]()
    names = [*(name for name in fields if name != "class"), "score"]
    for sample, file in label_files(path, [".txt"], nested=False).items():
        rows = TextRows(files.read_text(file), file, delimited=True)
        values = np.full((len(rows) or 1, len(names)), np.nan)
        if len(rows):
            found = _numbers(rows, fields, names)
            values[:, : found.shape[1]] = found
            first_by_width.setdefault(found.shape[1], file)
        samples += [sample] * len(values)
        kinds, places = rows.words(rows.starts + fields.index("class"))
        classes += [kinds[place] for place in places] or [None]
        numbers.append(values)
    if len(first_by_width) > 1:
        unscored, scored = (first_by_width[width] for width in sorted(first_by_width))
        raise InputError(
            f"{scored} has scores, and {unscored} has none. Keep labels and predictions in "
            "separate folders."
        )
    table = pl.DataFrame(np.concatenate(numbers), names, orient="row").fill_nan(None)
    return table.with_columns(pl.Series("sample", samples), pl.Series("class", classes, pl.String))


def _numbers(rows: TextRows, fields: Sequence[str], names: Sequence[str]) -> NDArray[np.float64]:
    """The words of each row but its class."""
    scored = rows.widths[0] == len(fields) + 1
    width = len(fields) + 1 if scored else len(fields)
    rows.refuse(
        rows.widths != width,
        lambda row: (
            f"{rows.line(row)[:60]!r} has {rows.widths[row]} values, not {width}. A line is "
            f"`{' '.join(fields)}`, with a score after it on every line or on none."
        ),
    )
    columns = np.delete(np.arange(width), fields.index("class"))
    found = rows.numbers((rows.starts[:, None] + columns).ravel()).reshape(len(rows), -1)
    if not np.isfinite(found).all():
        row, column = np.argwhere(~np.isfinite(found))[0]
        problem = f"{names[column]} is {found[row, column]}, where a finite number belongs."
        raise rows.error(row, problem)
    return found


def _to_lidar(path: str, samples: pl.Series) -> NDArray[np.float64]:
    """From the rectified camera's frame to the lidar's (N, 3, 4). One file serves all samples."""
    if files.is_file(path):
        return np.tile(_read_calibration(path), (len(samples), 1, 1))
    found = label_files(path, [".txt"], nested=False)
    names, places = np.unique(samples.to_list(), return_inverse=True)
    if lacking := [name for name in names if name not in found]:
        raise InputError(f"{path} has no calibration file {lacking[0]}.txt.")
    return np.stack([_read_calibration(found[name]) for name in names])[places]


def _read_calibration(path: str) -> NDArray[np.float64]:
    rows = TextRows(files.read_text(path), path)
    keys = [rows.line(row).split()[0].rstrip(":") for row in range(len(rows))]
    to_camera = np.eye(4)
    for key, width in (("R0_rect", 3), ("Tr_velo_to_cam", 4)):
        if key not in keys or rows.widths[row := keys.index(key)] != 1 + 3 * width:
            raise InputError(f"{path} has no line of `{key}:` and {3 * width} numbers.")
        step = np.eye(4)
        step[:3, :width] = rows.numbers(rows.starts[row] + 1 + np.arange(3 * width)).reshape(3, -1)
        if not (np.isfinite(step).all() and abs(np.linalg.det(step) - 1) < 0.01):
            raise rows.error(row, f"{key} holds no rotation.")
        to_camera = to_camera @ step
    return np.linalg.inv(to_camera)[:3].astype(np.float64)
