"""The measures of similarity, from 0 to 1. Each is a `Similarity` once its keywords are given."""

from collections.abc import Callable

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX
from highbeam.detection.overlap.image import image_iou, share_inside
from highbeam.detection.overlap.rotated import nearby_pairs, overlapping_pairs
from highbeam.detection.pairs import Bounds, Floats, Indices, touching_pairs
from highbeam.tracking.pairs import EPSILON, Similar

IMAGE_BOX = ("left", "top", "right", "bottom")


def by_iou(labels: pl.DataFrame, predictions: pl.DataFrame, *, from_above: bool) -> Similar:
    return overlapping_pairs(labels, predictions, BOX, by=["frame"], from_above=from_above)


def by_distance(labels: pl.DataFrame, predictions: pl.DataFrame, *, zero_at_m: float) -> Similar:
    """It falls evenly with the distance between the centres, as seen from above."""
    pairs = nearby_pairs(labels, predictions, ("x", "y"), zero_at_m, by=["frame"])
    for label, prediction, distance in pairs:
        yield label, prediction, 1 - distance / zero_at_m


def by_image_iou(labels: pl.DataFrame, predictions: pl.DataFrame) -> Similar:
    return _in_the_image(labels, predictions, "frame", image_iou)


def shares_inside(boxes: pl.DataFrame, regions: pl.DataFrame, *, by: str) -> Similar:
    """The share of an image box that lies in each region with the same number in `by`."""
    return _in_the_image(boxes, regions, by, share_inside)


def _in_the_image(
    one: pl.DataFrame, other: pl.DataFrame, by: str, measure: Callable[[Floats, Floats], Floats]
) -> Similar:
    (rows_a, a, bounds_a), (rows_b, b, bounds_b) = _with_area(one, by), _with_area(other, by)
    for at_a, at_b in touching_pairs(bounds_a, bounds_b):
        yield rows_a[at_a], rows_b[at_b], measure(a[at_a], b[at_b])


def _with_area(table: pl.DataFrame, by: str) -> tuple[Indices, Floats, Bounds]:
    """A box that is empty or inverted overlaps nothing."""
    boxes = table.select(IMAGE_BOX).to_numpy(order="c")
    width, height = (boxes[:, 2:] - boxes[:, :2]).T
    rows = np.flatnonzero((width > 0) & (width * height > EPSILON))
    low, high = np.split(boxes[rows].T.copy(), 2)
    return rows, boxes[rows], Bounds(table[by].to_numpy().astype(np.int64)[rows], low, high)
