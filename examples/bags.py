"""Writes ROS 2 bags without ROS, for the synthetic fleet and the tests."""

from collections.abc import Iterable, Mapping, Sequence
from math import cos, sin
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys.store import Typestore

from highbeam.formats.foreign.ros.definitions import humble_types

AUTOWARE = "autoware_perception_msgs"
AUTOWARE_LABELS = {"car": 1, "cyclist": 6, "pedestrian": 7}
NO_COVARIANCE = np.zeros(36)

Row = Mapping[str, Any]


def message(kind: str, *fields: Any) -> Any:
    """`kind` is as in `std_msgs/Header`."""
    return humble_types().types[kind.replace("/", "/msg/")](*fields)


def header(time_ns: int, frame: str) -> Any:
    stamp = message("builtin_interfaces/Time", *divmod(time_ns, 10**9))
    return message("std_msgs/Header", stamp, frame)


def vector(x: float = 0, y: float = 0, z: float = 0) -> Any:
    return message("geometry_msgs/Vector3", x, y, z)


def pose(row: Row) -> Any:
    """From `x`, `y`, `z`, and a `yaw` or a `quaternion`."""
    turn = row.get("quaternion") or (0, 0, sin(row["yaw"] / 2), cos(row["yaw"] / 2))
    point = message("geometry_msgs/Point", row["x"], row["y"], row["z"])
    return message("geometry_msgs/Pose", point, message("geometry_msgs/Quaternion", *turn))


def uncertain_pose(row: Row) -> Any:
    return message("geometry_msgs/PoseWithCovariance", pose(row), NO_COVARIANCE)


def twist(forward: float = 0, left: float = 0) -> Any:
    velocity = message("geometry_msgs/Twist", vector(forward, left), vector())
    return message("geometry_msgs/TwistWithCovariance", velocity, NO_COVARIANCE)


def transform(time_ns: int, parent: str, child: str, row: Row) -> Any:
    own = pose(row)
    moved = message("geometry_msgs/Transform", vector(*(row[k] for k in "xyz")), own.orientation)
    stamped = message("geometry_msgs/TransformStamped", header(time_ns, parent), child, moved)
    return message("tf2_msgs/TFMessage", [stamped])


def detected_objects(time_ns: int, frame: str, boxes: Iterable[Row]) -> Any:
    """Autoware's message, from rows of the flat table."""
    objects = []
    for box in boxes:
        vx, vy, yaw = box["vx"], box["vy"], box["yaw"]
        own = twist(vx * cos(yaw) + vy * sin(yaw), vy * cos(yaw) - vx * sin(yaw))
        motion = (uncertain_pose(box), False, 2, own, True, False)
        size = vector(box["length"], box["width"], box["height"])
        parts = (
            [message(f"{AUTOWARE}/ObjectClassification", AUTOWARE_LABELS[box["class"]], 1)],
            message(f"{AUTOWARE}/DetectedObjectKinematics", *motion),
            message(f"{AUTOWARE}/Shape", 0, message("geometry_msgs/Polygon", []), size),
        )
        objects.append(message(f"{AUTOWARE}/DetectedObject", box["score"], *parts))
    return message(f"{AUTOWARE}/DetectedObjects", header(time_ns, frame), objects)


def write_bag(
    path: Path,
    topics: Mapping[str, Sequence[Any]],
    storage: StoragePlugin = StoragePlugin.MCAP,
    types: Typestore | None = None,
) -> Path:
    """The bag's own clock only counts the messages. Their times are in their headers."""
    types, clock = types or humble_types(), 0
    with Writer(path, version=9, storage_plugin=storage) as bag:
        for topic, messages in topics.items():
            kind = messages[0].__msgtype__
            connection = bag.add_connection(topic, kind, typestore=types)
            for each in messages:
                bag.write(connection, clock := clock + 1, types.serialize_cdr(each, kind))
    return path
