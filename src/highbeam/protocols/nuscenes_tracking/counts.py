"""One class's counts in each scene, as step functions of the score threshold."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby
from math import inf
from operator import itemgetter, sub
from typing import Self

import numpy as np
import polars as pl

from highbeam.detection.pairs import Floats, Indices
from highbeam.detection.view import IS_LABEL
from highbeam.protocols.nuscenes_tracking.reading import DURATION
from highbeam.protocols.nuscenes_tracking.records import MATCH, MISS, SWITCH, changes_of
from highbeam.protocols.nuscenes_tracking.settings import (
    MOSTLY_LOST,
    MOSTLY_TRACKED,
    SECONDS_PER_FRAME,
)
from highbeam.schemas.bootstrap import Weights

_OF_TRACKS = ("hit_tracks", "mt", "not_ml", "frag", "to_first_hit_s", "longest_gap_s")
_GAP = re.compile(b"\0+")
COUNTS = ("gt", "tracks", "frames", "predictions", "tp", "ids", "distance_m", *_OF_TRACKS)


@dataclass(frozen=True)
class Counts:
    """For each scene, its falling `thresholds` from infinity, and the `COUNTS` at each.

    `scores` are those of the true positives with no threshold, falling, and `scenes` theirs.
    The counts in seconds mean nothing unless the frames are `timed`.
    """

    thresholds: Sequence[Floats]
    values: Sequence[Floats]
    scores: Floats
    scenes: Indices
    timed: bool

    @classmethod
    def of(cls, records: pl.LazyFrame, samples: pl.DataFrame) -> Self:
        """The scenes are in the order of their names."""
        scenes = samples["scene"].unique().sort()
        rows = records.with_columns(pl.col("scene").cast(pl.Enum(scenes)).to_physical())
        labels, predictions = pl.collect_all(
            [
                rows.filter(IS_LABEL)
                .select("scene", "timestamp", "label_track", "history", seconds=_duration(samples))
                .sort("scene", "label_track", "timestamp"),
                rows.filter(~IS_LABEL).select("scene", "timestamp", "score", "sets_thresholds"),
            ]
        )
        nothing = pl.DataFrame({"scene": range(len(scenes)), "threshold": inf})
        steps = pl.concat([nothing, *_steps(labels, predictions)], how="diagonal_relaxed")
        steps = steps.sort("scene", -pl.col("threshold"), maintain_order=True)
        thresholds, values = [], []
        for own in steps.partition_by("scene"):
            last = own["threshold"].is_last_distinct().to_numpy()
            thresholds.append(own["threshold"].to_numpy()[last])
            sums = (
                own.select(pl.col(COUNTS).fill_null(0).cast(pl.Float64)).to_numpy().cumsum(axis=0)
            )
            values.append(sums[last])
        timed = DURATION not in samples or not samples[DURATION].has_nulls()
        hits = predictions.filter("sets_thresholds").sort("score", descending=True)
        return cls(thresholds, values, hits["score"].to_numpy(), hits["scene"].to_numpy(), timed)

    def at(self, thresholds: Floats, weights: Weights) -> dict[str, Floats]:
        """The `COUNTS` over the weighted scenes. Each row of weights has its row of thresholds."""
        total = np.zeros((*thresholds.shape, len(COUNTS)))
        for own, values, weight in zip(self.thresholds, self.values, weights.T, strict=True):
            rows = np.flatnonzero(weight)
            steps = (-own).searchsorted(-thresholds[rows], side="right") - 1
            total[rows] += weight[rows, None, None] * values[steps]
        return dict(zip(COUNTS, np.moveaxis(total, -1, 0), strict=True))


def _duration(samples: pl.DataFrame) -> pl.Expr:
    """How long a record's frame lasts."""
    if DURATION not in samples:
        return pl.lit(SECONDS_PER_FRAME)
    return pl.col("sample").replace_strict(samples["sample"], samples[DURATION].fill_null(0.0))


def _steps(labels: pl.DataFrame, predictions: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """What each count gains in a `scene` as the `threshold` comes down to a score."""
    yield labels.group_by("scene").agg(
        threshold=inf, gt=pl.len(), tracks=pl.col("label_track").n_unique()
    )
    yield predictions.group_by("scene", threshold="score").agg(predictions=pl.len())
    # A frame counts while it holds a label or a prediction.
    boxes = [labels.with_columns(score=inf), predictions]
    frames = pl.concat(each.select("scene", "timestamp", "score") for each in boxes)
    frames = frames.group_by("scene", "timestamp").agg(threshold=pl.col("score").max())
    yield frames.group_by("scene", "threshold").agg(frames=pl.len())

    def gain(values: pl.Expr) -> pl.Expr:
        values = values.cast(pl.Float64).fill_null(0)
        return values - pl.when(~pl.col("label").is_first_distinct()).then(
            values.shift()
        ).fill_null(0)

    event, changes = pl.col("event"), changes_of(labels)
    changes = changes.select(
        "label",
        "threshold",
        scene=labels["scene"].gather(changes["label"]),
        tp=gain(event == MATCH),
        ids=gain(event == SWITCH),
        distance_m=gain(pl.col("distance_m")),
        hit=gain(event != MISS),
    )
    yield changes.drop("label", "hit")
    columns = {"scene": pl.Int64, "threshold": pl.Float64} | dict.fromkeys(_OF_TRACKS, pl.Float64)
    flips = changes.filter(pl.col("hit") != 0)
    yield pl.DataFrame(list(_track_steps(labels, flips)), columns, orient="row")


def _track_steps(labels: pl.DataFrame, flips: pl.DataFrame) -> Iterator[tuple[float, ...]]:
    """From the thresholds at which a label goes from missed to hit, or back."""
    tracks = labels.with_row_index("label").select(
        first=pl.col("label").min().over("scene", "label_track"),
        length=pl.len().over("scene", "label_track"),
    )
    flips = flips.hstack(tracks[flips["label"]]).sort("first", -pl.col("threshold"))
    rows = flips.select("scene", "first", "length", "threshold", "label").iter_rows()
    seconds = labels["seconds"].to_list()
    for (scene, first, length), of_track in groupby(rows, itemgetter(0, 1, 2)):
        starts = [0.0, *accumulate(seconds[first : first + length])]
        hits, before = bytearray(length), _track_counts(bytes(length), starts)
        for threshold, at_once in groupby(of_track, itemgetter(3)):
            for *_, label in at_once:
                hits[label - first] ^= 1
            now = _track_counts(bytes(hits), starts)
            yield scene, threshold, *map(sub, now, before)
            before = now


def _track_counts(hits: bytes, starts: Sequence[float]) -> tuple[float, ...]:
    """`_OF_TRACKS`, from a byte for each frame of a label's track, and when each frame starts."""
    if not (share := hits.count(1) / len(hits)):
        return (0.0,) * len(_OF_TRACKS)
    gaps = [gap.span() for gap in _GAP.finditer(hits)]
    fragments = sum(start > 0 and stop < len(hits) for start, stop in gaps)
    longest = max((starts[stop] - starts[start] for start, stop in gaps), default=0.0)
    return (
        1,
        share >= MOSTLY_TRACKED,
        share >= MOSTLY_LOST,
        fragments,
        starts[hits.index(1)],
        longest,
    )
