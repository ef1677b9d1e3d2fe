"""The vehicle's pose at any time within a table of poses."""

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.box_tables import columns
from highbeam.detection.box_tables.logs import checks
from highbeam.detection.box_tables.logs.naming import renamed
from highbeam.detection.box_tables.logs.pose_units import other_units
from highbeam.detection.box_tables.table import SAME_HEADING
from highbeam.detection.headings import ROTATION, angle_between, rotation_from_yaw, yaw
from highbeam.detection.pairs import Floats
from highbeam.formats.tables import Column, FlatTable
from highbeam.formats.tables.columns import locate
from highbeam.formats.tables.formats import peek_header, table_spans
from highbeam.formats.tables.index import index_spans
from highbeam.formats.tables.times import require_unit, with_times
from highbeam.formats.trajectories import Trajectory
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, after
from highbeam.schemas.settings import TimeUnit

_ROWS_AT_ONCE = 250_000
_POSE = (*"xyz", *ROTATION)


class Poses(NamedTuple):
    """A table of poses, whose index has a "sample" for each scene."""

    path: str
    unit: TimeUnit | None
    table: FlatTable

    def at(self, moments: pl.DataFrame) -> tuple[Floats, Finding]:
        """From the vehicle's frame to the map's (N, 4, 4), at each `scene` and `time_ns`.

        It is NaN where the table does not tell. The finding is on the units of those scenes.
        """
        found = np.full((moments.height, 4, 4), np.nan)
        asked = moments.select("scene", "time_ns").with_row_index().drop_nulls()
        by_scene = asked.partition_by("scene", as_dict=True)
        scenes = self.table.samples.filter(pl.col("sample").is_in(asked["scene"].implode()))
        signs: list[str] = []
        for _, some in scenes.group_by(pl.col("rows").cum_sum() // _ROWS_AT_ONCE):
            for scene, poses in self._read(some["sample"]).group_by("sample"):
                own = by_scene[scene]
                found[own["index"].to_numpy()] = _interpolate(poses, own["time_ns"].to_numpy())
                signs += (f"{self.path}, scene {scene[0]}: {each}" for each in other_units(poses))
        return found, checks.POSE_UNITS.found(sorted(signs), examined=scenes.height)

    def _read(self, scenes: pl.Series) -> pl.DataFrame:
        part = self.table.part(scenes.to_list())
        rows = require_unit(with_times(part.read(), self.unit, self.path), self.path)
        given = pl.any_horizontal(pl.col(ROTATION).is_not_null())
        rows = rows.with_columns(
            pl.when(given).then(name).otherwise(level).alias(name)
            for name, level in rotation_from_yaw(pl.col("yaw")).items()
        ).sort("sample", "time_ns", maintain_order=True)
        again = _as_before("sample", "time_ns")
        rows = rows.filter(~(again & _as_before(*_POSE)))
        whole = pl.all_horizontal(pl.col("time_ns", *_POSE).is_finite()).fill_null(False)
        faults = {
            "has a value that is empty, NaN or infinite": ~whole,
            "has a zero quaternion": pl.all_horizontal(pl.col(ROTATION) == 0),
            "is a second pose for its time": again,
        }
        if "yaw" in self.table.present and "qw" in self.table.present:
            apart = angle_between(pl.col("yaw"), yaw(), 2 * np.pi).fill_nan(None)
            faults["has a yaw that contradicts its quaternion"] = apart > SAME_HEADING
        for problem, fault in faults.items():
            if (faulty := rows.filter(fault).head(1)).height:
                place = faulty.select(part.place).item()
                raise InputError(f"{place} {problem}. Mend that pose, or leave it out.")
        return rows


def index_poses(
    path: str, names: Mapping[str, str], unit: TimeUnit | None, scratch: str
) -> Pending[Poses]:
    """`names` is the setting `columns`."""
    spans, scene = table_spans(path), renamed([columns.SCENE], names)
    spelt = locate(scene, peek_header(spans, scene), path).get("scene", "scene")
    declared = [
        Column("timestamp", pl.String),
        *(Column(name, pl.Float64) for name in "xyz"),
        *columns.HEADING,
    ]
    declared = [Column("sample", pl.String, preferred=spelt), *renamed(declared, names)]
    indexed = index_spans(spans, declared, scratch, any_order=False)
    return after(indexed, partial(Poses, path, unit))


def stated_poses(samples: pl.DataFrame) -> Floats:
    """As `Poses.at`, from the truth's own columns `EGO` and any `ego_z`."""
    x, y, z, heading = (
        samples.get_column(name, default=pl.repeat(absent, samples.height, eager=True)).to_numpy()
        for name, absent in (
            ("ego_x", np.nan),
            ("ego_y", np.nan),
            ("ego_z", 0.0),
            ("ego_yaw", np.nan),
        )
    )
    poses = np.tile(np.eye(4), (samples.height, 1, 1))
    poses[:, 0, 0] = poses[:, 1, 1] = np.cos(heading)
    poses[:, 1, 0], poses[:, 0, 1] = np.sin(heading), -np.sin(heading)
    poses[:, :3, 3] = np.column_stack([x, y, z])
    return poses


def as_ego_columns(poses: Floats) -> dict[str, pl.Series]:
    heading = np.arctan2(poses[:, 1, 0], poses[:, 0, 0])
    values = zip(("ego_x", "ego_y", "ego_z", "ego_yaw"), (*poses[:, :3, 3].T, heading), strict=True)
    return {name: pl.Series(each).fill_nan(None) for name, each in values}


def inverted(poses: Floats) -> Floats:
    inverse = np.tile(np.eye(4), (len(poses), 1, 1))
    inverse[:, :3, :3] = poses[:, :3, :3].swapaxes(1, 2)
    inverse[:, :3, 3:] = -inverse[:, :3, :3] @ poses[:, :3, 3:]
    return inverse


def _as_before(*names: str) -> pl.Expr:
    return pl.all_horizontal(pl.col(names).eq_missing(pl.col(names).shift()))


def _interpolate(poses: pl.DataFrame, times: np.ndarray) -> Floats:
    values = poses.select(*"xyz", *ROTATION[1:], "qw").to_numpy()
    trajectory = Trajectory(poses["time_ns"].to_numpy(), values)
    pose, found = trajectory.at(times), np.tile(np.eye(4), (len(times), 1, 1))
    found[:, :3, :3], found[:, :3, 3] = pose.turn.as_matrix(), pose.shift
    found[trajectory.is_silent(times)] = np.nan
    return found
