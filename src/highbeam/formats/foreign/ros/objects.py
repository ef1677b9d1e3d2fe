"""The boxes of one message, in the frame that it names."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from scipy.spatial.transform import Rotation

from highbeam.formats.foreign.ros.bags import frame_name
from highbeam.formats.foreign.rows import CENTRE, QUATERNION, VELOCITY, Row, box_row
from highbeam.schemas.errors import InputError

_AUTOWARE_CLASSES = (
    *("unknown", "car", "truck", "bus", "trailer", "motorcycle", "bicycle", "pedestrian"),
    *("animal", "hazard", "over_drivable", "under_drivable"),
)
_BOUNDING_BOX, _CYLINDER, _POLYGON = range(3)
_FULL_ORIENTATION = 2

OWN_VELOCITY = ("own_vx", "own_vy", "own_vz")
"""Autoware states a velocity along the object's own axes."""


class MessageType(NamedTuple):
    """`numbers` are the columns that its boxes have beside their place and size."""

    read: Callable[[str, Any, Counter[str]], Iterator[Row]]
    numbers: tuple[str, ...]

    def boxes(self, place: str, message: Any, notes: Counter[str]) -> list[Row]:
        """Each box has its `frame`."""
        try:
            return list(self.read(place, message, notes))
        except AttributeError as error:
            raise InputError(
                f"{place} has no field {error.name!r}. That version of its type is not supported."
            ) from None


def xyz(vector: Any) -> tuple[float, float, float]:
    return vector.x, vector.y, vector.z


def xyzw(quaternion: Any) -> tuple[float, float, float, float]:
    return quaternion.x, quaternion.y, quaternion.z, quaternion.w


def with_velocities(boxes: pl.DataFrame) -> pl.DataFrame:
    """Turns any `OWN_VELOCITY` to the axes of the boxes' frame."""
    if OWN_VELOCITY[0] not in boxes:
        return boxes
    turns = Rotation.from_quat(
        boxes.select(pl.col(QUATERNION).fill_null(1)).to_numpy(writable=True)
    )
    turned = turns.apply(boxes.select(OWN_VELOCITY).to_numpy(writable=True)).T
    return boxes.drop(OWN_VELOCITY).with_columns(
        pl.Series(name, turned[axis]).fill_nan(None) for axis, name in enumerate(VELOCITY)
    )


def _detections(place: str, message: Any, _: Counter[str]) -> Iterator[Row]:
    for number, each in enumerate(message.detections, 1):
        here, pose = f"{place}, detection {number}", each.bbox.center
        # Before vision_msgs 3, a result was its own hypothesis, and the class was its `id`.
        hypotheses = [getattr(result, "hypothesis", result) for result in each.results]
        if not hypotheses:
            raise InputError(f"{here} has no results, and so neither a class nor a score.")
        best = max(hypotheses, key=lambda hypothesis: hypothesis.score)
        kind = str(best.class_id if hasattr(best, "class_id") else best.id)
        box = box_row(here, kind, xyz(pose.position), xyz(each.bbox.size), xyzw(pose.orientation))
        yield box | {
            "frame": frame_name(each.header.frame_id or message.header.frame_id),
            "track": getattr(each, "id", None) or getattr(each, "tracking_id", None) or None,
            "score": best.score,
        }


def _autoware_objects(place: str, message: Any, notes: Counter[str]) -> Iterator[Row]:
    for number, each in enumerate(message.objects, 1):
        here, motion = f"{place}, object {number}", each.kinematics
        best = max(each.classification, key=lambda one: one.probability, default=None)
        label = best.label if best else 0
        kind = _AUTOWARE_CLASSES[label] if label < len(_AUTOWARE_CLASSES) else str(label)
        box = _autoware_box(here, kind, motion.pose_with_covariance.pose, each.shape, notes)
        if motion.orientation_availability != _FULL_ORIENTATION:
            notes["Boxes whose heading Autoware marks as unknown, or as known up to its sign"] += 1
        if getattr(motion, "has_twist", True):
            velocity = xyz(motion.twist_with_covariance.twist.linear)
            box.update(zip(OWN_VELOCITY, velocity, strict=True))
        yield box | {
            "frame": frame_name(message.header.frame_id),
            "track": bytes(each.object_id.uuid).hex() if hasattr(each, "object_id") else None,
            "score": each.existence_probability,
            "class_probability": best.probability if best else None,
        }


def _autoware_box(place: str, kind: str, pose: Any, shape: Any, notes: Counter[str]) -> Row:
    (length, width, height), turn = xyz(shape.dimensions), xyzw(pose.orientation)
    box = box_row(place, kind, xyz(pose.position), (length, width, height), turn)
    if shape.type == _CYLINDER:
        box["width"] = length
    elif shape.type == _POLYGON and shape.footprint.points:
        notes["Polygons, each written as the box around it along its own axes"] += 1
        corners = np.array([(point.x, point.y, 0) for point in shape.footprint.points])
        low, high = corners.min(axis=0), corners.max(axis=0)
        centre = Rotation.from_quat(turn).apply((low + high) / 2) + [box[k] for k in CENTRE]
        box = box_row(place, kind, centre.tolist(), (*(high - low)[:2].tolist(), height), turn)
    elif shape.type != _BOUNDING_BOX:
        raise InputError(
            f"{place} has a shape of type {shape.type}, which is no box, cylinder or polygon with "
            "a footprint."
        )
    return box


MESSAGE_TYPES = {"vision_msgs/msg/Detection3DArray": MessageType(_detections, ("score",))} | {
    f"{package}/msg/{name}": MessageType(
        _autoware_objects, ("score", "class_probability", *OWN_VELOCITY)
    )
    for package in ("autoware_perception_msgs", "autoware_auto_perception_msgs")
    for name in ("DetectedObjects", "TrackedObjects")
}
