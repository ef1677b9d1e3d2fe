"""Precision and error curves over recall, and the figures that are read from them."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from highbeam.detection.curves import Curve
from highbeam.detection.pairs import Floats, Mask
from highbeam.protocols.nuscenes.settings import NuScenesSettings

RECALLS = np.linspace(0, 1, 101)


class ClassCurves(NamedTuple):
    """By threshold, the precision and the five error curves (5, 101). `seconds` went into all."""

    precision: Mapping[float, Curve]
    errors: Mapping[float, Floats]
    labels: int
    predictions: int
    seconds: float


def precision_curve(scores: Floats, hits: Mask, labels: int) -> Curve:
    """Interpolates the point after each ranked prediction linearly, with no envelope.

    Precision and score are 0 beyond the recall that is reached.
    """
    if not labels or not hits.any():
        return Curve(RECALLS, np.zeros_like(RECALLS), np.zeros_like(RECALLS))
    # Where recall stays level, interpolation reads only the ends of the stretch.
    ends = hits.copy()
    ends[:-1] |= hits[1:]
    ends[0] = ends[-1] = True
    (ranks,) = ends.nonzero()
    found = hits[ranks].cumsum()
    recall = found / labels
    return Curve(
        RECALLS,
        np.interp(RECALLS, recall, found / (ranks + 1), right=0),
        np.interp(RECALLS, recall, scores[ranks], right=0),
    )


def error_curves(curve: Curve, hit_scores: Floats, errors: Floats) -> Floats:
    """The running mean of each row of `errors` (E, K) over the K hits, at each of `RECALLS`.

    The devkit interpolates over the hits' scores rather than over recall. A mean skips NaN, is 0
    until the first number, and is 1 if there is none.
    """
    curves = np.ones((len(errors), len(RECALLS)))
    if len(hit_scores):
        known = ~np.isnan(errors)
        counts = known.cumsum(axis=1)
        means = np.where(known, errors, 0).cumsum(axis=1) / np.maximum(counts, 1)
        rising_scores = np.ascontiguousarray(hit_scores[::-1])
        for row in np.flatnonzero(counts[:, -1]):
            curves[row] = np.interp(curve.score, rising_scores, means[row, ::-1])
    return curves


def first_scored_recall(settings: NuScenesSettings) -> int:
    """The index of the first recall above `min_recall`."""
    return round(100 * settings.min_recall) + 1


def average_precision(precision: Floats, settings: NuScenesSettings) -> Floats:
    """The mean precision above the minima, scaled to reach 1, along the last axis."""
    above = np.maximum(precision[..., first_scored_recall(settings) :] - settings.min_precision, 0)
    return np.asarray(above.mean(axis=-1) / (1 - settings.min_precision))


def mean_errors(curve: Curve, errors: Floats, settings: NuScenesSettings) -> Floats:
    """Each error curve's mean from `min_recall` to the last recall whose score is not 0, or 1."""
    first, reached = first_scored_recall(settings), np.flatnonzero(curve.score)
    if not len(reached) or reached[-1] < first:
        return np.ones(len(errors))
    return np.asarray(errors[:, first : reached[-1] + 1].mean(axis=1))
