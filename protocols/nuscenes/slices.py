"""The metrics on parts of the data, from the match records of the whole.

A slice by sample equals the devkit run on just those samples. In a distance band, a matched
prediction goes with its label, so a match is never split across two bands.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.detection.sample_slices import Partition, members, partition_by, sample_partitions
from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.class_records import ClassRecords
from highbeam.protocols.nuscenes.geometry import Floats
from highbeam.protocols.nuscenes.ranking import Ranking, tp_row
from highbeam.protocols.nuscenes.scores import (
    ClassScore,
    Metrics,
    absent_class,
    class_metrics,
    overall_metrics,
    score_class,
)
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas import slices

POINT_COUNTS = (5, 20, 100)
SPEEDS = (0.2, 2.0, 8.0)
OBJECT_KEYS = ("distance", "visibility", "points", "speed")


class Recall(NamedTuple):
    found: int
    labels: int


@dataclass(frozen=True)
class ClassSlices:
    """One class's figures, by the slice's name."""

    by_sample: Mapping[str, ClassScore]
    by_distance: Mapping[str, ClassScore]
    recall: Mapping[str, Recall]


def slice_class(
    records: ClassRecords, samples: pl.DataFrame, settings: NuScenesSettings
) -> ClassSlices:
    by_sample = (
        each for part in sample_partitions(samples) for each in _of(part, records, settings)
    )
    return ClassSlices(
        dict(by_sample), dict(_distance_bands(records, settings)), dict(_recall(records, settings))
    )


def bands(name: str, values: Floats, edges: Sequence[float]) -> Partition:
    """From 0 to the first edge, between edges and beyond the last. A band holds its lower edge."""
    names = [
        *(f"{low:g}-{high:g}" for low, high in pairwise([0, *edges])),
        f"{max([0, *edges]):g}+",
    ]
    member_of = np.where(np.isnan(values), len(names), np.searchsorted(edges, values, side="right"))
    return Partition([f"{name}={band}" for band in names], member_of)


def _of(
    partition: Partition, records: ClassRecords, settings: NuScenesSettings
) -> Iterator[tuple[str, ClassScore]]:
    whole, count = records.ranking, len(partition.names)
    member_of = partition.member_of[records.predictions["sample_row"].to_numpy()]
    labels = np.bincount(partition.member_of[records.labels["sample_row"]], minlength=count)
    parts = zip(
        members(member_of, count),
        members(member_of[whole.hits[tp_row(settings)]], count),
        strict=True,
    )
    for name, (rows, hits), label_count in zip(
        partition.names, parts, labels.tolist(), strict=False
    ):
        part = Ranking(
            whole.scores[rows], whole.hits.take(rows, 1), whole.errors.take(hits, 1), label_count
        )
        yield name, score_class(part, settings).score


def distance_members(
    records: ClassRecords, settings: NuScenesSettings
) -> tuple[NDArray[np.int16], Partition]:
    """Each prediction's band, (thresholds, N), and the labels' bands.

    Which label a prediction takes, and so its band, depends on the threshold.
    """
    of_predictions, of_labels = (
        bands("distance", table["range_m"].to_numpy(), settings.distance_bands)
        for table in (records.predictions, records.labels)
    )
    hits = records.ranking.hits
    member_of = np.tile(of_predictions.member_of.astype(np.int16), (len(hits), 1))
    for row, taken in enumerate(records.taken):
        member_of[row, hits[row]] = of_labels.member_of[taken]
    return member_of, of_labels


def label_partitions(labels: pl.DataFrame) -> list[Partition]:
    """The slices that have a recall alone, since predictions cannot be put in them."""
    return [
        partition_by(labels["visibility"]),
        bands("points", labels["points"].cast(pl.Float64).to_numpy(), POINT_COUNTS),
        bands("speed", np.hypot(labels["vx"].to_numpy(), labels["vy"].to_numpy()), SPEEDS),
    ]


def _distance_bands(
    records: ClassRecords, settings: NuScenesSettings
) -> Iterator[tuple[str, ClassScore]]:
    whole, at_tp = records.ranking, tp_row(settings)
    member_of, of_labels = distance_members(records, settings)
    for band, name in enumerate(of_labels.names):
        labels = int((of_labels.member_of == band).sum())
        rows = [np.flatnonzero(each == band) for each in member_of]
        each = [
            curves.precision_curve(whole.scores[own], hits[own], labels)
            for own, hits in zip(rows, whole.hits, strict=True)
        ]
        hits = of_labels.member_of[records.taken[at_tp]] == band
        hit_scores = whole.scores[whole.hits[at_tp]][hits]
        errors = curves.error_curves(each[at_tp], hit_scores, whole.errors[:, hits])
        yield (
            name,
            ClassScore(
                [float(curves.average_precision(curve.precision, settings)) for curve in each],
                curves.mean_errors(each[at_tp], errors, settings).tolist(),
                labels,
                len(rows[at_tp]),
            ),
        )


def _recall(records: ClassRecords, settings: NuScenesSettings) -> Iterator[tuple[str, Recall]]:
    found = np.isfinite(records.found_scores(settings))
    for names, member_of in label_partitions(records.labels):
        for name, rows in zip(names, members(member_of, len(names)), strict=True):
            yield name, Recall(int(found[rows].sum()), len(rows))


_Row = tuple[str, str | None, str, float | None, int, int | None, str | None]


def slice_table(
    classes: Mapping[str, ClassSlices], settings: NuScenesSettings, *, truth_has_attributes: bool
) -> pl.DataFrame:
    """`slices.parquet`. `classes` are those with records."""
    rows: list[_Row] = []
    absent = absent_class(settings).score
    # Most classes cannot have labels in the far bands, so those means are over the labelled ones.
    labelled = settings.model_copy(update={"mean_over": "labelled"})
    for by_class, means in (
        ({name: each.by_sample for name, each in classes.items()}, settings),
        ({name: each.by_distance for name, each in classes.items()}, labelled),
    ):
        for name in next(iter(by_class.values()), {}):
            scores = {c: by_class[c][name] if c in by_class else absent for c in settings.classes}
            rows += _score_rows(name, scores, means, truth_has_attributes)
    for name in dict.fromkeys(name for each in classes.values() for name in each.recall):
        recalls = {c: each.recall[name] for c, each in classes.items() if name in each.recall}
        rows += _recall_rows(name, recalls, settings)
    return pl.DataFrame(rows, slices.SCHEMA, orient="row")


def _score_rows(
    name: str, scores: Mapping[str, ClassScore], settings: NuScenesSettings, has_attributes: bool
) -> Iterator[_Row]:
    labels = sum(score.labels for score in scores.values())
    predictions = sum(score.predictions for score in scores.values())
    unlabelled = sum(not score.labels for score in scores.values())
    treated = "count as AP 0" if settings.mean_over == "all" else "are left out"
    note = f"{unlabelled} classes have no labels here, and {treated}" if unlabelled else None
    yield from _rows(
        name, None, overall_metrics(scores, settings), labels, predictions, settings, note
    )
    for each, score in scores.items():
        metrics = class_metrics(each, score, settings, truth_has_attributes=has_attributes)
        yield from _rows(name, each, metrics, score.labels, score.predictions, settings)


def _recall_rows(
    name: str, recalls: Mapping[str, Recall], settings: NuScenesSettings
) -> Iterator[_Row]:
    pooled = Recall(*map(sum, zip(*recalls.values(), strict=True)))
    for each, (found, labels) in [(None, pooled), *recalls.items()]:
        metric = f"recall_{settings.dist_th_tp}" + (f"_{each}" if each else "")
        yield from _rows(name, each, {metric: found / max(labels, 1)}, labels, None, settings)


def _rows(
    name: str,
    class_name: str | None,
    metrics: Metrics,
    labels: int,
    predictions: int | None,
    settings: NuScenesSettings,
    note: str | None = None,
) -> list[_Row]:
    if labels < settings.min_slice_labels:
        note = f"too few labels: {labels}" if labels else "no labels"
    return [
        (name, class_name, metric, value if labels else None, labels, predictions, note)
        for metric, value in metrics.items()
    ]
