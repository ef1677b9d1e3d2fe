"""Waymo's `Object` messages as columns, decoded by protobuf without a Python step for each.

Protobuf reads messages that follow each other as one, and appends to its repeated fields. So every
value of an object is declared here as repeated, and a run of objects then parses straight into
columns. A marker between the objects shows which of them left a field out or gave it twice.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from google.protobuf import descriptor_pb2, message_factory
from google.protobuf.message import DecodeError

RESULTS_FIELD = 11

_Type = descriptor_pb2.FieldDescriptorProto


class _Kind(NamedTuple):
    """A way to hold a field. Floats are read as their bits, so that a NaN can be the `marker`."""

    declared: int
    marker: Any
    dtype: type


_DOUBLE = _Kind(_Type.TYPE_FIXED64, 0x7FF9_6869_6768_6265, np.float64)
_FLOAT = _Kind(_Type.TYPE_FIXED32, 0x7FE8_6962, np.float32)
_INTEGER = _Kind(_Type.TYPE_INT64, 0x6869_6768_6265_616D, np.int64)
_TEXT = _Kind(_Type.TYPE_BYTES, b"\xff", bytes)

_MESSAGES: dict[str, dict[str, tuple[int, _Kind | str]]] = {
    # A `Submission` holds an `Objects` in field 11. Its own field 1 is a number, and is skipped.
    "Objects": {"objects": (1, _TEXT), "submitted": (RESULTS_FIELD, _TEXT)},
    "Object": {
        "label": (1, "Label"),
        "score": (2, _FLOAT),
        "overlap_with_nlz": (3, _INTEGER),
        "context_name": (4, _TEXT),
        "frame_timestamp_micros": (5, _INTEGER),
        "camera_name": (6, _INTEGER),
    },
    "Label": {
        "box": (1, "Box"),
        "type": (3, _INTEGER),
        "difficulty": (5, _INTEGER),
        "num_points": (7, _INTEGER),
    },
    "Box": {
        name: (number, _DOUBLE)
        for number, name in enumerate(["x", "y", "z", "dy", "dx", "dz", "yaw"], 1)  # Width first.
    },
}


def decode_objects(content: bytes) -> pl.DataFrame:
    """A row for each object of an `Objects` or a `Submission`, with null for an absent field.

    Raises `DecodeError`.
    """
    parse = _classes(packed=False)["Objects"].FromString
    message = parse(content)
    objects = (parse(b"".join(message.submitted)) if message.submitted else message).objects
    merged = _classes(packed=False)["Object"].FromString(_marker().join([*objects, b""]))
    # Written out again, a column of floats is one field of plain bytes.
    packed = _classes(packed=True)["Object"].FromString(merged.SerializeToString())
    columns = []
    for (name, kind, values), (*_, raw) in zip(_fields(merged), _fields(packed), strict=True):
        if len(values) == len(objects):
            dtype = pl.Binary if kind is _TEXT else pl.Series(np.empty(0, kind.dtype)).dtype
            columns.append(pl.Series(name, dtype=dtype).clear(len(objects)))
        else:
            columns.append(_last_of_each(*_series(kind, values, raw), len(objects)).alias(name))
    return pl.DataFrame(columns)


def _series(kind: _Kind, values: Sequence[Any], raw: bytes) -> tuple[pl.Series, Any]:
    """A field's values, and which of them are markers."""
    if kind is _TEXT:
        texts = pl.Series(list(values), dtype=pl.Binary)
        return texts, (texts == pl.Series([kind.marker])).to_numpy()
    if kind is _INTEGER:
        numbers = np.fromiter(values, np.int64, len(values))
    else:
        numbers = np.frombuffer(raw, f"<u{np.dtype(kind.dtype).itemsize}")
    return pl.Series(numbers.view(kind.dtype)), numbers == kind.marker


def _last_of_each(values: pl.Series, markers: Any, count: int) -> pl.Series:
    if len(values) == 2 * count and markers[1::2].all() and not markers[::2].any():
        return values.gather_every(2)
    ends = np.flatnonzero(markers)
    if len(ends) != count:
        raise DecodeError("an object runs into the next")
    return values.gather(pl.Series(ends - 1).set(pl.Series(np.diff(ends, prepend=-1) == 1), None))


def _fields(message: Any) -> list[tuple[str, _Kind, Any]]:
    """The values of an `Object`, from every depth."""
    found = []
    for name, (_, kind) in _MESSAGES[message.DESCRIPTOR.name].items():
        value = getattr(message, name)
        found += _fields(value) if isinstance(kind, str) else [(name, kind, value)]
    return found


@cache
def _marker() -> bytes:
    marker = _classes(packed=False)["Object"]()
    for _, kind, values in _fields(marker):
        values.append(kind.marker)
    return bytes(marker.SerializeToString())


@cache
def _classes(*, packed: bool) -> dict[str, Any]:
    """The messages by name. `packed` ones have only the columns of floats, each as its bytes."""
    file = descriptor_pb2.FileDescriptorProto(name="waymo.proto", syntax="proto2")
    for title, fields in _MESSAGES.items():
        message = file.message_type.add(name=title)
        for name, (number, kind) in fields.items():
            field = message.field.add(name=name, number=number, label=_Type.LABEL_OPTIONAL)
            if isinstance(kind, str):
                field.type, field.type_name = _Type.TYPE_MESSAGE, kind
            elif packed:
                field.type = _Type.TYPE_BYTES
            else:
                field.type, field.label = kind.declared, _Type.LABEL_REPEATED
                field.options.packed = kind is not _TEXT
    return dict(message_factory.GetMessages([file]))
