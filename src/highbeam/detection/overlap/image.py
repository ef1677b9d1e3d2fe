"""Overlap of image boxes, as paired (N, 4) rows of ``x1 y1 x2 y2``.

Coordinates are continuous, so no pixel is added to a side. An inverted box overlaps nothing.
"""

import numpy as np

from highbeam.detection.overlap.rotated import over_union
from highbeam.detection.pairs import Floats


def image_iou(a: Floats, b: Floats) -> Floats:
    return over_union(_intersection(a, b), _area(a), _area(b))


def share_inside(a: Floats, b: Floats) -> Floats:
    """The share of a's area that lies in b."""
    shared, share = _intersection(a, b), np.zeros(len(a))
    np.divide(shared, _area(a), out=share, where=shared > 0)
    return share


def _intersection(a: Floats, b: Floats) -> Floats:
    sides: Floats = np.maximum(np.minimum(a[:, 2:], b[:, 2:]) - np.maximum(a[:, :2], b[:, :2]), 0)
    return sides[:, 0] * sides[:, 1]


def _area(boxes: Floats) -> Floats:
    return (boxes[:, 2] - boxes[:, 0]) * (boxes[:, 3] - boxes[:, 1])
