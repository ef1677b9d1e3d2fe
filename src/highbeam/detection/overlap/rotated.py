"""Overlap of upright boxes that turn about the vertical axis.

Every measure takes two finite (N, 7) arrays of ``x y z dx dy dz yaw`` and compares row i of one
with row i of the other. The centre is geometric, sizes are full, z is up, and yaw is in radians,
counter-clockwise from +x. A box with no area or volume overlaps nothing, and N may be 0.

Each pair is measured in float64 in the frame of its first box. So the distance from the origin
costs no precision, a box's IoU with itself is exactly 1, and boxes that are apart give exactly 0.
"""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from highbeam.detection.pairs import Bounds, Floats, Indices, Mask, touching_pairs

_PAIRS_AT_ONCE = 1 << 18
_PAIRS_A_CHUNK = 1 << 13  # Keeps the temporaries of a chunk in the processor's cache.
# Clockwise, so that the integral of y dx round a footprint is its area.
_CORNERS_U = np.array([[-1.0], [1.0], [1.0], [-1.0]])
_CORNERS_V = np.array([[1.0], [1.0], [-1.0], [-1.0]])


def bev_intersection(a: Floats, b: Floats) -> Floats:
    """The area that the footprints share, (N,)."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    area = np.zeros(len(a))
    for start in range(0, len(a), _PAIRS_A_CHUNK):
        chunk = slice(start, start + _PAIRS_A_CHUNK)
        near = start + np.flatnonzero(_within_reach(a[chunk], b[chunk]))
        area[near] = _shared_area(a[near], b[near])
    return area


def bev_iou(a: Floats, b: Floats) -> Floats:
    """Intersection over union of the footprints, (N,), in [0, 1]."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    return over_union(bev_intersection(a, b), _footprint(a), _footprint(b))


def iou_3d(a: Floats, b: Floats) -> Floats:
    """Intersection over union of the volumes, (N,), in [0, 1]."""
    a, b = np.asarray(a, np.float64), np.asarray(b, np.float64)
    rise, half_a, half_b = b[:, 2] - a[:, 2], a[:, 5] / 2, b[:, 5] / 2
    height = np.minimum(half_a, rise + half_b) - np.maximum(-half_a, rise - half_b)
    shared = bev_intersection(a, b) * np.minimum(height, b[:, 5])
    return over_union(shared, _footprint(a) * a[:, 5], _footprint(b) * b[:, 5])


def overlapping_pairs(
    left: pl.DataFrame,
    right: pl.DataFrame,
    box: Sequence[str],
    *,
    by: Sequence[str],
    from_above: bool = False,
) -> Iterator[tuple[Indices, Indices, Floats]]:
    """In chunks, the rows that agree in the columns `by` and may overlap, with their IoU."""
    a, b = (each.select(box).to_numpy(order="c") for each in (left, right))
    axes, measure = (2, bev_iou) if from_above else (3, iou_3d)
    for rows, others in _touching(left, right, by, *(_extent(each, axes) for each in (a, b))):
        yield rows, others, measure(a[rows], b[others])


def nearby_pairs(
    left: pl.DataFrame, right: pl.DataFrame, xy: Sequence[str], reach: float, *, by: Sequence[str]
) -> Iterator[tuple[Indices, Indices, Floats]]:
    """Likewise the rows whose centres may be within `reach`, with their distance from above."""
    a, b = (each.select(xy).to_numpy().T for each in (left, right))
    for rows, others in _touching(left, right, by, (a, 1.001 * reach), (b, 0.0)):
        yield rows, others, np.sqrt(((a[:, rows] - b[:, others]) ** 2).sum(axis=0))


def _touching(
    left: pl.DataFrame,
    right: pl.DataFrame,
    by: Sequence[str],
    *extents: tuple[Floats, Floats | float],
) -> Iterator[tuple[Indices, Indices]]:
    """`extents` are the centres and half sizes of each side."""
    if left.is_empty() or right.is_empty():
        return
    keys = pl.concat(each.select(by) for each in (left, right))
    group = keys.with_row_index("at").select(pl.first("at").over(by)).to_series()
    groups = np.split(group.to_numpy().astype(np.int64), [left.height])
    one, other = (
        Bounds(own, centre - half, centre + half)
        for own, (centre, half) in zip(groups, extents, strict=True)
    )
    yield from touching_pairs(one, other, _PAIRS_AT_ONCE)


