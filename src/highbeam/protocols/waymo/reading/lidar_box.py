"""Parquet files with the columns of the component `lidar_box`, of the data set's version 2."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from highbeam.detection.box_tables import BOX
from highbeam.formats.tables import Column
from highbeam.formats.tables.columns import describe_missing
from highbeam.formats.tables.formats import Span
from highbeam.formats.tables.parquet import ParquetSpan
from highbeam.formats.tables.pieces import Piece, TableFile
from highbeam.protocols.waymo.reading.frames import class_of, frame_names
from highbeam.schemas.errors import InputError

_SEGMENT, _OF_BOX = "key.segment_context_name", "[LiDARBoxComponent]."
_FIELDS = [*(f"{part}.{axis}" for part in ("center", "size") for axis in "xyz"), "heading"]
_COLUMNS = (
    Column(_SEGMENT, pl.String),
    Column("key.frame_timestamp_micros", pl.Int64),
    *(Column(f"{_OF_BOX}box.{field}", pl.Float64) for field in _FIELDS),
    Column(f"{_OF_BOX}type", pl.Int64),
)
_OF_LABELS = (
    Column(f"{_OF_BOX}num_lidar_points_in_box", pl.Int64),
    Column(f"{_OF_BOX}difficulty_level.detection", pl.Int64, required=False),
)
_OF_PREDICTIONS = (
    Column("score", pl.Float64, fallbacks=[f"{_OF_BOX}score"]),
    Column("overlap_with_nlz", pl.Boolean, required=False, aliases=[f"{_OF_BOX}overlap_with_nlz"]),
)


@dataclass(frozen=True)
class LidarBoxSpan:
    rows: Span

    @property
    def file(self) -> TableFile:
        return self.rows.file

    @property
    def weight(self) -> float:
        return self.rows.weight

    def read(self, columns: Sequence[Column]) -> Iterator[Piece]:
        predicted = any(column.name == "score" for column in columns)
        wanted = (*_COLUMNS, *(_OF_PREDICTIONS if predicted else _OF_LABELS))
        for piece in self.rows.read(wanted):
            if missing := describe_missing(wanted, piece.header, self.file.path):
                hint = "" if predicted else " Give the folder lidar_box."
                raise InputError(f"{missing[0]}.{hint}")
            segment, timestamp, *box, kind, first, second = piece.rows
            own = (
                {"score": first, "overlap_with_nlz": second}
                if predicted
                else {"points": first.fill_null(0), "difficulty": second}
            )
            names = frame_names(pl.DataFrame([segment, timestamp]).with_columns(camera=0))
            geometry = dict(zip(BOX, box, strict=True))
            rows = names.with_columns(class_of(pl.lit(kind).fill_null(0)), **geometry, **own)
            yield Piece(rows, rows.columns)


def is_version_2(span: Span) -> bool:
    if not isinstance(span, ParquetSpan):
        return False
    return _SEGMENT in next(span.narrowed(0, 0).read(_COLUMNS[:1])).header
