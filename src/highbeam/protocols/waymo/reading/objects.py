"""An `Objects` file, cut into spans that workers decode."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import polars as pl
from google.protobuf.message import DecodeError

from highbeam.detection.box_tables import BOX
from highbeam.formats.tables import Column
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.protocols.waymo.reading.frames import class_of, frame_names
from highbeam.protocols.waymo.reading.messages import decode_objects
from highbeam.schemas.errors import InputError
from highbeam.storage import files

SPAN_BYTES = 16 << 20

_WINDOW_BYTES, _STEPS = 1 << 16, 16
_TOP_LEVEL_TAGS = b"\x0a\x12"


@dataclass(frozen=True)
class ObjectsSpan:
    """The first starts where the file does, and one that starts between two objects and parses
    also ends between two. So if all of them parse, every cut was right."""

    file: TableFile
    start: int
    stop: int | None
    weight: float = 1.0

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        path = self.file.path
        content = (
            files.read_bytes(path)
            if self.stop is None
            else files.read_range(path, self.start, self.stop)
        )
        try:
            objects = decode_objects(content)
            if content and objects.is_empty() and content[0] not in _TOP_LEVEL_TAGS:
                raise DecodeError
            rows = _as_rows(objects)
        except (DecodeError, pl.exceptions.ComputeError):
            raise InputError(
                f"{path} is cut short, damaged, or no Waymo Objects file: the part from byte "
                f"{self.start:,} does not parse. Write or copy it again."
            ) from None
        names = [column.name for column in columns if column.name in rows]
        yield Piece(rows.select(names), names)


def objects_spans(path: str, span_bytes: int = SPAN_BYTES) -> list[ObjectsSpan]:
    file, size = TableFile(path, {}), files.stat(path).size
    if path.lower().endswith(".gz"):
        return [ObjectsSpan(file, 0, None)]
    guesses = (_next_boundary(path, offset) for offset in range(span_bytes, size, span_bytes))
    cuts = [0, *sorted({cut for cut in guesses if cut and cut < size}), size]
    return [ObjectsSpan(file, start, stop) for start, stop in pairwise(cuts)]


def _next_boundary(path: str, offset: int) -> int | None:
    """The end of a run of entries. A run that starts within an object fails, or falls into step."""
    window = files.read_range(path, offset, offset + _WINDOW_BYTES)
    for start in (at for at, byte in enumerate(window) if byte == _TOP_LEVEL_TAGS[0]):
        at: int | None = start
        for _ in range(_STEPS):
            at = None if at is None else _after_entry(window, at)
        if at is not None and _after_entry(window, at):
            return offset + at
    return None


def _after_entry(window: bytes, at: int) -> int | None:
    """An entry is its tag, its length in one or two bytes, and its content."""
    if at + 3 > len(window) or window[at] not in _TOP_LEVEL_TAGS:
        return None
    low, high = window[at + 1 : at + 3]
    return at + 2 + low if low < 0x80 else at + 3 + (low & 0x7F) + (high << 7)


def _as_rows(objects: pl.DataFrame) -> pl.DataFrame:
    """A field that is absent is 0, but for the score, which is then 1."""
    numbers = objects.select(
        pl.col("context_name").fill_null(b"").cast(pl.String),
        pl.col("frame_timestamp_micros", "camera_name").fill_null(0),
    )
    return objects.select(
        *frame_names(numbers),
        class_of(pl.col("type").fill_null(0)),
        pl.col(BOX).fill_null(0),
        pl.col("score").fill_null(1).cast(pl.Float64),
        pl.col("overlap_with_nlz").fill_null(0) != 0,
        pl.col("difficulty").fill_null(0),
        points=pl.col("num_points").fill_null(0),
    )
