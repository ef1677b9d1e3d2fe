"""The fast way to parse boxes, for JSON in which they all look alike. It releases the GIL.

DuckDB's parser forgives what must be refused: `true` for a number, a number for a name, a trailing
comma. So its result is used only when the text is shown to hold nothing but what was read from it.
Anything else is left to the strict parser in `boxes_json`, which also names the faults.
"""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import msgspec
import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from highbeam.detection.headings import ROTATION
from highbeam.formats.json_members import Member
from highbeam.formats.sql import connect
from highbeam.protocols.nuscenes.columns import CENTER, PREDICTIONS, SIZE, VELOCITY, conform
from highbeam.protocols.nuscenes.reading.box_fields import Box

_NAMES = ("sample", "category", "attribute")
_VECTORS = {
    "translation": CENTER,
    "size": SIZE,
    "rotation": ROTATION,
    "velocity": VELOCITY,
    "ego_translation": ("offset_x", "offset_y", "offset_z"),
}
_TYPES = {
    **dict.fromkeys(_NAMES, "VARCHAR"),
    **dict.fromkeys(("score", "points"), "DOUBLE"),
    "track": "JSON",  # Its own text, which tells "7" from 7.
    **{name: ["DOUBLE"] for name in _VECTORS},
}

_CACHED_BYTES = 1 << 20
_LISTS_AT_ONCE = 8
"""DuckDB keeps the trees of a whole batch. Those of a small one stay in the processor's cache."""

_FIRST_BOX = re.compile(rb"\{[^}]*+")
_PERHAPS_NO_TEXT = r"(?i)^[\[{]|^-?(\d[\d.e+-]*|nan|inf|infinity)$"
_PLAIN_ID = r'^("[^"\\,]*"|0|-?[1-9][0-9]*)$'
_NOT_FINITE = r"(?i)[+-]?(nan|inf(inity)?)"


def parse_regular(
    text: memoryview, offset: int, members: Sequence[Member], shape: type[Box] = Box
) -> pl.DataFrame | None:
    """The `PREDICTIONS` of `members`, or None. `text` is the file's from `offset` to their end."""
    import duckdb

    if not (first_box := _FIRST_BOX.search(text)):
        return None
    keys = _keys(shape, first_box[0])
    structure = json.dumps([{key: _TYPES[name] for name, key in keys.items()}])
    try:
        lists = _without_keys(text, offset, members)
        with connect() as database:
            parsing = database.from_arrow(pa.table({"boxes": lists}).to_reader(_LISTS_AT_ONCE))
            parsed = parsing.select(f"from_json_strict(boxes, '{structure}')").to_arrow_table()[0]
    except (duckdb.Error, pa.ArrowInvalid):
        return None
    counts = pc.list_value_length(parsed).drop_null().to_numpy().astype(np.int64)
    boxes = pc.list_flatten(parsed).combine_chunks()
    if len(counts) < len(members) or (columns := _columns(boxes, keys)) is None:
        return None
    table = pl.DataFrame(
        {
            "sample_index": np.repeat(np.arange(len(counts)), counts),
            "row": np.arange(len(boxes)) - np.repeat(counts.cumsum() - counts, counts),
            **columns,
        }
    )
    tokens = pl.Series([member.key for member in members], dtype=pl.String)
    if (
        _punctuation(text[members[0].start - offset :])
        != _expected_punctuation(keys, counts, table)
        or not _holds_plain_values(table, tokens)
        or not _spelt_as_python(table, pl.Series(lists))
    ):
        return None
    if "points" in columns:
        table = table.with_columns(pl.when(pl.col("points") >= 0).then("points"))
    tracks = [table["track"].str.strip_chars('"')] if "track" in columns else []
    return conform(table, PREDICTIONS).with_columns(tracks)


def _keys(shape: type[Box], first_box: bytes) -> dict[str, str]:
    """The key of each field that is required, or that the first box has."""
    fields = [
        (each.name, each.encode_name, each.required) for each in msgspec.structs.fields(shape)
    ]
    return {
        name: key
        for name, key, required in [*fields, ("ego_translation", "ego_translation", False)]
        if required or f'"{key}"'.encode() in first_box
    }


def _without_keys(text: memoryview, offset: int, members: Sequence[Member]) -> Any:
    """The members' values as Arrow strings, with no copy: the text between two is a null entry."""
    edges = np.array([edge for _, *both in members for edge in both], np.int64) - offset
    is_value = np.packbits(np.arange(len(edges) - 1) % 2 == 0, bitorder="little")
    buffers = [pa.py_buffer(each) for each in (is_value, edges, text)]
    lists = pa.Array.from_buffers(pa.large_string(), len(edges) - 1, buffers)
    lists.validate(full=True)  # DuckDB trusts Arrow's text to be UTF-8.
    return lists


def _columns(boxes: Any, fields: Collection[str]) -> Mapping[str, Any] | None:
    """None if anything is null, or a vector has another length than it should."""
    columns: dict[str, Any] = {}
    for field, values in zip(fields, boxes.flatten(), strict=True):
        if values.null_count:
            return None
        if names := _VECTORS.get(field):
            numbers = values.flatten()
            if numbers.null_count or (np.diff(values.offsets.to_numpy()) != len(names)).any():
                return None
            columns |= zip(names, numbers.to_numpy().reshape(-1, len(names)).T.copy(), strict=True)
        else:
            columns[field] = pl.Series(values)
    return columns


def _punctuation(text: memoryview) -> int:
    blocks = np.array_split(np.frombuffer(text, np.uint8), 1 + len(text) // _CACHED_BYTES)
    return sum(int(np.count_nonzero(block == mark)) for block in blocks for mark in b'",')


def _expected_punctuation(fields: Collection[str], counts: Any, table: pl.DataFrame) -> int:
    """The fewest quotes and commas that these boxes take, from the first list to the last.

    Another key, a repeated one, a number in quotes and a trailing comma each add to them.
    """
    quotes = sum(4 if field in _NAMES else 2 for field in fields)
    commas = sum(len(_VECTORS[field]) if field in _VECTORS else 1 for field in fields)
    between_lists = 3 * (len(counts) - 1)
    around_ids = 2 * table["track"].str.starts_with('"').sum() if "track" in fields else 0
    of_boxes = (quotes + commas) * counts.sum() + around_ids
    return int(of_boxes - np.count_nonzero(counts) + between_lists)


def _holds_plain_values(table: pl.DataFrame, tokens: pl.Series) -> bool:
    """Whether names were text, boxes are in their sample's list, and points and ids are plain."""
    names = [table[name].unique() for name in ("category", "attribute") if name in table.columns]
    points = table.get_column("points", default=pl.Series([0.0])).to_numpy()
    return (
        not pl.concat([tokens, *names]).str.contains(_PERHAPS_NO_TEXT).any()
        and ("track" not in table.columns or table["track"].str.contains(_PLAIN_ID).all())
        and table["sample"].equals(tokens.gather(table["sample_index"]))
        and bool(((points == points.round()) & (abs(points) < 2**53)).all())
    )


def _spelt_as_python(table: pl.DataFrame, lists: pl.Series) -> bool:
    """Whether no Boolean was taken for a number, and no `nan` or `inf` for Python's spelling."""
    if lists.str.contains("true|false").any():
        return False
    if table.select(pl.all_horizontal(pl.col(pl.Float64).is_finite().all())).item():
        return True
    spellings = lists.str.extract_all(_NOT_FINITE).explode().drop_nulls().unique()
    return set(spellings) <= {"NaN", "Infinity", "-Infinity"}
