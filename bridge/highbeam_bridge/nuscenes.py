"""Turns a framework's nuScenes infos and lidar-frame results into highbeam's flat tables.

The converters take objects that the caller has loaded, and unpickle nothing. mmdetection3d's
results give the centre of a box's bottom face. Its infos, and all of OpenPCDet, give the middle.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from . import conventions, lidar_boxes
from .arrays import floats, rows
from .conventions import CONVENTIONS, MMDET3D_1, VEHICLES, standard
from .errors import InputError
from .runs import PathLike, show_warnings

__all__ = ["from_infos", "from_results"]

_RACK = "static_object.bicycle_rack"
_UNSCORED_IN_OPENPCDET = "ignore"
_SAMPLES_TESTED, _BEST_BOXES = 300, 10
"""A convention is tested on the best vehicles of each of some evenly spaced samples."""


class _Found(NamedTuple):
    """One sample's predictions as they were saved, but with z at the middle."""

    info: Mapping[str, Any]
    boxes: Any
    names: Any
    scores: Any
    convention: str | None


def from_infos(infos: Any, path: PathLike, *, convention: str | None = None) -> str:
    """Writes the labels to the CSV file `path`, to serve as `truth`, and gives that path.

    `infos` is what the framework's pickle holds. `convention` is needed where the layout does not
    tell it, and one that the labels contradict is refused.
    """
    samples, table = _samples(infos), []
    convention = convention or _implied(samples[0])
    for index, info in enumerate(samples):
        with _reading(f"infos[{index}]"):
            lidar_to_ego, ego_to_global = _poses(info)
            boxes, names, points = _labels(info, infos)
            place = _place_openpcdet if "ref_from_car" in info else _place_mmdet3d
            placed = place(standard(boxes, convention), info, ego_to_global @ lidar_to_ego)
            scored = names != _UNSCORED_IN_OPENPCDET
            table += lidar_boxes.label_rows(
                info["token"], placed[scored], names[scored].tolist(), points[scored], ego_to_global
            )
    conventions.require_best(
        str(convention),
        _label_fits(samples, infos),
        "labelled vehicles are longer than wide and head where they move",
    )
    written = lidar_boxes.write_table(_csv(path), lidar_boxes.LABEL_COLUMNS, table)
    lacks = "Infos hold no attributes, so a run on them gives no mAAE and no NDS."
    if not any(name == _RACK for _, name, *_ in table):
        lacks += " These name no bike racks either, so cycles in racks are scored, which moves mAP."
    show_warnings([f"{lacks} Score against the nuScenes tables for figures to publish."])
    return written


def from_results(
    results: Any,
    infos: Any,
    path: PathLike,
    *,
    classes: Sequence[str] | None = None,
    convention: str | None = None,
    interval: float | Callable[[Mapping[str, Any]], float] | None = None,
) -> str:
    """Writes a model's boxes to the CSV file `path`, as `predictions`, and gives that path.

    `results` has one entry per sample, and `infos` gives their poses. mmdetection3d's labels are
    indices, so it needs the config's `classes`. Attributes follow from speed, as in the frameworks.
    For boxes that hold a displacement, `interval` gives its seconds, or finds them from an info.
    Where the infos have labels, a convention or a velocity that they contradict is refused.
    """
    results = results.get("bbox_results", results) if isinstance(results, Mapping) else results
    samples = _samples(infos)
    by_token = {info.get("token"): info for info in samples}
    # Results that name no sample are in the data set's order, which before 1.1 is that of time.
    in_order = sorted(samples, key=_timestamp) if "lidar2ego_rotation" in samples[0] else samples

    def info_of(index: int, result: Mapping[str, Any]) -> Mapping[str, Any]:
        if "metadata" in result:
            return by_token[result["metadata"]["token"]]
        if "token" in result:
            return by_token[result["token"]]
        if "sample_idx" in result:
            return in_order[int(result["sample_idx"])]
        if len(results) != len(samples):
            raise InputError(
                f"There are {len(results)} results for {len(samples)} infos, and they name no "
                "sample. Give the infos that the model ran on, such as dataset.data_infos."
            )
        return in_order[index]

    found: list[_Found] = []
    seen: dict[str, int] = {}
    for index, given in enumerate(results):
        with _reading(f"results[{index}]"):
            result = given.to_dict() if hasattr(given, "to_dict") else given
            info = info_of(index, result)
            if (first := seen.setdefault(info["token"], index)) != index:
                raise InputError(f"Its sample is that of results[{first}]. Drop the repeat.")
            boxes, names, scores, implied = _detections(result, classes)
            if interval is not None:
                boxes[:, 7:] /= _seconds(interval(info) if callable(interval) else interval)
            found.append(_Found(info, boxes, names, scores, convention or implied))

    def table() -> Iterator[Sequence[Any]]:
        for index, (info, boxes, names, scores, own) in enumerate(found):
            with _reading(f"results[{index}]"):
                boxes = standard(boxes, own)
                yield from lidar_boxes.prediction_rows(
                    info["token"], boxes, names.tolist(), scores, _results_to_global(info, str(own))
                )
        with _reading("results"):
            _test_against_labels(found, samples, infos, velocities=interval is None)

    return lidar_boxes.write_table(_csv(path), lidar_boxes.PREDICTION_COLUMNS, table())


