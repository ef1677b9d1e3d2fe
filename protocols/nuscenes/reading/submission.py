"""A submission JSON, parsed once by the workers and kept as Arrow files for the shards."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from highbeam.formats.json_members import open_object
from highbeam.formats.json_pieces import Piece, Pieces, read_pieces
from highbeam.protocols.nuscenes.columns import PREDICTIONS
from highbeam.protocols.nuscenes.reading.boxes_json import box_findings, read_boxes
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


def index_submission(path: str, scratch: str) -> Pending[Submission]:
    def join(pieces: Pieces[list[Listed]]) -> Submission:
        samples = [sample for piece in pieces.results for sample in piece]
        return Submission(samples, pieces.surroundings.get("meta", {}))

    results = open_object(path, scratch, inside="results")
    return after(read_pieces(results, partial(_parse, scratch)), join)


def read_listed(samples: Mapping[int, Listed]) -> tuple[pl.DataFrame, list[Finding]]:
    """The `PREDICTIONS` of some samples, by `sample_index`. They must be in the file's order."""
    ranges: dict[str, list[tuple[int, Listed]]] = {}
    for index, sample in samples.items():
        ranges.setdefault(sample.path, []).append((index, sample))
    parts = [PREDICTIONS.to_frame()]
    for path, listed in ranges.items():
        with files.open_file(path) as stream:
            boxes = pl.read_ipc(stream.read())
        parts += (boxes.slice(sample.first, sample.count) for _, sample in listed)
    counts = pl.Series([sample.count for sample in samples.values()], dtype=pl.Int64)
    indices = pl.Series(list(samples), dtype=pl.Int64).to_numpy().repeat(counts)
    table = pl.concat(parts, rechunk=True).with_columns(sample_index=pl.Series(indices))
    return table, box_findings(table, [sample.faults for sample in samples.values()])


def _parse(scratch: str, piece: Piece) -> list[Listed]:
    samples, boxes, faults = read_boxes(piece)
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
