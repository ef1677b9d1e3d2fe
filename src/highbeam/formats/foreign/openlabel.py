"""The cuboids of ASAM OpenLABEL 1.0."""

from collections.abc import Iterator, Sequence
from decimal import Decimal
from typing import Any

import polars as pl
from msgspec import Raw, Struct, field

from highbeam.formats.foreign.documents import decode
from highbeam.formats.foreign.request import Request, choose
from highbeam.formats.foreign.rows import (
    Row,
    box_row,
    euler_turn,
    from_rows,
    label_files,
    one_table,
    require_sound,
)
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_UNSTATED = "unstated"
_WHAT = "OpenLABEL"


class _Value(Struct):
    val: Any = None
    name: str = ""


class _Attributes(Struct):
    num: list[_Value] = []
    text: list[_Value] = []
    boolean: list[_Value] = []


class _Cuboid(Struct):
    val: list[float] | None
    name: str = ""
    coordinate_system: str | None = None
    attributes: _Attributes = field(default_factory=_Attributes)


class _ObjectData(_Attributes):
    cuboid: list[_Cuboid] | _Cuboid = []
    """The standard has a list. Some published data sets have the cuboid alone."""


class _Interval(Struct):
    frame_start: int
    frame_end: int


class _Object(Struct):
    """As the file declares it, or as one frame has it."""

    type: str = ""
    coordinate_system: str | None = None
    object_data: _ObjectData = field(default_factory=_ObjectData)
    frame_intervals: list[_Interval] = []

    @property
    def cuboids(self) -> list[_Cuboid]:
        found = self.object_data.cuboid
        return [each for each in (found if isinstance(found, list) else [found]) if each.val]


class _Properties(Struct):
    timestamp: Any = None


class _Frame(Struct):
    objects: dict[str, Raw] = {}
    frame_properties: _Properties = field(default_factory=_Properties)


class _Stream(Struct):
    type: str = ""


class _Annotation(Struct):
    objects: dict[str, Raw] = {}
    frames: dict[int, Raw] = {}
    frame_intervals: list[_Interval] = []
    streams: dict[str, _Stream] = {}


class _File(Struct):
    openlabel: _Annotation


def read_openlabel(request: Request) -> pl.DataFrame:
    """A file is a scene. In a folder, its name goes before the number of each of its frames."""
    found, alone = label_files(request.path, [".json"], nested=True), files.is_file(request.path)
    parts = (
        from_rows(list(_rows(file, name, "" if alone else f"{name}/", request)))
        for name, file in found.items()
    )
    table = one_table(parts)
    systems = table.get_column("system", default=pl.Series()).drop_nulls().unique()
    if systems.is_empty():
        raise InputError(f"{request.path} has no cuboid.")
    if len(systems) > 1:
        raise InputError(
            f"{request.path} has cuboids in the coordinate systems {', '.join(sorted(systems))}. "
            "Export all of them in one."
        )
    request.say(f"The coordinate system is {systems[0]}. Its z axis is taken to point up.")
    if "timestamp" in table and table["timestamp"].cast(pl.Float64, strict=False).count():
        request.say("OpenLABEL gives its times no unit. To use them, set timestamp_unit.")
    return table.drop("system")


def _rows(file: str, scene: str, prefix: str, request: Request) -> Iterator[Row]:
    """A file without frames is one sample."""
    content: _Annotation = decode(files.read_text(file), _File, file, _WHAT).openlabel
    declared = _objects(content.objects, file)
    frames: dict[int, _Frame] = {
        number: decode(text, _Frame, f"{file}, frame {number}", _WHAT)
        for number, text in sorted(content.frames.items())
    }
    spanned = sum(each.frame_end - each.frame_start + 1 for each in content.frame_intervals)
    if spanned > len(frames):
        unlisted = "Frames of frame_intervals that have no entry, and are taken as unlabelled"
        request.notes[unlisted] += spanned - len(frames)
    named = {uid for frame in frames.values() for uid in frame.objects}
    static = {uid: each for uid, each in declared.items() if each.cuboids}
    cameras = {name for name, stream in content.streams.items() if stream.type == "camera"}

    for number, frame in (frames or {0: _Frame()}).items():
        place = f"{file}, frame {number}" if frames else file
        standing = {
            uid: _Object()
            for uid, each in static.items()
            if any(span.frame_start <= number <= span.frame_end for span in each.frame_intervals)
            or not (frames and (each.frame_intervals or uid in named))
        }
        boxes = []
        for uid, now in (standing | _objects(frame.objects, place)).items():
            box = _box(f"{place}, object {uid}", declared.get(uid, _Object()), now, request)
            if box is None:
                request.notes["Objects that have no cuboid in a frame, and are left out there"] += 1
            elif box["system"] in cameras:
                raise InputError(
                    f"{place}, object {uid} is in the coordinate system of the camera "
                    f"{box['system']!r}, whose z axis does not point up. Export the cuboids in a "
                    "lidar's or the vehicle's."
                )
            else:
                boxes.append(box | {"track": uid})
        time = frame.frame_properties.timestamp
        of_frame = {
            "sample": f"{prefix}{number}" if frames else scene,
            "scene": scene,
            "timestamp": None if time is None else str(time),
        }
        yield from (of_frame | box for box in boxes or [{}])


def _objects(texts: dict[str, Raw], place: str) -> dict[str, _Object]:
    return {
        uid: decode(text, _Object, f"{place}, object {uid}", _WHAT) for uid, text in texts.items()
    }


def _box(place: str, declared: _Object, now: _Object, request: Request) -> Row | None:
    """What a frame says of an object comes before what is declared for all frames."""
    if not (cuboids := now.cuboids or declared.cuboids):
        return None
    default = now.coordinate_system or declared.coordinate_system or _UNSTATED
    systems = [each.coordinate_system or default for each in cuboids]
    system = choose(systems, request.frame, place=place, what="coordinate system", flag="--frame")
    cuboids = [each for each, own in zip(cuboids, systems, strict=True) if own == system]
    names = [each.name for each in cuboids]
    name = choose(names, request.cuboid, place=place, what="cuboid", flag="--cuboid")
    if names.count(name) > 1:
        raise InputError(f"{place} has {names.count(name)} cuboids named {name!r}. Keep one.")
    cuboid = cuboids[names.index(name)]

    values = cuboid.val or []
    if len(values) not in (9, 10):
        raise InputError(f"{place} has a cuboid of {len(values)} values, not 9 or 10: {values}.")
    turn = values[3:-3]
    if len(values) == 9:
        require_sound(place, dict(zip(("rx", "ry", "rz"), turn, strict=True)))
        turn = euler_turn("ZYX", *turn)
    box = box_row(place, declared.type or now.type, values[:3], values[-3:], turn)
    attributes = _attributes([declared.object_data, now.object_data, cuboid.attributes])
    return box | attributes | {"system": system}


def _attributes(sources: Sequence[_Attributes]) -> Row:
    """The prefix keeps an attribute such as `height` from being read as a part of the box."""
    found = {}
    for each in (value for own in sources for value in (*own.num, *own.text, *own.boolean)):
        if each.name and isinstance(each.val, int | Decimal | str):
            name = each.name.lower()
            value = each.val if isinstance(each.val, bool | str) else float(each.val)
            found[name if name == "score" else f"attribute_{name}"] = value
    return found