def _extent(boxes: Floats, axes: int) -> tuple[Floats, Floats]:
    """The centres and half sizes of bounds, a little too large so that rounding loses no pair."""
    centre, (dx, dy, dz, yaw) = boxes.T[:3], boxes.T[3:]
    cos, sin = np.abs(np.cos(yaw)), np.abs(np.sin(yaw))
    half = np.array([dx * cos + dy * sin, dx * sin + dy * cos, dz]) * (0.5 + 1e-9)
    return centre[:axes], half[:axes]


def over_union(shared: Floats, size_a: Floats, size_b: Floats) -> Floats:
    """IoU from the intersection and the two areas or volumes. It is 0 where nothing is shared."""
    iou = np.zeros(len(shared))
    np.divide(shared, size_a + size_b - shared, out=iou, where=shared > 0)
    return iou


def _footprint(boxes: Floats) -> Floats:
    return boxes[:, 3] * boxes[:, 4]


def _within_reach(a: Floats, b: Floats) -> Mask:
    """Whether both footprints have an area, and the circles round them meet."""
    reach = (np.sqrt(a[:, 3] ** 2 + a[:, 4] ** 2) + np.sqrt(b[:, 3] ** 2 + b[:, 4] ** 2)) / 2
    near: Mask = (b[:, 0] - a[:, 0]) ** 2 + (b[:, 1] - a[:, 1]) ** 2 < reach**2
    return near & (a[:, 3] > 0) & (a[:, 4] > 0) & (b[:, 3] > 0) & (b[:, 4] > 0)


def _shared_area(a: Floats, b: Floats) -> Floats:
    """Integrates b's outline, pressed into the rectangle of a.

    No intersection polygon is built, so there are no vertices to sort or merge, and coinciding
    edges or corners are no special case.
    """
    half_x, half_y, half_u, half_v = a[:, 3] / 2, a[:, 4] / 2, b[:, 3] / 2, b[:, 4] / 2
    cos, sin = _direction(a[:, 6])
    east, north = b[:, 0] - a[:, 0], b[:, 1] - a[:, 1]
    x, y = east * cos + north * sin, north * cos - east * sin

    cos, sin = _direction(b[:, 6] - a[:, 6])
    u, v = _CORNERS_U * half_u, _CORNERS_V * half_v
    edges = _area_under_edges(x + u * cos - v * sin, y + u * sin + v * cos, half_x, half_y)
    area = np.clip(edges.sum(axis=0), 0, np.minimum(_footprint(a), _footprint(b)))

    # The integral leaves rounding dust for boxes that are apart, so look for a separating axis.
    along, across = np.abs(cos), np.abs(sin)
    apart = (
        (np.abs(x) >= half_x + half_u * along + half_v * across)
        | (np.abs(y) >= half_y + half_u * across + half_v * along)
        | (np.abs(x * cos + y * sin) >= half_u + half_x * along + half_y * across)
        | (np.abs(y * cos - x * sin) >= half_v + half_x * across + half_y * along)
    )
    return np.where(apart, 0.0, area)


def _direction(yaw: Floats) -> tuple[Floats, Floats]:
    """Cosine and sine, exact at quarter turns, which a float cannot name exactly."""
    cos, sin = np.cos(yaw), np.sin(yaw)
    return np.where(np.abs(cos) < 1e-15, 0.0, cos), np.where(np.abs(sin) < 1e-15, 0.0, sin)


def _area_under_edges(x: Floats, y: Floats, half_x: Floats, half_y: Floats) -> Floats:
    """The integral of clip(y, ±half_y) dx over |x| <= half_x, along each edge of (4, N) corners."""
    next_x, next_y = np.roll(x, -1, axis=0), np.roll(y, -1, axis=0)
    start, end = np.clip(x, -half_x, half_x), np.clip(next_x, -half_x, half_x)
    slope = np.divide(next_y - y, next_x - x, out=np.zeros_like(x), where=start != end)
    y_start, y_end = y + slope * (start - x), y + slope * (end - x)

    low, high = np.minimum(y_start, y_end), np.maximum(y_start, y_end)
    span = high - low
    floor, ceiling = np.clip(low, -half_y, half_y), np.clip(high, -half_y, half_y)
    below, above = np.clip(-half_y - low, 0, span), np.clip(high - half_y, 0, span)
    integral = half_y * (above - below) + (ceiling - floor) * (ceiling + floor) / 2
    mean_y: Floats = np.divide(integral, span, out=floor, where=span > 0)
    return (end - start) * mean_y
