"""Lists of boxes by sample token: a submission's `results`, or the devkit's serialised labels."""

import struct
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from math import nan
from typing import Annotated, Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION
from highbeam.formats.json_members import JsonFile, Member
from highbeam.formats.json_pieces import Piece
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.columns import CENTER, PREDICTIONS, SIZE, VELOCITY
from highbeam.protocols.nuscenes.reading.regular_boxes import parse_regular
from highbeam.schemas.checks import Finding, pool

_NUMBERS = (*CENTER, *SIZE, *ROTATION, *VELOCITY, "score")
_NO_VELOCITY = (nan, nan)
_BOX_CHECKS = (checks.MALFORMED_BOX, checks.WRONG_SAMPLE_TOKEN)


class Box(msgspec.Struct, gc=False):
    sample_token: str
    translation: tuple[float, float, float]
    size: tuple[float, float, float]
    rotation: tuple[float, float, float, float]
    detection_name: str
    detection_score: float
    velocity: tuple[float, float] | None = None
    attribute_name: str | None = None
    num_pts: Annotated[int, msgspec.Meta(gt=-(1 << 62), lt=1 << 62)] | None = None


# Not strict, so that a number may be written as text.
_DECODER = msgspec.json.Decoder(list[Box], strict=False)


class _Codes(dict[str | None, int]):
    """Numbers each text when it is first looked up."""

    def __missing__(self, text: str | None) -> int:
        return self.setdefault(text, len(self))

    def decode(self, codes: "array[int]") -> pl.Series:
        return pl.Series(list(self), dtype=pl.String).gather(np.asarray(codes))


class ParsedBoxes(NamedTuple):
    """`boxes` are `PREDICTIONS`. Their `sample_index`, like a key of `faults`, counts `samples`."""

    samples: list[str]
    boxes: pl.DataFrame
    faults: Mapping[int, Sequence[Finding]]


def repeated_samples(name: str, samples: Iterable[str]) -> Finding:
    counts = Counter(samples)
    return checks.REPEATED_SAMPLE.found(
        (f"{name}: sample {key} stands {n} times" for key, n in counts.items() if n > 1),
        examined=len(counts),
    )


def box_findings(boxes: pl.DataFrame, faults: Iterable[Sequence[Finding]]) -> list[Finding]:
    """The findings for `boxes`, given the faults of their samples."""
    examined = (Finding(check, boxes.height, 0) for check in _BOX_CHECKS)
    return pool(chain(examined, *faults))


class _Columns:
    """Boxes, packed a sample at a time while their objects are still in the cache."""

    def __init__(self) -> None:
        self._numbers = bytearray()
        self._codes = _Codes()
        self._classes, self._attributes = array("I"), array("I")
        self._points: dict[int, int] = {}
        self._without_velocity: list[int] = []
        self._counts: list[int] = []

    def add(self, boxes: list[Box]) -> None:
        numbers: list[float] = []
        for row, box in enumerate(boxes, len(self._classes)):
            numbers += box.translation
            numbers += box.size
            numbers += box.rotation
            if box.velocity is None:
                self._without_velocity.append(row)
            numbers += box.velocity or _NO_VELOCITY
            numbers.append(box.detection_score)
            if box.num_pts is not None and box.num_pts >= 0:
                self._points[row] = box.num_pts
        self._numbers += struct.pack(f"{len(numbers)}d", *numbers)
        code = self._codes.__getitem__
        self._classes.fromlist(list(map(code, [box.detection_name for box in boxes])))
        self._attributes.fromlist(list(map(code, [box.attribute_name for box in boxes])))
        self._counts.append(len(boxes))

    def table(self) -> pl.DataFrame:
        counts, total = np.array(self._counts, np.int64), len(self._classes)
        numbers = np.frombuffer(self._numbers).reshape(total, len(_NUMBERS))
        points = pl.repeat(None, total, dtype=pl.Int64, eager=True)
        if self._points:
            points = points.scatter(list(self._points), list(self._points.values()))
        table = pl.DataFrame(
            {
                "sample_index": np.repeat(np.arange(len(counts)), counts),
                "row": np.arange(total) - np.repeat(counts.cumsum() - counts, counts),
                "category": self._codes.decode(self._classes),
                "attribute": self._codes.decode(self._attributes),
                "points": points,
                **dict(zip(_NUMBERS, numbers.T, strict=True)),
            }
        )
        if rows := self._without_velocity:
            table = table.with_columns(table[name].scatter(rows, None) for name in VELOCITY)
        return table.select(PREDICTIONS.names())


def read_boxes(piece: Piece) -> ParsedBoxes:
    text, members = piece.as_lists()
    samples = [member.key for member in members]
    if (regular := parse_regular(text, piece.start, members)) is not None:
        return ParsedBoxes(samples, regular, {})
    columns, faults = _Columns(), {}
    for index, member in enumerate(members):
        listed = bytes(text[member.start - piece.start : member.stop - piece.start])
        malformed: list[str] = []
        columns.add(boxes := _decode(piece.file, member, listed, malformed))
        misfiled = [
            f"{_place(piece.file, member, row)}: sample_token is {box.sample_token!r}"
            for row, box in enumerate(boxes)
            if box.sample_token != member.key
        ]
        if malformed or misfiled:
            faults[index] = [
                checks.MALFORMED_BOX.found(malformed, examined=len(malformed)),
                checks.WRONG_SAMPLE_TOKEN.found(misfiled, examined=0),
            ]
    return ParsedBoxes(samples, columns.table(), faults)


def _decode(file: JsonFile, member: Member, text: bytes, malformed: list[str]) -> list[Box]:
    """A sample's boxes. If any is malformed, there are none, and each is added to `malformed`."""
    try:
        # Python writes a bare NaN, which is not JSON. Quoting one that stands inside a text breaks
        # the syntax, so that case too ends up below.
        return _DECODER.decode(text.replace(b"NaN", b'"NaN"') if b"N" in text else text)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        listed = file.loads(text, member.start)
    if not isinstance(listed, list):
        malformed.append(f"{file.name}: sample {member.key} holds an object, not a list of boxes")
        return []
    boxes = []
    for row, fields in enumerate(listed):
        try:
            boxes.append(msgspec.convert(_nulls_as_nan(fields), Box, strict=False))
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            malformed.append(f"{_place(file, member, row)}: {str(error).replace('`', '')}")
    return boxes if len(boxes) == len(listed) else []


def _nulls_as_nan(fields: Any) -> Any:
    """Strict JSON writers put null for NaN."""
    if not isinstance(fields, dict):
        return fields
    return {
        key: [nan if each is None else each for each in value] if isinstance(value, list) else value
        for key, value in fields.items()
    }


def _place(file: JsonFile, member: Member, row: int) -> str:
    return f"{file.name}: sample {member.key}, box {row}"
