"""What each kind of error costs a class, and how it does at one score. All at `dist_th_tp`."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices
from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.class_records import ClassRecords
from highbeam.protocols.nuscenes.columns import DIAGNOSES
from highbeam.protocols.nuscenes.geometry import Floats, Mask
from highbeam.protocols.nuscenes.ranking import tp_row
from highbeam.protocols.nuscenes.settings import NuScenesSettings

_RESCUED_AT = {"badly_placed": "misplaced_score", "wrong_class": "confused_score"}


class Cost(NamedTuple):
    """How often a kind occurs, and the AP that fixing it alone would gain."""

    errors: int
    ap_gain: float


class OperatingPoint(NamedTuple):
    """The counts when only predictions of at least `score` are kept."""

    score: float
    hits: int
    false_positives: int
    misses: int

    @property
    def precision(self) -> float | None:
        return self.hits / kept if (kept := self.hits + self.false_positives) else None

    @property
    def recall(self) -> float | None:
        return self.hits / labels if (labels := self.hits + self.misses) else None

    @property
    def f1(self) -> float:
        return 2 * self.hits / max(2 * self.hits + self.false_positives + self.misses, 1)


@dataclass(frozen=True)
class ClassAnalysis:
    """`confused_with` counts the labels missed at `chosen` that another class was predicted on.

    `errors_by_sample` counts the false positives and misses at `chosen`, for each of the samples.
    """

    costs: Mapping[str, Cost]
    chosen: OperatingPoint
    best_f1: OperatingPoint | None
    confused_with: Mapping[str, int]
    errors_by_sample: Indices


def analyse_class(records: ClassRecords, samples: int, settings: NuScenesSettings) -> ClassAnalysis:
    scores, hits = records.ranking.scores, records.ranking.hits[tp_row(settings)]
    labels, least = records.labels, settings.operating_score
    missed = labels.filter(records.found_scores(settings) < least)
    confused = missed.filter(pl.col("confused_score") >= least)["confused_with"]
    false_positives = records.predictions["sample_row"].to_numpy()[(scores >= least) & ~hits]
    return ClassAnalysis(
        costs=_costs(records, hits, settings),
        chosen=_at(least, scores, hits, labels.height),
        best_f1=_best_f1(scores, hits, labels.height),
        confused_with=dict(confused.value_counts().sort("confused_with").iter_rows()),
        errors_by_sample=np.bincount(
            np.concatenate([false_positives, missed["sample_row"].to_numpy()]), minlength=samples
        ),
    )


def _costs(records: ClassRecords, hits: Mask, settings: NuScenesSettings) -> dict[str, Cost]:
    """Fixing a kind removes its false positives. Where they aim at a missed label, the best one
    becomes that label's hit, in the label's class. Fixing `missed` removes those labels."""
    scores, labels = records.ranking.scores, records.labels
    misses = labels.filter(pl.col("diagnosis").is_not_null())

    def ap(scores: Floats, hits: Mask, labels: int) -> float:
        curve = curves.precision_curve(scores, hits, labels)
        return float(curves.average_precision(curve.precision, settings))

    before, costs = ap(scores, hits, labels.height), {}
    for kind in DIAGNOSES.categories:
        kept = records.predictions["diagnosis"].ne_missing(kind).to_numpy()
        fixed_scores, fixed_hits = scores[kept], hits[kept]
        if kind in _RESCUED_AT:
            rescued = misses[_RESCUED_AT[kind]].drop_nulls().sort(descending=True).to_numpy()
            ranks = np.searchsorted(-fixed_scores, -rescued, side="right")
            fixed_scores = np.insert(fixed_scores, ranks, rescued)
            fixed_hits = np.insert(fixed_hits, ranks, True)
        forgiven = int((misses["diagnosis"] == kind).sum()) if kind == "missed" else 0
        after = ap(fixed_scores, fixed_hits, labels.height - forgiven)
        costs[kind] = Cost(forgiven + int((~kept).sum()), after - before)
    return costs


def _at(least: float, scores: Floats, hits: Mask, labels: int) -> OperatingPoint:
    kept = int((scores >= least).sum())
    found = int(hits[:kept].sum())
    return OperatingPoint(least, found, kept - found, labels - found)


def _best_f1(scores: Floats, hits: Mask, labels: int) -> OperatingPoint | None:
    """A threshold keeps all of a tied score or none. Of equally good ones, the highest is taken."""
    if not hits.any():
        return None
    ends = np.flatnonzero(np.diff(scores, append=-np.inf))
    best = ends[np.argmax(hits.cumsum()[ends] / (ends + 1 + labels))]
    return _at(float(scores[best]), scores, hits, labels)
