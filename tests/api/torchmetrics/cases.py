"""For each metric, some options and a seeded source of synthetic updates, with untied scores."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import torch

from tests.segmentation import random_scene, random_shape

NUSCENES_CLASSES = [
    "car",
    "truck",
    "construction_vehicle",
    "bus",
    "trailer",
    "barrier",
    "motorcycle",
    "bicycle",
    "pedestrian",
    "traffic_cone",
]


class Case(NamedTuple):
    metric: str
    options: dict
    draw: Callable

    def build(self, library, **more):
        return getattr(library, self.metric)(**self.options, **more)

    def updates(self, seed, count):
        """Positional and keyword arguments for each call of `update`."""
        rng = np.random.default_rng(seed)
        return [self.draw(rng) for _ in range(count)]


def tensors(arrays):
    return {key: torch.as_tensor(np.asarray(array)) for key, array in arrays.items()}


def detections(rng, classes, reach, noise):
    """Labels in three samples, and predictions near them: some twice, some of the wrong class."""
    count = 60
    centers = rng.uniform(-reach, reach, (count, 3)) * [1, 1, 0.02]
    boxes = np.c_[centers, rng.uniform(1, 3, (count, 3)), rng.uniform(-3, 3, count)]
    target = {
        "boxes": boxes,
        "labels": rng.integers(classes, size=count),
        "batch": np.sort(rng.integers(3, size=count)),
    }
    source = rng.integers(count, size=90)
    preds = {key: values[source] for key, values in target.items()}
    preds["boxes"] += rng.normal(size=(90, 7)).clip(-3, 3) * [noise, noise, *[0.15] * 5]
    preds["labels"][:9] = rng.integers(classes, size=9)
    return tensors(preds | {"scores": rng.random(90)}), tensors(target)


def draw_boxes(rng):
    preds, target = detections(rng, classes=3, reach=5, noise=0.2)
    preds["labels"][-3:], target["labels"][-1] = torch.tensor([3, 3, -1]), -1
    target["ignore_mask"] = torch.as_tensor(rng.random(60) < 0.15)
    return (preds, target), {"ignore_mask": torch.as_tensor(rng.random(90) < 0.1)}


def draw_nuscenes(rng, classes=10, velocity_as="keys"):
    preds, target = detections(rng, classes, reach=45, noise=0.8)
    preds["velocity"] = torch.as_tensor(rng.normal(size=(90, 2)))
    velocity = rng.normal(size=(60, 2))
    velocity[:4] = np.nan
    truth = {
        "velocity": velocity,
        "num_points": rng.integers(-1, 9, 60),
        "attribute": rng.integers(-1, 8, 60),
    }
    truth = tensors(truth)
    if velocity_as == "columns":
        for boxes, extras in ((preds, preds), (target, truth)):
            boxes["boxes"] = torch.hstack([boxes["boxes"], extras.pop("velocity")])
    elif velocity_as is None:
        del preds["velocity"]
    return (preds, target), truth


def draw_masks(rng, tied=False):
    """The arguments of `instance_matches`. Some points have a label and no instance."""
    predictions, truth = map(tensors, random_scene(rng, classes=4, tied=tied))
    truth["instances"][-30:] = -1
    return *predictions.values(), *truth.values()


def draw_instances(rng, tied=False):
    from torch_pointcloud.metrics import instance_matches

    return (instance_matches(*draw_masks(rng, tied)),), {}


def draw_parts(rng, labels=False):
    shapes = [random_shape(rng) for _ in range(4)]
    batch = np.repeat(np.arange(4), [len(truth) for _, truth in shapes])
    logits, truth = (torch.as_tensor(np.concatenate(each)) for each in zip(*shapes, strict=True))
    return (logits.argmax(1) if labels else logits.float(), truth, torch.as_tensor(batch)), {}


PER_CLASS = {"iou_per_class": {0: 0.6, 2: 0.3, "4": 0.5}}
PARTS = "InstancePartMeanIntersectionOverUnion"

CASES = {
    "box mAP": Case("BoxMeanAveragePrecision", {}, draw_boxes),
    "box mAP r40": Case(
        "BoxMeanAveragePrecision",
        {"iou_thresholds": [0.1, 0.6], "interpolation": "r40"},
        draw_boxes,
    ),
    "box AP": Case("BoxAveragePrecision", PER_CLASS, draw_boxes),
    "box AP r11": Case(
        "BoxAveragePrecision",
        PER_CLASS | {"class_names": list("abcde"), "interpolation": "r11"},
        draw_boxes,
    ),
    "nuScenes": Case("NuScenesDetection", {"class_names": NUSCENES_CLASSES}, draw_nuscenes),
    "nuScenes bare": Case(
        "NuScenesDetection",
        {"class_names": NUSCENES_CLASSES},
        partial(draw_nuscenes, velocity_as=None),
    ),
    "nuScenes cones": Case(
        "NuScenesDetection", {"class_names": ["traffic_cone"]}, partial(draw_nuscenes, classes=1)
    ),
    "nuScenes options": Case(
        "NuScenesDetection",
        {
            "class_names": ["forklift", "barrier", "car", "bus"],
            "class_ranges": {"car": 30.0, "van": 10.0},
            "dist_thresholds": (1.0, 3.0),
            "tp_threshold": 1.5,
            "max_boxes_per_sample": 25,
            "min_recall": 0.2,
            "min_precision": 0.05,
        },
        partial(draw_nuscenes, classes=3, velocity_as="columns"),
    ),
    "instances": Case("InstanceAveragePrecision", {"num_classes": 5}, draw_instances),
    "instances tied": Case(
        "InstanceAveragePrecision",
        {"num_classes": 3, "class_names": list("abc"), "min_points": 110},
        partial(draw_instances, tied=True),
    ),
    "parts": Case(PARTS, {}, draw_parts),
    "parts restricted": Case(PARTS, {"restrict_to_category": True}, draw_parts),
    "parts listed": Case(
        PARTS, {"part_ids": [range(6), range(6, 50)]}, partial(draw_parts, labels=True)
    ),
}


def score(metric, updates):
    for arguments, keywords in updates:
        metric.update(*arguments, **keywords)
    return {name: float(value) for name, value in metric.compute().items()}
