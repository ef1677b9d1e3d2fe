"""Areas on the ground in which nothing is scored."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.box_tables import columns
from highbeam.detection.box_tables.logs import checks
from highbeam.detection.box_tables.logs.naming import renamed
from highbeam.detection.pairs import Floats, Mask
from highbeam.formats.tables import Column, read_small_table
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError

_COLUMNS = (
    replace(columns.SAMPLE, required=False),
    Column("scene", pl.String, required=False),
    Column("zone", pl.String, required=False),
    *(Column(name, pl.Float64) for name in "xy"),
    *(Column(n, pl.Float64, unless="zone", fallbacks=[columns.SIZES[n]]) for n in ("dx", "dy")),
    Column("yaw", pl.Float64, unless="zone"),
    replace(columns.TIMESTAMP, required=False),
)
_CORNERS = ((1, 1), (-1, 1), (-1, -1), (1, -1))


class Zones(NamedTuple):
    """`areas` has a row per polygon: its `sample`, its `scene` or neither, and lists `x` and `y`.

    `samples` has each `sample` and its `scene`. Where the boxes are in the vehicle's frame and its
    poses are known, `to_map` (N, 4, 4) has them, since only a sample's own zones move with it.
    """

    areas: pl.DataFrame
    samples: pl.DataFrame
    to_map: Floats | None

    def of(self, samples: Sequence[str]) -> "Zones":
        own = self.samples["sample"].is_in(list(samples)).arg_true().to_numpy()
        chosen = self.samples[own]
        areas = self.areas.filter(_apply_to(chosen))
        return Zones(areas, chosen, None if self.to_map is None else self.to_map[own])

    def hold(self, boxes: pl.DataFrame) -> tuple[pl.Series, pl.Series]:
        """Which boxes have their centre in a zone, and for which that needs a pose that is lost."""
        known = self.samples.with_row_index()
        keys = boxes.select("sample").join(known, "sample", "left", maintain_order="left")
        given = on_map = boxes.select(*"xyz").to_numpy()
        lost = np.zeros(boxes.height, bool)
        if self.to_map is not None and self.areas["sample"].has_nulls():
            poses = self.to_map[keys["index"].to_numpy(), :2]
            on_map = np.einsum("nij,nj->ni", poses[..., :3], given) + poses[..., 3]
            lost = np.isnan(poses.sum(axis=(1, 2)))
        rows = keys.select("sample", "scene").with_row_index()
        of_sample, of_scene = (
            {name: own["index"].to_numpy() for (name,), own in rows.group_by(key)}
            for key in ("sample", "scene")
        )
        inside, none = np.zeros(boxes.height, bool), np.empty(0, int)
        for (sample, scene), areas in self.areas.group_by("sample", "scene"):
            if sample is not None:
                own, points = of_sample.get(sample, none), given
            else:
                own = np.arange(boxes.height) if scene is None else of_scene.get(scene, none)
                points = on_map
            inside[own] |= _in_any(areas, points[own])
        return pl.Series(inside), pl.Series(lost)


def read_zones(path: str, names: Mapping[str, str]) -> pl.DataFrame:
    """`Zones.areas`. A row with sizes is a box. The others are the corners of their `zone`."""
    rows = read_small_table(path, renamed(_COLUMNS, names)).with_row_index("row", 1)
    rows = rows.with_columns(pl.col("sample", "scene", "zone", "timestamp").replace("", None))
    for row in rows.filter(pl.col("sample").is_null(), pl.col("timestamp").is_not_null())["row"]:
        raise InputError(
            f"{path}, row {row} has a timestamp, but would apply at all times. Name its frame in "
            "the column `sample`, as SCENE/TIMESTAMP if the labels have none, or drop the time."
        )
    rows = rows.drop("timestamp")
    is_box = pl.any_horizontal(pl.col("dx", "dy").is_not_null())
    is_finite = {name: pl.col(name).is_finite().fill_null(False) for name in rows.columns[4:]}
    sound = pl.when(is_box).then(pl.all_horizontal(*is_finite.values(), pl.col("dx", "dy") > 0))
    corner = is_finite["x"] & is_finite["y"] & pl.col("zone").is_not_null()
    corner &= (~is_box).sum().over("sample", "scene", "zone") >= 3
    for row in rows.filter(~sound.otherwise(corner))["row"].head(1):
        raise InputError(
            f"{path}, row {row} is no zone. A box needs x, y, yaw, and a length and a width above "
            "0. A polygon needs three rows or more, each with its `zone`, x and y."
        )
    cos, sin = pl.col("yaw").cos(), pl.col("yaw").sin()
    reach = [(a * pl.col("dx") / 2, b * pl.col("dy") / 2) for a, b in _CORNERS]
    boxes = rows.filter(is_box).select(
        "sample",
        "scene",
        x=pl.concat_list(pl.col("x") + ahead * cos - left * sin for ahead, left in reach),
        y=pl.concat_list(pl.col("y") + ahead * sin + left * cos for ahead, left in reach),
    )
    polygons = rows.filter(~is_box).group_by("sample", "scene", "zone", maintain_order=True)
    return pl.concat([boxes, polygons.agg("x", "y").drop("zone")])


def check_zones(zones: Zones, path: str) -> Finding:
    named = pl.format("{}: {}", pl.lit(path), pl.coalesce("sample", "scene"))
    return checks.UNUSED_ZONE.test(zones.areas, ~_apply_to(zones.samples), named)


def _apply_to(samples: pl.DataFrame) -> pl.Expr:
    named = (pl.col(key).is_in(samples[key].implode()) for key in ("sample", "scene"))
    return pl.coalesce(*named, True)


def _in_any(areas: pl.DataFrame, points: Floats) -> Mask:
    """A point is in a polygon if a ray from it crosses an odd number of edges."""
    order = np.argsort(points[:, 0])
    x, y, inside = points[order, 0], points[order, 1], np.zeros(len(points), bool)
    for xs, ys in areas.select("x", "y").iter_rows():
        near = np.arange(*x.searchsorted([min(xs), max(xs)]))
        near = near[(y[near] >= min(ys)) & (y[near] <= max(ys))]
        px, py, odd = x[near], y[near], np.zeros(len(near), bool)
        for n in range(len(xs) if len(near) else 0):
            (x0, y0), (x1, y1) = (xs[n - 1], ys[n - 1]), (xs[n], ys[n])
            if y0 != y1:
                odd ^= ((y0 > py) != (y1 > py)) & (px < x0 + (py - y0) * (x1 - x0) / (y1 - y0))
        inside[order[near]] |= odd
    return inside
