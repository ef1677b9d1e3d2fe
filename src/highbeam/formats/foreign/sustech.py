"""SUSTechPOINTS' labels: a JSON file for each frame, in a scene's folder `label`."""

import re

import polars as pl
from msgspec import Struct
from msgspec.structs import astuple

from highbeam.formats.foreign.documents import decode
from highbeam.formats.foreign.request import Request
from highbeam.formats.foreign.rows import (
    Row,
    box_row,
    euler_turn,
    from_rows,
    label_files,
    one_table,
    require_sound,
)
from highbeam.storage import files


class _Vector(Struct):
    x: float
    y: float
    z: float


class _Placement(Struct):
    position: _Vector
    scale: _Vector
    rotation: _Vector


class _Object(Struct):
    obj_type: str
    psr: _Placement
    obj_id: str | int | None = None
    obj_attr: str | None = None
    score: float | None = None


class _Frame(Struct):
    """Some versions of the tool wrap the list of objects."""

    objs: list[_Object]


def read_sustech(request: Request) -> pl.DataFrame:
    """The path is a folder of label files, a scene, or a folder of scenes."""
    found = label_files(request.path, [".json"], nested=True)
    # A scene has other JSON too, such as its calibration.
    in_scenes = {name: file for name, file in found.items() if name.split("/")[-2:-1] == ["label"]}
    # The tool has no times, but its files are named by their time or their number.
    timed = all(re.fullmatch(r"(.*/)?[0-9]+(\.[0-9]+)?", name) for name in in_scenes or found)
    rows = []
    for name, file in (in_scenes or found).items():
        *folders, stem = name.split("/")
        scene = "/".join(folders[:-1] if in_scenes else folders)
        frame = {"sample": f"{scene}/{stem}" if scene else stem, "scene": scene or None}
        frame["timestamp"] = stem if timed else None
        rows += [frame | box for box in _boxes(file) or [{}]]
    return one_table([from_rows(rows)])


def _boxes(file: str) -> list[Row]:
    what = "a label file of SUSTechPOINTS"
    saved = decode(files.read_text(file), list[_Object] | _Frame, file, what)
    boxes = []
    for number, each in enumerate(saved.objs if isinstance(saved, _Frame) else saved, 1):
        place = f"{file}, object {number}"
        centre, size, angles = map(astuple, astuple(each.psr))
        require_sound(place, {f"rotation.{k}": v for k, v in zip("xyz", angles, strict=True)})
        track = None if each.obj_id in (None, "") else str(each.obj_id)
        own = {"track": track, "score": each.score, "attributes": each.obj_attr or None}
        # The tool multiplies Rx Ry Rz, although its source calls that order ZYX.
        boxes.append(box_row(place, each.obj_type, centre, size, euler_turn("XYZ", *angles)) | own)
    return boxes
