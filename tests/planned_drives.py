"""Small nuScenes tables for planning, in which every frame is level and the lidar faces north."""

import json
from collections import defaultdict
from math import cos, pi, sin
from typing import NamedTuple

import numpy as np

from highbeam.protocols.nuscenes_planning import NuScenesPlanning
from tests.plain_runs import run_plainly

STEPS = np.arange(1, 7)[:, None]


class Thing(NamedTuple):
    """An object that stands on the map, and is labelled in some `frames`. It faces north."""

    x: float
    y: float
    category: str = "vehicle.car"
    frames: range | tuple = range(7)
    points: int | None = 5
    size: tuple = (2.0, 4.0, 1.5)
    heading: float = pi / 2


class Drive(NamedTuple):
    """`positions` on the map are half a second apart. Its samples are `NAME-0` and so on."""

    positions: list
    things: tuple = ()
    name: str = "s"
    description: str = ""


def northwards(speed=4.0, samples=7):
    return [(0.0, speed * frame / 2) for frame in range(samples)]


def tables_of(*drives):
    level = [1, 0, 0, 0]
    tables = defaultdict(list, attribute=[], visibility=[], log=[], map=[])
    tables["sensor"] = [{"token": "lidar", "channel": "LIDAR_TOP"}]
    mounting = {"translation": [0, 0, 0], "rotation": level}
    tables["calibrated_sensor"] = [{"token": "roof", "sensor_token": "lidar", **mounting}]
    for positions, things, name, description in drives:
        tables["scene"].append({"token": name, "name": name, "description": description})
        for frame, links in enumerate(_chain(name, range(len(positions)))):
            token = links["token"]
            tables["sample"].append({**links, "scene_token": name, "timestamp": 500_000 * frame})
            pose = {"token": token, "translation": [*positions[frame], 0], "rotation": level}
            tables["ego_pose"].append(pose)
            frames = {"ego_pose_token": token, "calibrated_sensor_token": "roof"}
            tables["sample_data"].append({"sample_token": token, "is_key_frame": True, **frames})
        for number, thing in enumerate([*things, Thing(900, 900, frames=(0,))]):
            track = f"{name}-thing{number}"
            tables["category"].append({"token": track, "name": thing.category})
            tables["instance"].append({"token": track, "category_token": track})
            tables["sample_annotation"] += [
                {
                    **links,
                    "sample_token": f"{name}-{frame}",
                    "instance_token": track,
                    "translation": [thing.x, thing.y, 0],
                    "size": thing.size,
                    "rotation": [cos(thing.heading / 2), 0, 0, sin(thing.heading / 2)],
                    "num_lidar_pts": thing.points,
                    "num_radar_pts": 3,
                }
                for frame, links in zip(thing.frames, _chain(track, thing.frames), strict=True)
            ]
    return tables


def _chain(prefix, numbers):
    tokens = ["", *(f"{prefix}-{number}" for number in numbers), ""]
    return [
        {"prev": tokens[n - 1], "token": tokens[n], "next": tokens[n + 1]}
        for n in range(1, len(tokens) - 1)
    ]


def true_paths(*drives):
    """By sample. Past a scene's end, they stay at its last position."""
    paths = {}
    for drive in drives:
        at = np.array(drive.positions, float)
        for frame in range(len(at)):
            later = np.minimum(frame + STEPS[:, 0], len(at) - 1)
            paths[f"{drive.name}-{frame}"] = at[later] - at[frame]
    return paths


def write_truth(folder, tables):
    (version := folder / "truth" / "v1.0-mini").mkdir(parents=True, exist_ok=True)
    for name, rows in tables.items():
        (version / f"{name}.json").write_text(json.dumps(rows))
    return version.parent


def write_paths(path, paths):
    path.write_text(
        json.dumps({sample: np.asarray(each).tolist() for sample, each in paths.items()})
    )
    return path


def score(folder, tables, paths, split=None, **settings):
    predictions = write_paths(folder / "paths.json", paths) if isinstance(paths, dict) else paths
    return run_plainly(
        NuScenesPlanning, write_truth(folder, tables), predictions, split, **settings
    )
