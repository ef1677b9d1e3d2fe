"""Which cells of a grid a polygon fills, exactly as `fillPoly` of OpenCV 4.7 has it.

UniAD and VAD draw their obstacles with that function. Later releases of OpenCV fill other cells.
No image is drawn here, since only the few cells under the vehicle matter.
"""

import numpy as np

from highbeam.protocols.nuscenes_planning.drives import Bools, Ints

LAST_CELL = 199
"""The grid has the columns and the rows from 0 to this."""

_FRACTION_BITS = 16
_COLUMN, _ROW = 0, 1


def fills(corners: Ints, columns: Ints, rows: Ints) -> Bools:
    """(N, R, C): which cells of the (N, R) `rows` and (N, C) `columns` each quadrilateral fills.

    `corners` is (N, 4, 2), as column and row. They may lie off the grid, but the cells may not.
    """
    start, end = np.roll(corners, 1, axis=1), corners
    return _inside(start, end, columns, rows) | _outline(start, end, columns, rows)


def _inside(start: Ints, end: Ints, columns: Ints, rows: Ints) -> Bools:
    """The cells between a row's crossings. A side crosses its first row, but not its last."""
    top, bottom = _ordered(start, end, _ROW)
    across, down = (bottom - top)[..., _COLUMN, None], (bottom - top)[..., _ROW, None]
    slope = np.sign(across) * ((np.abs(across) << _FRACTION_BITS) // np.maximum(down, 1))
    below_top = rows[:, None] - top[..., _ROW, None]
    crossing = (top[..., _COLUMN, None] << _FRACTION_BITS) + below_top * slope
    crossing = np.where((below_top >= 0) & (below_top < down), crossing, np.iinfo(np.int64).max)
    # Rounding can twist a thin rectangle, so that all four of its sides cross one row.
    crossing = np.sort(crossing, axis=1)[..., None]
    at = columns[:, None, None] << _FRACTION_BITS
    return np.asarray(((crossing[:, 0::2] <= at) & (at <= crossing[:, 1::2])).any(axis=1))


def _outline(start: Ints, end: Ints, columns: Ints, rows: Ints) -> Bools:
    """The cells of Bresenham's line along each side, drawn from the left after clipping."""
    start, end = _clipped(start, end)
    on_grid = np.abs([_overshoot(start), _overshoot(end)]).sum(axis=(0, 3)) == 0
    left, right = (each[..., None, None] for each in _ordered(start, end, _COLUMN))
    across = columns[:, None, None, :] - left[:, :, _COLUMN]
    down = rows[:, None, :, None] - left[:, :, _ROW]
    span = right - left
    length, count = np.abs(span).max(axis=2), np.maximum(np.abs(across), np.abs(down))

    def moved(whole: Ints) -> Ints:
        halves = 2 * np.abs(whole) * count + np.maximum(length - 1, 0)
        return np.asarray(np.sign(whole) * (halves // np.maximum(2 * length, 1)))

    drawn = (across == moved(span[:, :, _COLUMN])) & (down == moved(span[:, :, _ROW]))
    outline: Bools = (drawn & (count <= length) & on_grid[..., None, None]).any(axis=1)
    return outline


def _clipped(start: Ints, end: Ints) -> tuple[Ints, Ints]:
    """Slides the ends onto the grid's rows, then its columns. A side that misses it stays off."""
    start, end = start.copy(), end.copy()
    for axis, other in ((_ROW, _COLUMN), (_COLUMN, _ROW)):
        may_cross = ~(np.sign(_overshoot(start)) * np.sign(_overshoot(end)) > 0).any(axis=-1)
        for point in (start, end):
            shift, span = -_overshoot(point)[..., axis] * may_cross, end - start
            along = shift.astype(float) * span[..., other] / np.where(shift, span[..., axis], 1)
            point[..., other] += along.astype(np.int64)
            point[..., axis] += shift
    return start, end


def _overshoot(points: Ints) -> Ints:
    return points - np.clip(points, 0, LAST_CELL)


def _ordered(start: Ints, end: Ints, axis: int) -> tuple[Ints, Ints]:
    backwards = end[..., axis, None] < start[..., axis, None]
    return np.where(backwards, end, start), np.where(backwards, start, end)
