"""The checks on the ids of tracks."""

from collections.abc import Iterator

import polars as pl

from highbeam.detection.box_tables.validation import check_lasting_tracks
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Check, Finding

NO_TRACK = Check(
    "no_track",
    "error",
    "boxes have no track",
    "Give each box the id of its object, or drop the boxes that belong to no track.",
)
TRACK_TWICE = Check(
    "track_twice",
    "error",
    "boxes have the id of another box of their class in the same frame",
    "An id names one object in its scene. Check that no frame or file is given twice.",
)


def check_tracks(batch: Batch, _: object = None) -> Batch:
    """A step that checks the ids. It belongs last, so that it sees only boxes that are matched."""
    scenes = batch.samples.select("sample", "scene")
    labels = batch.labels.select("sample", "track").join(scenes, "sample", maintain_order="left")
    return batch.noting(
        *_check("label", batch.labels),
        *_check("prediction", batch.predictions),
        check_lasting_tracks(labels),
    )


def _check(kind: str, boxes: pl.DataFrame) -> Iterator[Finding]:
    place = pl.format(f"sample {{}}, the {kind} of {{}} in row {{}}", "sample", "class", "row")
    unnamed = pl.col("track").fill_null("") == ""
    yield NO_TRACK.test(boxes, unnamed, place)
    repeated = ~pl.struct("sample", "class", "track").is_first_distinct() & ~unnamed
    yield TRACK_TWICE.test(boxes, repeated, pl.format("{}: track {}", place, "track"))
