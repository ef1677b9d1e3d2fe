"""A submission JSON, parsed once by the workers and kept as Arrow files for the shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from highbeam.formats.json_members import open_object
from highbeam.formats.json_pieces import JsonPiece, JsonPieces, read_pieces
from highbeam.protocols.nuscenes.reading.box_fields import JsonBox
from highbeam.protocols.nuscenes.reading.boxes_json import box_findings, no_boxes, read_boxes
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, after
from highbeam.storage import files


class Listed(NamedTuple):
    """A sample's boxes: `count` rows from `first` in the Arrow file `path`."""

    sample: str
    path: str
    first: int
    count: int  # type: ignore[assignment]
    faults: Sequence[Finding]


@dataclass(frozen=True)
class Submission:
    """`samples` are in the file's order, repeated ones included."""

    samples: list[Listed]
    meta: Any


def index_submission(path: str, scratch: str, shape: type[JsonBox]) -> Pending[Submission]:
    def join(pieces: JsonPieces[list[Listed]]) -> Submission:
        samples = [sample for piece in pieces.results for sample in piece]
        return Submission(samples, pieces.surroundings.get("meta", {}))

    results = open_object(path, scratch, inside="results")
    return after(read_pieces(results, partial(_parse, scratch, shape)), join)


def read_listed(
    samples: Mapping[int, Listed], shape: type[JsonBox]
) -> tuple[pl.DataFrame, list[Finding]]:
    """The boxes of some samples, given by `sample_index`. One file is in memory at a time."""
    by_file: dict[str, dict[int, Listed]] = {}
    for index, sample in samples.items():
        by_file.setdefault(sample.path, {})[index] = sample
    parts = [_read_file(path, listed) for path, listed in by_file.items()]
    table = pl.concat(parts or [no_boxes(shape)], rechunk=True)
    return table, box_findings(table, [sample.faults for sample in samples.values()], shape)


def _read_file(path: str, samples: Mapping[int, Listed]) -> pl.DataFrame:
    with files.open_file(path) as stream:
        boxes = pl.read_ipc(stream.read())
    own = pl.concat(boxes.slice(sample.first, sample.count) for sample in samples.values())
    counts = [sample.count for sample in samples.values()]
    own = own.rechunk() if own.height < boxes.height / 2 else own  # A copy lets go of the rest.
    return own.with_columns(
        sample_index=pl.Series(np.repeat(list(samples), counts), dtype=pl.Int64)
    )


def _parse(scratch: str, shape: type[JsonBox], piece: JsonPiece) -> list[Listed]:
    samples, boxes, faults = read_boxes(piece, shape)
    path = files.join(scratch, "submission", f"{piece.start}-{piece.stop}.arrow")
    with files.create(path) as stream:
        boxes.write_ipc(stream)
    edges = (
        boxes["sample_index"].search_sorted(pl.Series(range(len(samples) + 1)), "left").to_list()
    )
    return [
        Listed(sample, path, edges[index], edges[index + 1] - edges[index], faults.get(index, ()))
        for index, sample in enumerate(samples)
    ]
