"""Turns a framework's nuScenes infos and lidar-frame results into highbeam's flat tables.

The converters take objects that the caller has loaded, and unpickle nothing.

| Source | Centre | Sizes | Yaw |
|---|---|---|---|
| mmdetection3d before 1.0 | Infos: middle. Results: bottom. | w, l, h | -yaw - pi/2 |
| mmdetection3d from 1.0.0rc0 | The same | l, w, h | yaw |
| OpenPCDet | Middle | l, w, h | yaw |
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from . import lidar_boxes
from .errors import InputError
from .runs import PathLike, show_warnings

__all__ = ["from_infos", "from_results"]

_OLD, _NEW = "mmdet3d-0", "mmdet3d-1"
_RACK = "static_object.bicycle_rack"
_UNSCORED_IN_OPENPCDET = "ignore"


def from_infos(infos: Any, path: PathLike, *, convention: str | None = None) -> str:
    """Writes the labels to the CSV file `path`, to serve as `truth`, and gives that path.

    `infos` is what the framework's pickle holds. `convention` is `mmdet3d-0` or `mmdet3d-1`, and
    is needed where the layout does not tell them apart.
    """
    samples, rows = _samples(infos), []
    for index, info in enumerate(samples):
        with _reading(f"infos[{index}]"):
            lidar_to_ego, ego_to_global = _poses(info)
            to_global = ego_to_global @ lidar_to_ego
            if "ref_from_car" in info:
                labels = _openpcdet_labels(info, to_global)
            elif "lidar_points" in info:
                labels = _mmdet3d_labels(_as_arrays(info, infos), to_global, convention or _NEW)
            else:
                labels = _mmdet3d_labels(info, to_global, convention)
            rows += lidar_boxes.label_rows(info["token"], *labels, ego_to_global)
    written = lidar_boxes.write_table(_csv(path), lidar_boxes.LABEL_COLUMNS, rows)
    lacks = "Infos hold no attributes, so mAAE is 1 and NDS is up to 0.1 below the official figure."
    if not any(name == _RACK for _, name, *_ in rows):
        lacks += " These name no bike racks either, so cycles in racks are scored, which moves mAP."
    show_warnings([f"{lacks} Score against the nuScenes tables for figures to publish."])
    return written


def from_results(
    results: Sequence[Any],
    infos: Any,
    path: PathLike,
    *,
    classes: Sequence[str] | None = None,
    convention: str | None = None,
) -> str:
    """Writes a model's boxes to the CSV file `path`, as `predictions`, and gives that path.

    `results` has one entry per sample, and `infos` gives their poses. mmdetection3d's labels are
    indices, so it needs the config's `classes`. Attributes follow from speed, as in the frameworks.
    """
    samples = _samples(infos)
    by_token = {info.get("token"): info for info in samples}
    # Results that name no sample are in the data set's order, which before 1.1 is that of time.
    in_order = sorted(samples, key=_timestamp) if "lidar2ego_rotation" in samples[0] else samples

    def info_of(index: int, result: Mapping[str, Any]) -> Mapping[str, Any]:
        if "metadata" in result:
            return by_token[result["metadata"]["token"]]
        if "sample_idx" in result:
            return in_order[int(result["sample_idx"])]
        if len(results) != len(samples):
            raise InputError(
                f"There are {len(results)} results for {len(samples)} infos, and they name no "
                "sample. Give the infos that the model ran on, such as dataset.data_infos."
            )
        return in_order[index]

    def rows() -> Iterator[Sequence[Any]]:
        seen: dict[str, int] = {}
        for index, given in enumerate(results):
            with _reading(f"results[{index}]"):
                result = given.to_dict() if hasattr(given, "to_dict") else given
                info = info_of(index, result)
                if (first := seen.setdefault(info["token"], index)) != index:
                    raise InputError(f"Its sample is that of results[{first}]. Drop the repeat.")
                lidar_to_ego, ego_to_global = _poses(info)
                found = _detections(result, classes, convention)
                yield from lidar_boxes.prediction_rows(
                    info["token"], *found, ego_to_global @ lidar_to_ego
                )

    return lidar_boxes.write_table(_csv(path), lidar_boxes.PREDICTION_COLUMNS, rows())


@contextmanager
def _reading(place: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None
    except (LookupError, TypeError, ValueError) as error:
        problem = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{place}: {problem}. Give mmdetection3d's or OpenPCDet's nuScenes infos and results, "
            "of one split, as they were saved. The test split has no labels."
        ) from None


def _csv(path: PathLike) -> PathLike:
    if not str(path).lower().endswith(".csv"):
        raise InputError(f"The table is written as CSV, so {path} must end in .csv.")
    return path


def _samples(infos: Any) -> Sequence[Mapping[str, Any]]:
    samples = infos.get("data_list", infos.get("infos")) if isinstance(infos, Mapping) else infos
    if not (isinstance(samples, Sequence) and samples and isinstance(samples[0], Mapping)):
        raise InputError(
            "infos must be what the framework's file holds: a list with one entry per sample, or a "
            "mapping with that list as `infos` or `data_list`. Load the file yourself."
        )
    return samples


def _timestamp(info: Mapping[str, Any]) -> Any:
    return info.get("timestamp", 0)


def _poses(info: Mapping[str, Any]) -> tuple[Any, Any]:
    """From the lidar to the vehicle, and from the vehicle to the map."""
    if "ref_from_car" in info:
        return np.linalg.inv(info["ref_from_car"]), np.linalg.inv(info["car_from_global"])
    if "lidar_points" in info:
        return np.array(info["lidar_points"]["lidar2ego"]), np.array(info["ego2global"])
    return (
        lidar_boxes.pose(info["lidar2ego_rotation"], info["lidar2ego_translation"]),
        lidar_boxes.pose(info["ego2global_rotation"], info["ego2global_translation"]),
    )


# A label stands upright on the map, and so leans a little in the lidar's frame. Infos keep only a
# yaw of that, which each framework takes in its own way. These two undo exactly what was done.


def _mmdet3d_labels(
    info: Mapping[str, Any], to_global: Any, convention: str | None
) -> tuple[Any, list[str], Any]:
    velocities = _array(info["gt_velocity"]).reshape(-1, 2)
    boxes = _standard(np.hstack([_boxes(info["gt_boxes"])[:, :7], velocities]), convention)
    placed = lidar_boxes.moved(boxes, to_global)
    placed[:, 6] = boxes[:, 6] + np.arctan2(to_global[1, 0], to_global[0, 0])
    placed[:, 7:] = velocities @ np.linalg.inv(to_global[:2, :2])
    return placed, list(map(str, info["gt_names"])), _points(info)


def _openpcdet_labels(info: Mapping[str, Any], to_global: Any) -> tuple[Any, list[str], Any]:
    boxes, names = _boxes(info["gt_boxes"]), np.asarray(info["gt_names"], str)
    heading = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
    heading = heading @ np.linalg.inv(to_global[:2, :2])
    placed = lidar_boxes.moved(boxes, to_global)
    placed[:, 6] = np.arctan2(heading[:, 1], heading[:, 0])
    placed[:, 7:] = _array(info["gt_boxes_velocity"]).reshape(-1, 3) @ to_global[:2, :3].T
    scored = names != _UNSCORED_IN_OPENPCDET
    return placed[scored], names[scored].tolist(), _points(info)[scored]


def _as_arrays(info: Mapping[str, Any], infos: Any) -> dict[str, Any]:
    """The `instances` of mmdetection3d 1.1 in the earlier layout. Label -1 is any other class."""
    if not isinstance(infos, Mapping):
        raise InputError("Its labels are indices. Give the whole mapping, with its `metainfo`.")
    names = {label: name for name, label in infos["metainfo"]["categories"].items()}
    instances = [each for each in info.get("instances", ()) if each["bbox_label_3d"] != -1]
    return {
        "gt_names": [names[each["bbox_label_3d"]] for each in instances],
        "gt_boxes": [each["bbox_3d"] for each in instances],
        "gt_velocity": [each["velocity"] for each in instances],
        **{key: [each[key] for each in instances] for key in ("num_lidar_pts", "num_radar_pts")},
    }


def _points(info: Mapping[str, Any]) -> Any:
    return np.add(info["num_lidar_pts"], info["num_radar_pts"])


def _detections(
    result: Mapping[str, Any], classes: Sequence[str] | None, convention: str | None
) -> tuple[Any, list[str], Any]:
    """One sample's boxes, class names and scores. A label of -1 is padding, and is dropped."""
    if "boxes_lidar" in result:
        names = list(map(str, result["name"]))
        return _aligned(_boxes(result["boxes_lidar"]), names, _array(result["score"]))
    for key in ("pred_instances_3d", "pts_bbox", "img_bbox"):
        result = result.get(key, result)
    held, convention = (
        (result["bboxes_3d"], convention or _NEW)
        if "bboxes_3d" in result
        else (result["boxes_3d"], convention)
    )
    if type(held).__name__.startswith(("Camera", "Depth")):
        raise InputError(f"{type(held).__name__} are not in the lidar's frame. Convert them first.")
    boxes = _standard(_boxes(getattr(held, "tensor", held)), convention)
    boxes[:, 2] += boxes[:, 5] / 2
    boxes, labels, scores = _aligned(
        boxes, _array(result["labels_3d"]), _array(result["scores_3d"])
    )
    if classes is None or not np.isin(labels, range(-1, len(classes))).all():
        raise InputError(
            f"Its labels are indices up to {labels.max(initial=0):g}. "
            "Give the class_names of the model's config, in their order, as classes."
        )
    kept = labels != -1
    return boxes[kept], [classes[int(label)] for label in labels[kept]], scores[kept]


