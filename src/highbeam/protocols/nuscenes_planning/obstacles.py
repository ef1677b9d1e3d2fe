"""What each protocol takes to be in the way at each step.

The three differ in which labels count, and by centimetres in where they put them. Every
difference is deliberate: it is what that framework's converter does.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes_planning.drives import Bools, Drives, Floats, Ints, Poses
from highbeam.protocols.nuscenes_planning.settings import STEPS

_CATEGORY = pl.col("category")
_VEHICLE = _CATEGORY.str.starts_with("vehicle.") & ~_CATEGORY.str.starts_with("vehicle.emergency.")
_PEDESTRIAN = _CATEGORY.is_in(
    [
        f"human.pedestrian.{kind}"
        for kind in ("adult", "child", "construction_worker", "police_officer")
    ]
)
_IN_LIDAR = pl.col("lidar_points") > 0
_VAD_RANGE_M = (15, 30)

KINDS = {"uniad": _VEHICLE, "vad": (_VEHICLE | _PEDESTRIAN) & _IN_LIDAR, "sparsedrive": _IN_LIDAR}
"""By protocol, the labels that can be obstacles."""

IS_OF_NUSCENES = _CATEGORY.str.contains(
    r"^(animal$|(vehicle|human\.pedestrian|movable_object|static_object)\.)"
)


class Obstacles(NamedTuple):
    """Rectangles in their key sample's frame, one for each label at each step of each key.

    `slot` is the key's number times `STEPS`, plus the step's from 0. `size` is length and width.
    """

    slot: Ints
    label: Ints
    centre: Floats
    heading: Floats
    size: Floats

    def take(self, rows: Ints | Bools) -> "Obstacles":
        return Obstacles._make(column[rows] for column in self)


@dataclass(frozen=True)
class Traffic:
    """The labels of some drives, sorted by `frame`. `following` is the row of a label's next."""

    drives: Drives
    labels: pl.DataFrame

    @cached_property
    def poses(self) -> Poses:
        return Poses.of(self.labels)

    @cached_property
    def frame(self) -> Ints:
        return self.labels["frame"].to_numpy()

    @cached_property
    def size(self) -> Floats:
        return self.labels.select("length", "width").to_numpy(order="c")

    @cached_property
    def own_heading(self) -> Floats:
        """In the lidar frame of the label's own sample."""
        return _row_yaw(self.drives.turned_into(self.frame, self.poses.rotation))

    def within(self, frames: Ints, chosen: pl.Expr) -> tuple[Ints, Ints]:
        """Each chosen label of each of `frames`, as the place in `frames` and the label's row."""
        rows = self.labels.select(pl.arg_where(chosen)).to_series().to_numpy().astype(np.int64)
        first, stop = (np.searchsorted(self.frame[rows], frames + shift) for shift in (0, 1))
        counts = stop - first
        places = np.repeat(np.arange(len(frames)), counts)
        return places, rows[np.arange(len(places)) + (stop - np.cumsum(counts))[places]]


def of_uniad(traffic: Traffic) -> Obstacles:
    """The vehicles labelled at each step, with or without points, placed by their undersides."""
    drives, frame = traffic.drives, traffic.frame
    slot, label = traffic.within(drives.steps.ravel(), KINDS["uniad"])
    key = drives.keys[slot // STEPS]
    half_height = traffic.labels["height"].to_numpy()[:, None] / 2
    underside = traffic.poses.origin - half_height * drives.lidar.rotation[frame, :, 2]
    # UniAD adds up yaws, which is not quite the same as composing tilted rotations.
    to_map = _row_yaw(drives.mounting.rotation) + _row_yaw(drives.ego.rotation)
    from_map = _column_yaw(drives.mounting.rotation) + _column_yaw(drives.ego.rotation)
    heading = (traffic.own_heading + to_map[frame])[label] - from_map[key]
    centre = drives.seen_by_uniad(key, frame[label], underside[label])
    return Obstacles(slot, label, centre, heading, traffic.size[label])


def of_vad(traffic: Traffic) -> Obstacles:
    """The vehicles and pedestrians that the key sample's lidar sees nearby, followed from there.

    Step k has the k-th label along a track, even where the track skips a sample.
    """
    drives, poses = traffic.drives, traffic.poses
    number, first = traffic.within(drives.keys, KINDS["vad"])
    at_first = drives.seen_from(drives.keys[number], poses.origin[first])
    nearby = (np.abs(at_first) < _VAD_RANGE_M).all(axis=1)
    number, first = number[nearby], first[nearby]

    following, tracks = np.append(traffic.labels["following"].fill_null(-1), -1), [first]
    for _ in range(STEPS):
        tracks.append(following[tracks[-1]])
    later = np.column_stack(tracks[1:])
    track, step = np.nonzero(later >= 0)
    label, key = later[track, step], drives.keys[number]

    start = drives.turned_into(key, poses.rotation[first])
    now = drives.turned_into(key[track], poses.rotation[label])
    heading = (_row_yaw(start) - _column_yaw(start))[track] + _column_yaw(now)
    centre = drives.seen_from(key[track], poses.origin[label])
    size = traffic.size[first[track]]
    return Obstacles(number[track] * STEPS + step, label, centre, heading, size)


def of_sparsedrive(traffic: Traffic) -> Obstacles:
    """Whatever is labelled at each step and has a lidar point there, of any category."""
    drives = traffic.drives
    slot, label = traffic.within(drives.steps.ravel(), KINDS["sparsedrive"])
    to_key = drives.turned_into(drives.keys[:, None], drives.lidar.rotation[drives.steps])
    facing = np.column_stack([np.cos(traffic.own_heading), np.sin(traffic.own_heading)])
    x, y = np.einsum("nij,nj->in", to_key.reshape(-1, 3, 3)[slot, :2, :2], facing[label])
    centre = drives.seen_from(drives.keys[slot // STEPS], traffic.poses.origin[label])
    return Obstacles(slot, label, centre, np.arctan2(y, x), traffic.size[label])


def _row_yaw(rotations: Floats) -> Floats:
    """From a matrix's first row. Under a tilt, it differs from the yaw of the first column."""
    return np.arctan2(-rotations[:, 0, 1], rotations[:, 0, 0])


def _column_yaw(rotations: Floats) -> Floats:
    return np.arctan2(rotations[:, 1, 0], rotations[:, 0, 0])
