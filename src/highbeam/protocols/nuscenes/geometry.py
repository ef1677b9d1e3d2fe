"""Distances and containment."""

from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION, rotation
from highbeam.detection.pairs import Floats, Indices, Mask, pairs_along_x
from highbeam.protocols.nuscenes.columns import CENTER
from highbeam.protocols.nuscenes.settings import FilterSettings


class NearPairs(NamedTuple):
    """Rows of a prediction and a label of one sample, and their distance in the ground plane."""

    prediction: Indices
    label: Indices
    distance_m: Floats

    def where(self, chosen: Mask | Indices) -> "NearPairs":
        return NearPairs(self.prediction[chosen], self.label[chosen], self.distance_m[chosen])


def within(distance_m: Floats, limit_m: Floats | float, settings: FilterSettings) -> Mask:
    """The protocol's test of a range or a match threshold."""
    return distance_m < limit_m if settings.boundary == "strict" else distance_m <= limit_m


def near_pairs(predictions: pl.DataFrame, labels: pl.DataFrame, reach_m: float) -> NearPairs:
    """Every pair of one sample at most `reach_m` apart, whatever the classes."""
    (sample, x, y), (label_sample, label_x, label_y) = (
        [boxes[name].to_numpy() for name in ("sample_index", "x", "y")]
        for boxes in (predictions, labels)
    )
    prediction, label = pairs_along_x((sample, x), (label_sample, label_x), reach_m)
    dx, dy = x[prediction] - label_x[label], y[prediction] - label_y[label]
    distance = np.sqrt(dx * dx + dy * dy)
    return NearPairs(prediction, label, distance).where(np.flatnonzero(distance <= reach_m))


def contains(boxes: pl.DataFrame, points: Floats) -> Mask:
    """Whether each box holds its point (N, 3), faces included.

    Measured from a corner along the edges, as the devkit does, so that a point on a face rounds
    to the same side.
    """
    quaternions = boxes.select(rotation().struct.field(*ROTATION)).to_numpy()
    w, x, y, z = (quaternions / np.linalg.norm(quaternions, axis=1, keepdims=True)).T
    matrices = np.array(
        [
            [w * w + x * x - y * y - z * z, 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), w * w - x * x + y * y - z * z, 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), w * w - x * x - y * y + z * z],
        ]
    )
    half = boxes.select("length", "width", "height").to_numpy() / 2
    signs = np.array([[1, 1, 1], [-1, 1, 1], [1, -1, 1], [1, 1, -1]])
    corners = np.einsum("ijn,cj,nj->cni", matrices, signs, half) + boxes.select(CENTER).to_numpy()
    edges = corners[1:] - corners[0]
    along = (edges * (points - corners[0])).sum(axis=2)
    return np.asarray(((along >= 0) & (along <= (edges * edges).sum(axis=2))).all(axis=0))
