"""The checks of KITTI's tracking files."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from highbeam.plugin import Batch, Check, Finding, Totals, check_any_label
from highbeam.tracking import CLASS_WITHOUT_PREDICTIONS, classes

_LEAST_FRAMES, _LEAST_SHARE = 10, 0.1

CUT_SHORT = Check(
    "cut_short",
    "mistake",
    "result files end while much of their sequence is still to come",
    "The tracker seems to have stopped, or the file to be cut. Run it again on those sequences.",
)
LABELS_CUT_SHORT = Check(
    "labels_cut_short",
    "mistake",
    "label files end long before their results do",
    "KITTI's own reach the last frame. Check that they were copied whole.",
)
NO_IMAGE_BOX = Check(
    "empty_image_boxes",
    "mistake",
    "results have an image box with no area",
    "Columns 7 to 10 are left, top, right and bottom in pixels, and not a width and a height. "
    "Tracks are matched by these, so project each 3D box.",
    tolerance=0.5,
    min_examined=10,
)


def check_files(batch: Batch) -> Iterator[Finding]:
    """On the files as they were read, with the lines of every type."""
    ends = batch.labels.group_by("scene").agg(end=pl.max("number"))
    frames = pl.col("number")
    sequences = (
        batch.predictions.join(ends, "scene", "left", maintain_order="left")
        .group_by("scene", maintain_order=True)
        .agg(
            all=frames.n_unique(),
            after=frames.filter(frames > pl.col("end").fill_null(-1)).n_unique(),
        )
    )
    after = pl.col("after")
    yield LABELS_CUT_SHORT.test(
        sequences,
        (after >= _LEAST_FRAMES) & (after > _LEAST_SHARE * pl.col("all")),
        pl.format("the labels of {} end before {} frames with results", "scene", after),
    )
    empty = (pl.col("right") <= pl.col("left")) | (pl.col("bottom") <= pl.col("top"))
    yield NO_IMAGE_BOX.test(batch.predictions, empty, pl.format("{}, line {}", "scene", "row"))


def tally_endings(
    labels: pl.DataFrame, lines: pl.DataFrame, predictions: pl.DataFrame
) -> dict[str, int]:
    """The boxes of each class, and its labelled frames after the last of a result file's `lines`.

    A file cannot state that a frame is empty, so only a long silence at its end shows a cut.
    """
    ends, frames = lines.group_by("scene").agg(end=pl.max("number")), pl.col("number")
    silent = (
        labels.join(ends, "scene", "left")
        .group_by("class", "scene")
        .agg(
            frames.filter(frames > pl.col("end").fill_null(-1)).n_unique(),
            labelled=frames.n_unique(),
        )
        .filter(frames >= _LEAST_FRAMES, frames > _LEAST_SHARE * pl.col("labelled"))
    )
    tallies = {f"silent/{name}/{scene}": count for name, scene, count, _ in silent.rows()}
    for kind, boxes in {"labels": labels, "predictions": predictions}.items():
        tallies |= {f"{kind}/{name}": n for name, n in boxes["class"].value_counts().rows()}
    return tallies


def check_totals(totals: Totals) -> Iterator[Finding]:
    """A tracker of cars alone is silent in a sequence of pedestrians, and is not cut short."""
    labelled, predicted, silent = (
        classes.tallied(kind, totals) for kind in ("labels", "predictions", "silent")
    )
    cut = {}
    for key, count in silent.items():
        name, scene = key.split("/")
        if name in (predicted or labelled):
            cut[scene] = f"the results of {scene} end before {count:,} frames with a {name}"
    # TrackEval scores such a truth too, so its figures stand.
    any_label = check_any_label(len(labelled), totals, "Only cars and pedestrians count.")
    yield replace(any_label, check=replace(any_label.check, severity="mistake"))
    yield CUT_SHORT.found(cut.values(), examined=totals.samples["scene"].n_unique())
    lost = (f"{name!r} has {n:,} labels" for name, n in labelled.items() if name not in predicted)
    yield CLASS_WITHOUT_PREDICTIONS.found(lost, examined=len(labelled))
