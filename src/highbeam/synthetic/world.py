"""Synthetic drives: a vehicle on a straight road, among objects that stand or move in a line."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes.settings import CATEGORY_MAP, STILL_AND_MOVING


class Kind(NamedTuple):
    share: float
    size_m: tuple[float, float, float]
    speed: float = 0.0


KINDS = {
    "vehicle.car": Kind(0.36, (1.9, 4.6, 1.7), 7),
    "vehicle.truck": Kind(0.07, (2.5, 6.9, 2.8), 6),
    "vehicle.bus.rigid": Kind(0.025, (2.9, 11.2, 3.5), 6),
    "vehicle.trailer": Kind(0.025, (2.9, 12.3, 3.9), 4),
    "vehicle.construction": Kind(0.025, (2.8, 6.4, 3.2), 1),
    "human.pedestrian.adult": Kind(0.17, (0.7, 0.7, 1.8), 1.3),
    "human.pedestrian.child": Kind(0.01, (0.5, 0.5, 1.3), 1.1),
    "vehicle.motorcycle": Kind(0.03, (0.8, 2.1, 1.5), 6),
    "vehicle.bicycle": Kind(0.04, (0.6, 1.7, 1.3), 3),
    "movable_object.trafficcone": Kind(0.09, (0.4, 0.4, 1.1)),
    "movable_object.barrier": Kind(0.12, (2.5, 0.5, 1.0)),
    "movable_object.debris": Kind(0.02, (1.0, 1.1, 0.6)),
    "static_object.bicycle_rack": Kind(0.015, (2.0, 7.0, 1.4)),
}
SHARES = np.array([kind.share for kind in KINDS.values()])
SIZES_M = np.array([kind.size_m for kind in KINDS.values()])
LOCATIONS = ("synthetic-north", "synthetic-south", "synthetic-east", "synthetic-west")

_RACK, _BICYCLE = map(list(KINDS).index, ("static_object.bicycle_rack", "vehicle.bicycle"))


@dataclass(frozen=True)
class World:
    """`scenes` are names. `frames_per_sample` counts every sensor's key frames and sweeps."""

    scenes: Sequence[str]
    samples_per_scene: int = 8
    objects_per_scene: int = 75
    frames_per_sample: int = 4
    seed: int = 0


class Scene(NamedTuple):
    """`samples` has one row per key frame, and `labels` one per annotation, track by track."""

    name: str
    number: int
    night: bool
    rain: bool
    samples: pl.DataFrame
    labels: pl.DataFrame


def tokens(rng: np.random.Generator, count: int) -> pl.Series:
    digits = rng.bytes(16 * count).hex()
    return pl.Series(
        [digits[start : start + 32] for start in range(0, len(digits), 32)], dtype=pl.String
    )


def quaternions(yaw: np.ndarray, pitch: np.ndarray) -> np.ndarray:
    """(N, 4) as w, x, y, z: a pitch, and then a turn about the vertical."""
    cy, sy, cp, sp = np.cos(yaw / 2), np.sin(yaw / 2), np.cos(pitch / 2), np.sin(pitch / 2)
    return np.column_stack([cy * cp, -sy * sp, cy * sp, sy * cp])


def make_scene(world: World, number: int) -> Scene:
    """The same scene for the same seed and number, whatever the other scenes are."""
    rng, count = np.random.default_rng([world.seed, number]), world.samples_per_scene
    # Now and then key frames are lost, which leaves some labels without a velocity.
    seconds = np.cumsum(rng.choice([0.5, 2.0], count, p=[0.96, 0.04]) + rng.normal(0, 0.01, count))
    heading = rng.uniform(-np.pi, np.pi)
    along = rng.uniform(0, 6) * seconds[:, None] * [np.cos(heading), np.sin(heading)]
    ego = rng.uniform(400, 2000, 2) + along
    samples = pl.DataFrame(
        {
            "sample": tokens(rng, count),
            "timestamp": 1_500_000_000_000_000 + ((1000 * number + seconds) * 1e6).astype(np.int64),
            "ego": ego,
            "ego_yaw": np.full(count, heading),
        }
    )
    labels = _tracks(rng, world.objects_per_scene, seconds, ego)
    labels = labels.with_columns(samples["sample"].gather(labels["frame"]))
    return Scene(world.scenes[number], number, number % 3 == 1, number % 5 == 2, samples, labels)


def _tracks(
    rng: np.random.Generator, count: int, seconds: np.ndarray, ego: np.ndarray
) -> pl.DataFrame:
    kind = rng.choice(len(KINDS), count, p=SHARES)
    first, last = np.sort(
        rng.integers(-len(seconds) // 4, 5 * len(seconds) // 4, (2, count)), axis=0
    )
    first, last = (np.clip(frame, 0, len(seconds) - 1) for frame in (first, last))
    middle, yaw = (first + last) // 2, rng.uniform(-np.pi, np.pi, count)
    place = ego[middle] + rng.normal(0, 22, (count, 2))
    speed = np.array([each.speed for each in KINDS.values()])[kind] * (rng.random(count) < 0.4)
    racks, bicycles = np.flatnonzero(kind == _RACK), np.flatnonzero(kind == _BICYCLE)
    for rack, bicycle in zip(racks, bicycles, strict=False):
        place[bicycle], speed[bicycle] = place[rack] + rng.uniform(-1, 1, 2), 0
    velocity = speed[:, None] * np.column_stack([np.cos(yaw), np.sin(yaw)])
    size = SIZES_M[kind] * rng.uniform(0.85, 1.15, (count, 3))
    pitch = rng.normal(0, np.where(kind == _RACK, 0.3, 0.01))

    track = np.repeat(np.arange(count), last - first + 1)
    frame = np.concatenate([np.arange(a, b + 1) for a, b in zip(first, last, strict=True)])
    xy = place[track] + velocity[track] * (seconds[frame] - seconds[middle][track])[:, None]
    range_m = np.linalg.norm(xy - ego[frame], axis=1)
    categories = [list(KINDS)[index] for index in kind]
    attributes = [
        STILL_AND_MOVING.get(CATEGORY_MAP.get(category, ""), ("", ""))[int(moves)]
        for category, moves in zip(categories, speed > 0, strict=True)
    ]
    return pl.DataFrame(
        {
            "token": tokens(rng, len(track)),
            "instance": tokens(rng, count).gather(track),
            "frame": frame,
            "category": pl.Series(categories).gather(track),
            "attribute": pl.Series(attributes).gather(track),
            "translation": np.column_stack([xy, size[track, 2] / 2]).round(3),
            "size": size[track].round(3),
            "rotation": quaternions(yaw, pitch)[track],
            "yaw": yaw[track],
            "velocity": velocity[track],
            "range_m": range_m,
            "lidar_points": rng.poisson(3000 * size[track, 1] / (range_m + 5) ** 2),
            "radar_points": rng.poisson(0.3, len(track)),
            "visibility": rng.choice(4, len(track), p=[0.25, 0.1, 0.15, 0.5]) + 1,
        }
    )
