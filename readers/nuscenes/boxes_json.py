"""Lists of boxes by sample token: a submission's `results`, or the devkit's serialised labels."""

import struct
from collections import Counter
from collections.abc import Mapping
from math import nan
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.readers.json_members import JsonFile, JsonObject, Member
from highbeam.schemas.checks import Finding
from highbeam.schemas.nuscenes import checks
from highbeam.schemas.nuscenes.columns import CENTER, PREDICTIONS, ROTATION, SIZE, VELOCITY

_NUMBERS = (*CENTER, *SIZE, *ROTATION, *VELOCITY, "score")
_NO_VELOCITY = (nan, nan)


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

    def decode(self, codes: NDArray[np.int64]) -> pl.Series:
        return pl.Series(list(self), dtype=pl.String).gather(codes)


def repeated_samples(document: JsonObject) -> Finding:
    counts = Counter(member.key for member in document.members)
    name = document.file.name
    return checks.REPEATED_SAMPLE.found(
        (f"{name}: sample {key} stands {n} times" for key, n in counts.items() if n > 1),
        examined=len(counts),
    )


def read_boxes(file: JsonFile, members: Mapping[int, Member]) -> tuple[pl.DataFrame, list[Finding]]:
    """The boxes of some samples, by `sample_index`, as `PREDICTIONS`.

    Each sample is parsed and packed on its own, while its objects are still in the cache.
    """
    codes, numbers, integers, counts = _Codes(), bytearray(), bytearray(), []
    malformed: list[str] = []
    misfiled: list[str] = []
    for member, text in zip(members.values(), file.read(list(members.values())), strict=True):
        boxes = _decode(file, member, text, malformed)
        if [box.sample_token for box in boxes].count(member.key) < len(boxes):
            misfiled += [
                f"{_place(file, member, row)}: sample_token is {box.sample_token!r}"
                for row, box in enumerate(boxes)
                if box.sample_token != member.key
            ]
        floats: list[float] = []
        ints: list[int] = []
        for box in boxes:
            floats += box.translation
            floats += box.size
            floats += box.rotation
            floats += box.velocity or _NO_VELOCITY
            floats.append(box.detection_score)
            ints += (
                codes[box.detection_name],
                codes[box.attribute_name],
                -1 if box.num_pts is None else box.num_pts,
                box.velocity is None,
            )
        numbers += struct.pack(f"{len(floats)}d", *floats)
        integers += struct.pack(f"{len(ints)}q", *ints)
        counts.append(len(boxes))
    table = _table(numbers, integers, codes, list(members), counts)
    return table, [
        checks.MALFORMED_BOX.found(malformed, examined=table.height + len(malformed)),
        checks.WRONG_SAMPLE_TOKEN.found(misfiled, examined=table.height),
    ]


def _table(
    numbers: bytearray, integers: bytearray, codes: _Codes, samples: list[int], counts: list[int]
) -> pl.DataFrame:
    category, attribute, points, no_velocity = np.frombuffer(integers, np.int64).reshape(-1, 4).T
    sizes = np.array(counts, np.int64)
    columns = np.frombuffer(numbers).reshape(-1, len(_NUMBERS)).T.copy()
    table = pl.DataFrame(
        {
            "sample_index": np.repeat(np.array(samples, np.int64), sizes),
            "row": np.arange(sizes.sum()) - np.repeat(sizes.cumsum() - sizes, sizes),
            "category": codes.decode(category),
            "attribute": codes.decode(attribute),
            "points": points,
            **dict(zip(_NUMBERS, columns, strict=True)),
        }
    )
    return table.with_columns(
        pl.when(pl.Series(no_velocity == 0)).then(pl.col(VELOCITY)).name.keep(),
        points=pl.when(pl.col("points") >= 0).then("points"),
    ).select(PREDICTIONS.names())


def _decode(file: JsonFile, member: Member, text: bytes, malformed: list[str]) -> list[Box]:
    """A sample's boxes. If any is malformed, there are none, and each is added to `malformed`."""
    try:
        # Python writes a bare NaN, which is not JSON. Quoting one that stands inside a text breaks
        # the syntax, so that case too ends up below.
        return _DECODER.decode(text.replace(b"NaN", b'"NaN"') if b"N" in text else text)
    except (msgspec.DecodeError, UnicodeDecodeError):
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
