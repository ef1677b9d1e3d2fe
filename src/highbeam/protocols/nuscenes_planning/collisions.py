"""Whether the vehicle touches an obstacle: on a grid of cells, or as an exact rectangle."""

from dataclasses import dataclass

import numpy as np

from highbeam.protocols.nuscenes_planning import raster
from highbeam.protocols.nuscenes_planning.drives import Bools, Floats, Ints
from highbeam.protocols.nuscenes_planning.obstacles import Obstacles
from highbeam.protocols.nuscenes_planning.settings import EGO_AHEAD_M, EGO_LENGTH_M, EGO_WIDTH_M

_REACH_M = 5.0
"""Under any rounding, the vehicle touches nothing that is further than this from its position."""
_CELLS_PER_M, _MIDDLE_CELL = 2, 100
_EGO_COLUMNS, _EGO_ROWS = np.arange(98, 102), np.arange(97, 105)
_CORNERS = np.array([[1, 1], [-1, 1], [-1, -1], [1, -1]]) / 2
_STANDING_M = 0.5


@dataclass(frozen=True)
class OnGrid:
    """Cells of half a metre, to 50 m on every side. The vehicle's 32 cells never turn.

    A position off the grid tests the cells of the border. With `flipped`, rows count backwards,
    which moves what rounding and truncation do.
    """

    flipped: bool

    def headings(self, paths: Floats) -> Floats:
        return np.full(paths.shape[:2], np.pi / 2)

    def hits(self, obstacles: Obstacles, paths: Floats) -> Obstacles:
        positions, edge = paths.reshape(-1, 2), _MIDDLE_CELL / _CELLS_PER_M
        near = _within_reach(obstacles, np.clip(positions, -edge, edge))
        x, y = _CELLS_PER_M * positions[near.slot].T[..., None]
        rows = 2 * _MIDDLE_CELL - (y + _EGO_ROWS) if self.flipped else y + _EGO_ROWS
        columns, rows = _truncated(x + _EGO_COLUMNS), _truncated(rows)

        corners = near.centre[:, None] + (_CORNERS * near.size[:, None]) @ _axes(near.heading)
        scale = _CELLS_PER_M * np.array([1, -1 if self.flipped else 1])
        cells = np.round(scale * corners + _MIDDLE_CELL).astype(np.int64)
        close = _ranges_meet(cells[..., 0], columns) & _ranges_meet(cells[..., 1], rows)
        filled = raster.fills(cells[close], columns[close], rows[close])
        return near.take(np.flatnonzero(close)[filled.any(axis=(1, 2))])


class AsRectangle:
    """The vehicle is a rectangle that faces along its path. To touch is to hit."""

    def headings(self, paths: Floats) -> Floats:
        """From the step before to the step after. Where those coincide, it faces sideways."""
        padded = np.concatenate([np.zeros_like(paths[:, :1]), paths, paths[:, -1:]], axis=1)
        travel = padded[:, 2:] - padded[:, :-2]
        stands = np.linalg.norm(paths[:, -1] - paths[:, 0], axis=1) < _STANDING_M
        return np.where(stands[:, None], np.pi / 2, np.arctan2(travel[..., 1], travel[..., 0]))

    def hits(self, obstacles: Obstacles, paths: Floats) -> Obstacles:
        """Two rectangles meet unless their shadows lie apart on one of their four axes."""
        near = _within_reach(obstacles, positions := paths.reshape(-1, 2))
        ours, theirs = _axes(self.headings(paths).ravel()[near.slot]), _axes(near.heading)
        apart = near.centre - (positions[near.slot] + EGO_AHEAD_M * ours[:, 0])
        axes = np.concatenate([ours, theirs], axis=1)
        sides = np.concatenate(
            [ours * [[EGO_LENGTH_M], [EGO_WIDTH_M]], theirs * near.size[..., None]], axis=1
        )
        shadows = np.abs(axes @ sides.swapaxes(1, 2)).sum(axis=2) / 2
        return near.take((np.abs(axes @ apart[..., None])[..., 0] <= shadows).all(axis=1))


def _within_reach(obstacles: Obstacles, positions: Floats) -> Obstacles:
    """A cheap first test, which leaves few obstacles for the exact one. NaN reaches none."""
    reach = _REACH_M + (obstacles.size[:, 0] + obstacles.size[:, 1]) / 2
    x, y = np.abs(obstacles.centre - positions[obstacles.slot]).T
    return obstacles.take(np.flatnonzero((x < reach) & (y < reach)))


def _axes(headings: Floats) -> Floats:
    """(N, 2, 2): the unit vectors along each heading and to its left."""
    cos, sin = np.cos(headings), np.sin(headings)
    return np.column_stack([cos, sin, -sin, cos]).reshape(-1, 2, 2)


def _truncated(cells: Floats) -> Ints:
    return np.clip(cells, 0, raster.LAST_CELL).astype(np.int64)


def _ranges_meet(one: Ints, other: Ints) -> Bools:
    meet: Bools = (one.min(axis=1) <= other.max(axis=1)) & (other.min(axis=1) <= one.max(axis=1))
    return meet
