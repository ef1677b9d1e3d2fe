"""Predictions, indexed by sample so that each shard reads only its own."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from highbeam.detection.box_tables.table import BoxPart, BoxTable
from highbeam.formats.tables import Column, is_table
from highbeam.protocols.nuscenes.columns import PREDICTIONS
from highbeam.protocols.nuscenes.reading import flat
from highbeam.protocols.nuscenes.reading.box_fields import JsonBox
from highbeam.protocols.nuscenes.reading.boxes_json import repeated_samples
from highbeam.protocols.nuscenes.reading.submission import (
    Listed,
    Submission,
    index_submission,
    read_listed,
)
from highbeam.protocols.nuscenes.reading.truth import place_in
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, after

_SHARD_BOXES = 250_000


class Boxes(NamedTuple):
    """Some samples' `PREDICTIONS`, and any `track`.

    `place` says where a row stands, from its `sample` and `row`.
    """

    table: pl.DataFrame
    place: pl.Expr
    findings: Sequence[Finding] = ()


@dataclass(frozen=True)
class PredictionIndex:
    """`samples` are in the input's order, and `reader` gives a way to read a run of them."""

    samples: Sequence[str]
    boxes: int
    reader: Callable[[pl.Series], Callable[[], Boxes]]
    findings: Sequence[Finding]
    meta: Any

    @property
    def samples_per_shard(self) -> float:
        return _SHARD_BOXES * len(self.samples) / max(self.boxes, 1)


def index_predictions(
    path: str,
    scratch: str,
    shape: type[JsonBox] = JsonBox,
    columns: Sequence[Column] = flat.PREDICTION_COLUMNS,
) -> Pending[PredictionIndex]:
    """A submission's boxes have the `shape`, and a flat table has the `columns`."""
    if is_table(path):
        return after(flat.index_flat(path, columns, scratch), index_of_table)
    return after(index_submission(path, scratch, shape), partial(_index_submission, path, shape))


def _index_submission(path: str, shape: type[JsonBox], submission: Submission) -> PredictionIndex:
    listed = {each.sample: each for each in submission.samples}

    def reader(samples: pl.Series) -> Callable[[], Boxes]:
        own = {index: listed[key] for index, key in enumerate(samples) if key in listed}
        return partial(_read_submission, path, shape, own)

    return PredictionIndex(
        samples=list(listed),
        boxes=sum(each.count for each in listed.values()),
        reader=reader,
        findings=[repeated_samples(path, (each.sample for each in submission.samples))],
        meta=submission.meta,
    )


def _read_submission(path: str, shape: type[JsonBox], samples: Mapping[int, Listed]) -> Boxes:
    table, findings = read_listed(samples, shape)
    return Boxes(table, place_in(path), findings)


def index_of_table(table: BoxTable) -> PredictionIndex:
    return PredictionIndex(
        samples=table.samples["sample"].to_list(),
        boxes=int(table.samples["rows"].sum()),
        reader=lambda own: partial(_read_table, table.part(own.to_list()), own),
        findings=table.findings,
        meta={},
    )


def _read_table(part: BoxPart, samples: pl.Series) -> Boxes:
    boxes, findings = flat.read_flat(part, samples)
    kept = boxes.select(*PREDICTIONS, *{"track"}.intersection(part.present))
    return Boxes(kept.rechunk(), part.place, findings)
