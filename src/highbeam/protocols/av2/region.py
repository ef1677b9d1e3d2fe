"""The region of interest: everything within 5 m of a log's drivable area, on a grid of 0.1 m."""

from collections.abc import Mapping, Sequence
from itertools import product
from math import isqrt
from typing import Annotated, NamedTuple

import msgspec
import numpy as np
import polars as pl
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from highbeam.plugin import Column, InputError, read_small_table, read_text
from highbeam.protocols.av2.logs import Log
from highbeam.protocols.av2.rotations import QUATERNION, Floats, matrices

TIMESTAMP = Column("timestamp_ns", pl.Int64)
POSITION = ("tx_m", "ty_m")

_CELLS_A_METRE, _MARGIN = 10, 50
_LONGEST_SIDE_M = 2000


class _Vertex(msgspec.Struct):
    x: float
    y: float


class _Area(msgspec.Struct):
    area_boundary: Annotated[list[_Vertex], msgspec.Meta(min_length=3)]


class _Map(msgspec.Struct):
    drivable_areas: Annotated[dict[str, _Area], msgspec.Meta(min_length=1)]


class Region(NamedTuple):
    """A grid of `size` columns and rows, whose first cell starts at `origin` in the city.

    With the rows laid end to end, `edges` are by turns where the region begins and where it ends.
    """

    origin: Floats
    size: NDArray[np.int64]
    edges: NDArray[np.int64]

    def holds(self, points: Floats) -> NDArray[np.bool_]:
        """For points (2, N) in the city. As in av2, a point less than a cell before the grid is
        rounded into it, and the grid's edge cuts the margin off."""
        column, row = cells = np.trunc((points - self.origin[:, None]) * _CELLS_A_METRE)
        on_grid = ((cells >= 0) & (cells < self.size[:, None])).all(axis=0)
        place = np.where(on_grid, row * self.size[0] + column, -1).astype(np.int64)
        return np.asarray(self.edges.searchsorted(place, "right") % 2 == 1)

    def touches(self, boxes: pl.DataFrame, turns: Floats, positions: Floats) -> NDArray[np.bool_]:
        """Whether any corner of each box is inside. Its vehicle's pose is (2, 3, N) and (2, N)."""
        centres, sizes = (boxes.select(*n).to_numpy().T for n in ("xyz", ("dx", "dy", "dz")))
        centres = np.einsum("ijn,jn->in", turns, centres) + positions
        axes = np.einsum("ijn,jkn->kin", turns, matrices(boxes) * (sizes / 2))
        inside, rows = np.ones(boxes.height, bool), np.arange(boxes.height)
        for signs in product((1.0, -1.0), repeat=3):
            outside = ~self.holds(centres + np.einsum("k,kin->in", signs, axes))
            if not outside.all():
                rows, centres, axes = (a.compress(outside, -1) for a in (rows, centres, axes))
        inside[rows] = False
        return inside


class Surroundings:
    """The regions and the poses of some logs. Each log is read once, when it is first needed."""

    def __init__(self, logs: Mapping[str, Log]) -> None:
        self.logs = {name: log for name, log in logs.items() if log.poses and log.map}
        self._read: dict[str, tuple[Region, pl.DataFrame]] = {}

    def of(self, name: str) -> tuple[Region, pl.DataFrame]:
        if name not in self._read:
            self._read[name] = read_region(self.logs[name].map), read_poses(self.logs[name].poses)
        return self._read[name]


def read_poses(path: str) -> pl.DataFrame:
    """From the vehicle to the city, by `timestamp_ns`. One that cannot be used is left out."""
    numbers = (*QUATERNION, *POSITION)
    poses = read_small_table(path, [TIMESTAMP, *(Column(name, pl.Float64) for name in numbers)])
    usable = (
        pl.all_horizontal(pl.col(numbers).is_finite()),
        pl.any_horizontal(pl.col(QUATERNION) != 0),
    )
    return poses.unique("timestamp_ns", keep="last").filter(usable)


def read_region(path: str) -> Region:
    try:
        areas = msgspec.json.decode(read_text(path), type=_Map).drivable_areas.values()
    except msgspec.DecodeError as error:
        raise InputError(f"{path} is not a map of Argoverse 2: {error}.") from None
    rings = [np.array([(each.x, each.y) for each in area.area_boundary]) for area in areas]
    vertices = np.concatenate(rings)
    origin = np.floor(vertices.min(axis=0))
    extent_m = np.ceil(vertices.max(axis=0)) - origin
    if extent_m.max() > _LONGEST_SIDE_M:
        raise InputError(
            f"{path}: the drivable areas span {extent_m.max():,.0f} m, and the limit is "
            f"{_LONGEST_SIDE_M:,} m. Give the map of one log, in metres."
        )
    size = (extent_m.astype(np.int64) + 1) * _CELLS_A_METRE
    cells = [np.rint((ring - origin) * _CELLS_A_METRE).astype(np.int64) for ring in rings]
    return Region(origin, size, _widen(_fill(cells, size), size))


def _fill(rings: Sequence[NDArray[np.int64]], size: NDArray[np.int64]) -> NDArray[np.int64]:
    """The edges of the drivable area. Pillow decides which cells those are, as it does in av2."""
    image = Image.new("L", (int(size[0]), int(size[1])))
    for ring in rings:
        ImageDraw.Draw(image).polygon([*ring.ravel().tolist(), *ring[0].tolist()], 1, 1)
    # The last metre of each row is empty, so no run of cells goes on into the next row.
    cells = np.frombuffer(image.tobytes(), np.bool_)
    changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
    return np.append(0, changes) if cells[0] else changes


def _widen(edges: NDArray[np.int64], size: NDArray[np.int64]) -> NDArray[np.int64]:
    """Sweeps a disc over each run of cells. That gives what a distance transform would, and
    does not visit the grid's twenty million cells."""
    width = int(size[0])
    steps = np.arange(-_MARGIN, _MARGIN + 1)[:, None]
    reach = np.array([isqrt(_MARGIN**2 - step**2) for step in steps.ravel()])[:, None]
    row, start = np.divmod(edges[::2], width)
    stop, first_cell = edges[1::2] - row * width, (row + steps) * width
    # Rows before the first one would let a point off the grid seem inside.
    starts, stops = (
        np.sort((first_cell + columns.clip(0, width)).clip(min=0).astype(np.int32), axis=None)
        for columns in (start - reach, stop + reach)
    )
    gaps = np.flatnonzero(starts[1:] > stops[:-1])
    return (
        np.column_stack([starts[np.append(0, gaps + 1)], stops[np.append(gaps, -1)]])
        .ravel()
        .astype(np.int64)
    )
