"""Predictions, indexed by sample so that each shard reads only its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from highbeam.formats.json_members import JsonFile, JsonObject, Member, index_object
from highbeam.formats.tables import FlatTable, TablePart, is_table
from highbeam.protocols.nuscenes.columns import PREDICTIONS
from highbeam.protocols.nuscenes.reading import flat
from highbeam.protocols.nuscenes.reading.boxes_json import read_boxes, repeated_samples
from highbeam.protocols.nuscenes.reading.truth import place_in
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, after

# A shard is about this many bytes of JSON, or rows of a table: some 100,000 boxes either way.
_SHARD_BYTES = 48 << 20
_SHARD_ROWS = 100_000


class Boxes(NamedTuple):
    """Some samples' `PREDICTIONS`. `place` says where a row stands, from its `sample` and `row`."""

    table: pl.DataFrame
    place: pl.Expr
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class PredictionIndex:
    """`samples` are in the input's order, and `reader` gives a picklable way to read some.

    A `sequential` input is cheap to read only in that order.
    """

    samples: Sequence[str]
    samples_per_shard: float
    sequential: bool
    reader: Callable[[pl.Series], Callable[[], Boxes]]
    findings: Sequence[Finding]
    meta: Any


def index_predictions(path: str, scratch: str) -> Pending[PredictionIndex]:
    if is_table(path):
        return after(flat.index_boxes(path, flat.PREDICTION_COLUMNS, scratch), _index_table)
    return after(index_object(path, scratch, inside="results"), _index_submission)


def _index_submission(document: JsonObject) -> PredictionIndex:
    members = {member.key: member for member in document.members}
    size = sum(member.stop - member.start for member in members.values())

    def reader(samples: pl.Series) -> Callable[[], Boxes]:
        own = {index: members[key] for index, key in enumerate(samples) if key in members}
        return partial(_read_submission, document.file, own)

    return PredictionIndex(
        samples=list(members),
        samples_per_shard=_SHARD_BYTES * len(members) / max(size, 1),
        sequential=False,
        reader=reader,
        findings=[repeated_samples(document)],
        meta=document.outer.get("meta", {}),
    )


def _read_submission(file: JsonFile, members: Mapping[int, Member]) -> Boxes:
    table, findings = read_boxes(file, members)
    return Boxes(table, place_in(file.name), findings)


def _index_table(table: FlatTable) -> PredictionIndex:
    rows = max(int(table.samples["rows"].sum()), 1)
    return PredictionIndex(
        samples=table.samples["sample"].to_list(),
        samples_per_shard=_SHARD_ROWS * table.samples.height / rows,
        sequential=True,
        reader=lambda own: partial(_read_table, table.part(own.to_list()), table.present, own),
        findings=table.findings,
        meta={},
    )


def _read_table(part: TablePart, present: frozenset[str], samples: pl.Series) -> Boxes:
    boxes = flat.to_boxes(part.read(), present, samples)
    return Boxes(boxes.select(PREDICTIONS.names()).rechunk(), part.place)
