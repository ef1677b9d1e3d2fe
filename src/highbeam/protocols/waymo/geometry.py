"""Which pairs may match and what they weigh, in the precision of the official evaluator.

Boxes are (N, 7) arrays of the columns `BOX`.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from highbeam.detection.overlap.rotated import iou_3d
from highbeam.detection.pairs import Bounds, Floats, Indices, Mask, touching_pairs
from highbeam.protocols.waymo.settings import RANGES

SMALLEST_SIZE, LARGEST_SIZE = 0.01, 1e6
"""A box with a size at or beyond one of these overlaps nothing."""


class Pairs(NamedTuple):
    """Rows of predictions and labels that may match, with their whole `weight`."""

    prediction: Indices
    label: Indices
    weight: Indices

    def where(self, chosen: Mask | Indices) -> "Pairs":
        return Pairs(*(each[chosen] for each in self))


def allowed_pairs(
    predictions: Floats, labels: Floats, groups: tuple[Indices, Indices], min_iou: Floats
) -> Pairs:
    """The pairs of one group whose IoU reaches the label's `min_iou`, which is at least a half."""
    # A box that covers half of another holds its centre, so the labels are sought as points.
    reach = np.hypot(predictions[:, 3], predictions[:, 4]) * 0.501
    centres, points = predictions.T[:2], np.ascontiguousarray(labels.T[:2])
    around = Bounds(groups[0], centres - reach, centres + reach)
    found = [np.empty((3, 0), np.int64)]
    for rows, others in touching_pairs(around, Bounds(groups[1], points, points)):
        ours, theirs = predictions[rows], labels[others]
        iou = iou_3d(ours, theirs).astype(np.float32)
        allowed = (iou >= min_iou[others].astype(np.float32)) & _solid(ours) & _solid(theirs)
        weight = (iou * np.float32(1e6)).astype(np.float64) + 0.5
        found.append(np.array([rows, others, weight.astype(np.int64)])[:, allowed])
    return Pairs(*np.concatenate(found, axis=1))


def heading_accuracy(one: Floats, other: Floats) -> NDArray[np.float32]:
    """1 for equal headings, falling evenly to 0 for opposite ones."""
    ours, theirs = (((h + np.pi) % (2 * np.pi) - np.pi).astype(np.float32) for h in (one, other))
    apart = np.abs(ours - theirs).astype(np.float64)
    apart = np.minimum(apart, (2 * np.pi - apart).astype(np.float32))
    return np.asarray((1 - apart / np.pi).clip(0, 1), np.float32)


def range_of(boxes: Floats) -> Indices:
    """The index in `RANGES` of each box's own centre."""
    distance = np.sqrt(boxes[:, 0] ** 2 + boxes[:, 1] ** 2 + boxes[:, 2] ** 2)
    return np.searchsorted([each.high for each in RANGES[:-1]], distance, side="right")


def _solid(boxes: Floats) -> Mask:
    sizes = boxes.T[3:6]
    return np.asarray(((sizes > SMALLEST_SIZE) & (sizes < LARGEST_SIZE)).all(axis=0))
