"""The rows of the nuScenes tables, with only the fields that scoring needs."""

from typing import Annotated, TypeVar

import msgspec
from msgspec import Struct

from highbeam.formats.json_members import JsonFile
from highbeam.schemas.errors import InputError
from highbeam.storage import files

T = TypeVar("T")

Number = float | None  # A NaN becomes null, and the checks then name its label.
Points = Annotated[int, msgspec.Meta(gt=-(1 << 61), lt=1 << 61)] | None


class Named(Struct, gc=False):
    token: str
    name: str


class Log(Struct, gc=False):
    token: str
    location: str | None = None


class Scene(Struct, gc=False):
    token: str
    name: str
    log_token: str | None = None
    description: str | None = None


class Sample(Struct, gc=False):
    token: str
    scene_token: str
    timestamp: float
    next: str | None = None


class Visibility(Struct, gc=False):
    token: str
    level: str


class Instance(Struct, gc=False):
    token: str
    category_token: str


class Sensor(Struct, gc=False):
    token: str
    channel: str
    modality: str | None = None


class CalibratedSensor(Struct, gc=False):
    token: str
    sensor_token: str
    translation: list[Number] | None = None
    rotation: list[Number] | None = None


class SampleData(Struct, gc=False):
    sample_token: str
    ego_pose_token: str
    calibrated_sensor_token: str
    is_key_frame: bool


class EgoPose(Struct, gc=False):
    """Few poses are needed, so their numbers are parsed only on demand."""

    token: str
    translation: msgspec.Raw
    rotation: msgspec.Raw


class OfSample(Struct, gc=False):
    sample_token: str


class Annotation(Struct, gc=False):
    token: str
    sample_token: str
    instance_token: str
    translation: tuple[Number, Number, Number]
    size: tuple[Number, Number, Number]
    rotation: tuple[Number, Number, Number, Number]
    prev: str | None
    next: str | None
    attribute_tokens: list[str] = []
    visibility_token: str | None = None
    num_lidar_pts: Points = None
    num_radar_pts: Points = None


def decode(file: JsonFile, text: bytes | memoryview, offset: int, shape: type[T]) -> T:
    """Parses the text found at `offset`.

    Python's parser takes over for its NaN, for numbers in another form, and for errors.
    """
    try:
        return msgspec.json.decode(text, type=shape)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        document = file.loads(bytes(text), offset)
    try:
        return msgspec.json.decode(msgspec.json.encode(document), type=shape, strict=False)
    except msgspec.ValidationError as error:
        reason = str(error).replace("`", "")
        raise InputError(f"{file.name}, in the part from byte {offset:,}: {reason}.") from None


def read_whole(path: str, shape: type[T]) -> T:
    """One of the small tables."""
    return decode(JsonFile(path, path), files.read_bytes(path), 0, shape)
