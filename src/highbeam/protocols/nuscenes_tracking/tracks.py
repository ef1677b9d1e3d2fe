"""The steps from boxes to tracks. Both follow the devkit to the last bit.

A score that ends one bit lower can miss a threshold, which moves AMOTA in its third digit.
"""

from dataclasses import replace

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices, pairs_in_spans
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError

MAX_FILLED_BOXES = 5_000_000


def with_scenes(boxes: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    return boxes.with_columns(batch.samples["scene"].gather(boxes["sample_index"]))


def average_scores(batch: Batch, _: TrackingSettings) -> Batch:
    """Gives every prediction the mean score of its track, whatever the classes."""
    boxes = _by_track(batch.predictions, batch)
    scores, lengths = boxes["score"].to_numpy(), np.bincount(boxes["number"].to_numpy())
    starts, means = lengths.cumsum() - lengths, np.empty(len(lengths))
    for length in np.unique(lengths[lengths > 0]):  # NumPy's order of addition depends on it.
        own = lengths == length
        means[own] = scores[starts[own, None] + np.arange(length)].mean(axis=1)
    return replace(batch, predictions=boxes.with_columns(score=pl.Series(means.repeat(lengths))))


def fill_gaps(batch: Batch, _: TrackingSettings) -> Batch:
    """Adds a box, with no `row`, in each frame that a track skips. It follows the frame's own."""
    labels, predictions = (
        _filled(_by_track(boxes, batch), batch.samples)
        for boxes in (batch.labels, batch.predictions)
    )
    return replace(batch, labels=labels, predictions=predictions)


def _by_track(boxes: pl.DataFrame, batch: Batch) -> pl.DataFrame:
    """Each track in time order, with a `number` that rises with its first appearance."""
    if "number" in boxes:
        return boxes
    boxes = with_scenes(boxes, batch).sort("sample_index", "row").with_row_index("number")
    first = pl.col("number").min().over("scene", "track").cast(pl.Int64)
    return boxes.with_columns(first).sort("number", maintain_order=True)


def _filled(boxes: pl.DataFrame, samples: pl.DataFrame) -> pl.DataFrame:
    frame, number = boxes["sample_index"].to_numpy(), boxes["number"].to_numpy()
    gaps = np.flatnonzero((np.diff(number) == 0) & (np.diff(frame) > 1))
    _require_few(frame[gaps + 1] - frame[gaps] - 1, boxes[gaps])
    gap, skipped = pairs_in_spans(frame[gaps] + 1, frame[gaps + 1], np.arange(samples.height))
    left, right, time = gaps[gap], gaps[gap] + 1, samples["timestamp"].to_numpy()
    # The devkit has these weights the wrong way round: the first frame lands near the gap's end.
    weight = (time[frame[right]] - time[skipped]) / (time[frame[right]] - time[frame[left]])

    def between(name: str) -> pl.Series:
        values = boxes[name].to_numpy()
        return pl.Series(name, (1.0 - weight) * values[left] + weight * values[right])

    added = boxes[right].with_columns(
        *(between(name) for name in ("x", "y", "z", "score") if name in boxes),
        sample_index=pl.Series(skipped, dtype=pl.Int64),
        row=pl.lit(None, pl.Int64),
    )
    return pl.concat([boxes, added]).sort("sample_index", "class", "row", "number", nulls_last=True)


def _require_few(skipped: Indices, before: pl.DataFrame) -> None:
    if skipped.sum() > MAX_FILLED_BOXES:
        scene, track = before.select("scene", "track").row(int(skipped.argmax()))
        raise InputError(
            f"Gaps in the tracks need {skipped.sum():,} boxes filled in, and the limit for a shard "
            f"is {MAX_FILLED_BOXES:,}. In scene {scene}, id {track!r} skips {skipped.max():,} "
            "frames. Do not reuse ids, or cut long drives into scenes."
        )
