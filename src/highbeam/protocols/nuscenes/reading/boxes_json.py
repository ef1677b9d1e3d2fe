"""Lists of boxes by sample token: a submission's `results`, or the devkit's serialised labels."""

import struct
from array import array
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain
from math import nan
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION
from highbeam.formats.json_members import JsonFile, Member
from highbeam.formats.json_pieces import JsonPiece
from highbeam.protocols.nuscenes import checks
from highbeam.protocols.nuscenes.columns import CENTER, PREDICTIONS, SIZE, VELOCITY
from highbeam.protocols.nuscenes.reading.box_fields import JsonBox
from highbeam.schemas.checks import Finding, pool

_NUMBERS = (*CENTER, *SIZE, *ROTATION, *VELOCITY, "score")
_NO_VELOCITY = (nan, nan)


class _Codes(dict[str | None, int]):
    """Numbers each text when it is first looked up."""

    def __missing__(self, text: str | None) -> int:
        return self.setdefault(text, len(self))

    def decode(self, codes: "array[int]") -> pl.Series:
        return pl.Series(list(self), dtype=pl.String).gather(np.asarray(codes))


class ParsedBoxes(NamedTuple):
    """`boxes` are `PREDICTIONS`, and any `track`.

    Their `sample_index`, like a key of `faults`, counts `samples`.
    """

    samples: list[str]
    boxes: pl.DataFrame
    faults: Mapping[int, Sequence[Finding]]


def repeated_samples(name: str, samples: Iterable[str]) -> Finding:
    counts = Counter(samples)
    return checks.REPEATED_SAMPLE.found(
        (f"{name}: sample {key} stands {n} times" for key, n in counts.items() if n > 1),
        examined=len(counts),
    )


def box_findings(
    boxes: pl.DataFrame, faults: Iterable[Sequence[Finding]], shape: type[JsonBox] = JsonBox
) -> list[Finding]:
    """The findings for `boxes`, given the faults of their samples."""
    examined = (
        Finding(check, boxes.height, 0)
        for check in (shape.MALFORMED, checks.WRONG_SAMPLE_TOKEN, *shape.MISTAKEN.values())
    )
    return pool(chain(examined, *faults))


class _Columns:
    """Boxes, packed a sample at a time while their objects are still in the cache."""

    def __init__(self, shape: type[JsonBox]) -> None:
        self._tracks: list[str] | None = [] if "track" in shape.__struct_fields__ else None
        self._numbers = bytearray()
        self._codes = _Codes()
        self._classes, self._attributes = array("I"), array("I")
        self._points: dict[int, int] = {}
        self._without_velocity: list[int] = []
        self._counts: list[int] = []

    def add(self, boxes: list[Any]) -> None:
        numbers: list[float] = []
        for row, box in enumerate(boxes, len(self._classes)):
            numbers += box.translation
            numbers += box.size
            numbers += box.rotation
            if box.velocity is None:
                self._without_velocity.append(row)
            numbers += box.velocity or _NO_VELOCITY
            numbers.append(box.score)
            if box.points is not None and box.points >= 0:
                self._points[row] = box.points
        self._numbers += struct.pack(f"{len(numbers)}d", *numbers)
        code = self._codes.__getitem__
        self._classes.fromlist(list(map(code, [box.category for box in boxes])))
        self._attributes.fromlist(list(map(code, [box.attribute for box in boxes])))
        if self._tracks is not None:
            self._tracks += [str(box.track) for box in boxes]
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
        tracks = [] if self._tracks is None else [pl.Series("track", self._tracks, pl.String)]
        return table.select(*PREDICTIONS, *tracks)


def no_boxes(shape: type[JsonBox]) -> pl.DataFrame:
    return _Columns(shape).table()


def read_boxes(piece: JsonPiece, shape: type[JsonBox] = JsonBox) -> ParsedBoxes:
    text, members = piece.as_lists()
    samples = [member.key for member in members]
    columns, faults = _Columns(shape), {}
    for index, member in enumerate(members):
        listed = bytes(text[member.start - piece.start : member.stop - piece.start])
        boxes, refusals = _decode(piece.file, member, listed, shape)
        columns.add(boxes)
        misfiled = [
            f"{_place(piece.file, member, row)}: sample_token is {box.sample!r}"
            for row, box in enumerate(boxes)
            if box.sample != member.key
        ]
        if refusals or misfiled:
            faults[index] = [*refusals, checks.WRONG_SAMPLE_TOKEN.found(misfiled, examined=0)]
    return ParsedBoxes(samples, columns.table(), faults)


@cache
def _decoder(shape: type[JsonBox]) -> "msgspec.json.Decoder[list[JsonBox]]":
    """Not strict, so that a number may be written as text."""
    return msgspec.json.Decoder(list[shape], strict=False)  # type: ignore[valid-type]


def _decode(
    file: JsonFile, member: Member, text: bytes, shape: type[JsonBox]
) -> tuple[list[JsonBox], list[Finding]]:
    """A sample's boxes. If any is malformed, there are none, and a finding says why."""
    try:
        # Python writes a bare NaN, which is not JSON. Quoting one that stands inside a text breaks
        # the syntax, so that case too ends up below.
        return _decoder(shape).decode(text.replace(b"NaN", b'"NaN"') if b"N" in text else text), []
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        listed = file.loads(text, member.start)
    if not isinstance(listed, list):
        line = f"{file.name}: sample {member.key} holds an object, not a list of boxes"
        return [], [shape.MALFORMED.found([line], examined=1)]
    if mistaken := _of_another_task(listed, shape, _place(file, member, 0)):
        return [], mistaken
    boxes, malformed = [], []
    for row, fields in enumerate(listed):
        try:
            boxes.append(msgspec.convert(_nulls_as_nan(fields), shape, strict=False))
        except (msgspec.ValidationError, UnicodeEncodeError) as error:
            malformed.append(f"{_place(file, member, row)}: {str(error).replace('`', '')}")
    if malformed:
        return [], [shape.MALFORMED.found(malformed, examined=len(malformed))]
    return boxes, []


def _of_another_task(listed: list[Any], shape: type[JsonBox], place: str) -> list[Finding]:
    """Judged by the first box: it has another task's key, and not this task's key for the class."""
    first = listed[0] if listed and isinstance(listed[0], dict) else {}
    own = shape.__struct_encode_fields__[shape.__struct_fields__.index("category")]
    return [
        Finding(check, len(listed), len(listed), (f"{place}: {key} in place of {own}",))
        for key, check in shape.MISTAKEN.items()
        if key in first and own not in first
    ]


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
