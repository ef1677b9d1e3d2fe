"""Boxes in the lidar's frame, and their rows in highbeam's flat tables, in the global frame.

A box is x, y, z of its centre, length, width, height, yaw, vx and vy. Yaw runs counter-clockwise
from the x axis to the length. A pose is a (4, 4) matrix.
"""

from __future__ import annotations

import csv
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .runs import PathLike

_BOX = ("x", "y", "z", "length", "width", "height", "yaw", "vx", "vy")
LABEL_COLUMNS = ("sample", "class", *_BOX, "points", "ego_x", "ego_y", "ego_yaw")
PREDICTION_COLUMNS = ("sample", "class", *_BOX, "score", "attribute")

_MOVING_SPEED = 0.2
_STILL_AND_MOVING = {
    **dict.fromkeys(
        ("car", "truck", "trailer", "construction_vehicle"), ("vehicle.parked", "vehicle.moving")
    ),
    **dict.fromkeys(("bicycle", "motorcycle"), ("cycle.without_rider", "cycle.with_rider")),
    "bus": ("vehicle.stopped", "vehicle.moving"),
    "pedestrian": ("pedestrian.standing", "pedestrian.moving"),
}
"""How both frameworks fill in a submission's attributes, which their lidar models do not give."""


def pose(quaternion: Sequence[float], translation: Sequence[float]) -> Any:
    """From a rotation as w, x, y, z, and the translation that follows it."""
    w, x, y, z = np.divide(quaternion, np.linalg.norm(quaternion))
    cross = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    matrix = np.eye(4)
    matrix[:3, :3] += 2 * (w * cross + cross @ cross)
    matrix[:3, 3] = translation
    return matrix


def moved(boxes: Any, to_frame: Any) -> Any:
    """(N, 9) boxes that stand upright in their own frame, as seen from above in another."""
    tilt, yaw = to_frame[:2, :2].T, boxes[:, 6]
    heading = np.column_stack([np.cos(yaw), np.sin(yaw)]) @ tilt
    centres = boxes[:, :3] @ to_frame[:3, :3].T + to_frame[:3, 3]
    return np.column_stack(
        [centres, boxes[:, 3:6], np.arctan2(heading[:, 1], heading[:, 0]), boxes[:, 7:] @ tilt]
    )


def prediction_rows(
    token: str, boxes: Any, names: Sequence[str], scores: Any, to_global: Any
) -> list[Sequence[Any]]:
    """Rows of `PREDICTION_COLUMNS`. A sample without boxes has one row that only declares it."""
    placed = moved(boxes, to_global)
    moving = (np.hypot(placed[:, 7], placed[:, 8]) > _MOVING_SPEED).tolist()
    rows: list[Sequence[Any]] = [
        (token, name, *box, score, _STILL_AND_MOVING.get(name, ("", ""))[fast])
        for name, box, score, fast in zip(names, placed.tolist(), scores.tolist(), moving)
    ]
    return rows or [_declaration(PREDICTION_COLUMNS, {"sample": token})]


def label_rows(
    token: str, placed: Any, names: Sequence[str], points: Any, ego_to_global: Any
) -> list[Sequence[Any]]:
    """Rows of `LABEL_COLUMNS`, from boxes that are in the global frame already."""
    x, y = ego_to_global[:2, 3].tolist()
    ego = {"ego_x": x, "ego_y": y, "ego_yaw": float(np.arctan2(*ego_to_global[1::-1, 0]))}
    rows: list[Sequence[Any]] = [
        (token, name, *box, int(count), *ego.values())
        for name, box, count in zip(names, placed.tolist(), points)
    ]
    return rows or [_declaration(LABEL_COLUMNS, {"sample": token, **ego})]


def _declaration(columns: Sequence[str], cells: Mapping[str, Any]) -> list[Any]:
    return [cells.get(column) for column in columns]


def write_table(path: PathLike, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Writes a CSV file whole or not at all, with every number at full precision."""
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    unfinished = target.with_name(f".{target.name}.unfinished")
    try:
        with unfinished.open("w", encoding="utf-8", newline="") as file:
            table = csv.writer(file, lineterminator="\n")
            table.writerow(columns)
            table.writerows(rows)
        unfinished.replace(target)
    finally:
        unfinished.unlink(missing_ok=True)
    return str(target)