def _aligned(boxes: Any, labels: Any, scores: Any) -> tuple[Any, Any, Any]:
    if not len(boxes) == len(labels) == len(scores):
        raise InputError(f"It has {len(boxes)} boxes, {len(labels)} labels, {len(scores)} scores.")
    return boxes, labels, scores


def _standard(boxes: Any, convention: str | None) -> Any:
    """mmdetection3d's boxes as length, width, height and a counter-clockwise yaw."""
    if convention == _NEW:
        return boxes
    if convention != _OLD:
        raise InputError(
            f"mmdetection3d changed its sizes and yaw at 1.0, and convention is {convention!r}. "
            f"Give convention={_OLD!r} for 0.x and its forks, or {_NEW!r} from 1.0.0rc0 on."
        )
    turned = boxes[:, [0, 1, 2, 4, 3, 5, 6, 7, 8]]
    turned[:, 6] = -boxes[:, 6] - np.pi / 2
    return turned


def _boxes(values: Any) -> Any:
    """(N, 9). Boxes without a velocity get zero, as OpenPCDet submits them."""
    boxes = _array(values)
    if not boxes.size:
        return np.zeros((0, 9))
    if boxes.ndim != 2 or boxes.shape[1] not in (7, 9):
        raise InputError(f"Its boxes have the shape {boxes.shape}, and not (N, 7) or (N, 9).")
    return np.pad(boxes, ((0, 0), (0, 9 - boxes.shape[1])))


def _array(values: Any) -> Any:
    """A float64 copy of a list, an array, or a tensor of any type on any device."""
    return np.array(values.tolist() if hasattr(values, "detach") else values, np.float64)