def _seconds(interval: float) -> float:
    if not 0 < abs(interval) < np.inf:
        raise InputError(f"Its interval is {interval}. Give the seconds between two frames.")
    return interval


def _spread(items: Sequence[Any]) -> Sequence[Any]:
    return items[:: len(items) // _SAMPLES_TESTED + 1]


def _vehicles(info: Mapping[str, Any], infos: Any) -> Any:
    """The labelled vehicles as they were saved. The test split has none."""
    if "gt_boxes" not in info and not ("instances" in info and isinstance(infos, Mapping)):
        return np.zeros((0, 9))
    boxes, names, _ = _labels(info, infos)
    return boxes[np.isin(names, VEHICLES)]


def _label_fits(samples: Sequence[Mapping[str, Any]], infos: Any) -> dict[str, Any]:
    boxes = np.vstack([_vehicles(info, infos) for info in _spread(samples)])
    return {name: conventions.like_vehicles(standard(boxes, name)) for name in CONVENTIONS}


def _test_against_labels(
    found: Sequence[_Found], samples: Sequence[Mapping[str, Any]], infos: Any, *, velocities: bool
) -> None:
    if not found:
        return
    given = str(found[0].convention)
    of_labels = [*conventions.better_than(given, _label_fits(samples, infos)), given][0]
    pairs: dict[str, list[Any]] = {name: [] for name in CONVENTIONS}
    for info, boxes, names, scores, _ in _spread(found):
        vehicles = np.flatnonzero(np.isin(names, VEHICLES))
        best = boxes[vehicles[np.argsort(-scores[vehicles])[:_BEST_BOXES]]]
        labels = standard(_vehicles(info, infos), of_labels)
        from_global = np.linalg.inv(_results_to_global(info, MMDET3D_1))
        for name, own in pairs.items():
            placed = lidar_boxes.moved(
                standard(best, name), from_global @ _results_to_global(info, name)
            )
            own.append([placed, conventions.labels_under(placed, labels)])
    joined = {name: [np.vstack(side) for side in zip(*own)] for name, own in pairs.items()}
    fits = {name: ~np.isnan(under[:, 0]) for name, (_, under) in joined.items()}
    conventions.require_best(given, fits, "of the best vehicles lie along a label")
    if velocities:
        conventions.require_velocities(*joined[given])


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


def _results_to_global(info: Mapping[str, Any], convention: str) -> Any:
    lidar_to_ego, ego_to_global = _poses(info)
    if not CONVENTIONS[convention].results_in_vehicle_frame:
        return ego_to_global @ lidar_to_ego
    # BEVDet takes the vehicle where it was when the front camera fired.
    front = info.get("cams", {}).get("CAM_FRONT", {})
    if "ego2global_rotation" not in front:
        return ego_to_global
    return lidar_boxes.pose(front["ego2global_rotation"], front["ego2global_translation"])


def _implied(info: Mapping[str, Any]) -> str | None:
    """OpenPCDet and mmdetection3d from 1.1 have layouts of their own, and one convention."""
    return MMDET3D_1 if "ref_from_car" in info or "lidar_points" in info else None


def _labels(info: Mapping[str, Any], infos: Any) -> tuple[Any, Any, Any]:
    """One sample's (N, 9) boxes as they were saved, their class names and their point counts."""
    if "lidar_points" in info:
        info = _as_arrays(info, infos)
    boxes = _boxes(info["gt_boxes"])
    if "ref_from_car" not in info:
        boxes[:, 7:] = rows(info["gt_velocity"], "gt_velocity", 2)
    points = np.add(info["num_lidar_pts"], info["num_radar_pts"])
    return boxes, np.asarray(info["gt_names"], str), points


# A label stands upright on the map, and so leans a little in the lidar's frame. Infos keep only a
# yaw of that, which each framework takes in its own way. These two undo exactly what was done.


def _place_mmdet3d(boxes: Any, info: Mapping[str, Any], to_global: Any) -> Any:
    placed = lidar_boxes.moved(boxes, to_global)
    placed[:, 6] = boxes[:, 6] + np.arctan2(to_global[1, 0], to_global[0, 0])
    placed[:, 7:] = boxes[:, 7:] @ np.linalg.inv(to_global[:2, :2])
    return placed


def _place_openpcdet(boxes: Any, info: Mapping[str, Any], to_global: Any) -> Any:
    heading = np.column_stack([np.cos(boxes[:, 6]), np.sin(boxes[:, 6])])
    heading = heading @ np.linalg.inv(to_global[:2, :2])
    placed = lidar_boxes.moved(boxes, to_global)
    placed[:, 6] = np.arctan2(heading[:, 1], heading[:, 0])
    placed[:, 7:] = rows(info["gt_boxes_velocity"], "gt_boxes_velocity", 3) @ to_global[:2, :3].T
    return placed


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


def _detections(
    result: Mapping[str, Any], classes: Sequence[str] | None
) -> tuple[Any, Any, Any, str | None]:
    """One sample's boxes, class names and scores, and the convention if the layout tells it.

    A label of -1 is padding, and is dropped.
    """
    if "boxes_lidar" in result:
        names = np.asarray(result["name"], str)
        return (*_aligned(_boxes(result["boxes_lidar"]), names, floats(result["score"])), MMDET3D_1)
    for key in ("pred_instances_3d", "pts_bbox", "img_bbox"):
        result = result if "boxes_3d" in result else result.get(key, result)
    # UniAD saves its tracks under the usual keys, and scores its detections from these.
    ending = "_det" if "boxes_3d_det" in result else ""
    implied = MMDET3D_1 if "bboxes_3d" in result else None
    held = result["bboxes_3d" if implied else f"boxes_3d{ending}"]
    if type(held).__name__.startswith(("Camera", "Depth")):
        raise InputError(f"{type(held).__name__} are not in the lidar's frame. Convert them first.")
    boxes = _boxes(getattr(held, "tensor", held))
    boxes[:, 2] += boxes[:, 5] / 2
    boxes, labels, scores = _aligned(
        boxes, floats(result[f"labels_3d{ending}"]), floats(result[f"scores_3d{ending}"])
    )
    if classes is None or not np.isin(labels, range(-1, len(classes))).all():
        raise InputError(
            f"Its labels are indices up to {labels.max(initial=0):g}. "
            "Give the class_names of the model's config, in their order, as classes."
        )
    kept = labels != -1
    return boxes[kept], np.asarray(classes, str)[labels[kept].astype(int)], scores[kept], implied


def _aligned(boxes: Any, labels: Any, scores: Any) -> tuple[Any, Any, Any]:
    if not len(boxes) == len(labels) == len(scores):
        raise InputError(f"It has {len(boxes)} boxes, {len(labels)} labels, {len(scores)} scores.")
    return boxes, labels, scores


def _boxes(values: Any) -> Any:
    """(N, 9). Boxes without a velocity get zero, as OpenPCDet submits them."""
    boxes = rows(values, "The array of boxes", 7, 9)
    return np.pad(boxes, ((0, 0), (0, 9 - boxes.shape[1])))
