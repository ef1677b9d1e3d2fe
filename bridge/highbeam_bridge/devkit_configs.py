"""The nuScenes devkit's two configurations, for callers that do not have the devkit."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any

from .errors import InputError

_CLASSES_BY_RANGE_M = {
    50.0: ("car", "truck", "bus", "trailer", "construction_vehicle"),
    40.0: ("pedestrian", "motorcycle", "bicycle"),
    30.0: ("traffic_cone", "barrier"),
}
_UNTRACKED = ("construction_vehicle", "traffic_cone", "barrier")
_WORST = {
    **dict.fromkeys(("amota", "recall", "motar", "mota", "mt", "tp"), 0.0),
    **dict.fromkeys(("amotp", "motp"), 2.0),
    **dict.fromkeys(("tid", "lgd"), 20.0),
    **dict.fromkeys(("ml", "gt", "fp", "fn", "ids", "frag"), -1.0),
    "faf": 500.0,
}


@dataclass
class DetectionConfig:
    class_range: dict[str, float]
    dist_fcn: str
    dist_ths: list[float]
    dist_th_tp: float
    min_recall: float
    min_precision: float
    max_boxes_per_sample: int
    mean_ap_weight: float

    def __post_init__(self) -> None:
        self._class_names: list[str] | None = None

    @property
    def class_names(self) -> list[str]:
        """The classes that are scored. Until it is set, those of `class_range`."""
        return list(self.class_range) if self._class_names is None else self._class_names

    @class_names.setter
    def class_names(self, names: Iterable[str]) -> None:
        self._class_names = list(names)

    @property
    def dist_fcn_callable(self) -> Callable[[Any, Any], float]:
        """For callers that match the devkit's boxes themselves. highbeam does not call it."""
        if self.dist_fcn != "center_distance":
            raise InputError(f"Unknown dist_fcn {self.dist_fcn!r}: use center_distance.")
        return _center_distance

    def serialize(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(DetectionConfig)}

    @classmethod
    def deserialize(cls, content: Mapping[str, Any]) -> DetectionConfig:
        return cls(*(content[field.name] for field in fields(DetectionConfig)))


@dataclass
class TrackingConfig:
    tracking_names: list[str]
    pretty_tracking_names: dict[str, str]
    tracking_colors: dict[str, str]
    class_range: dict[str, float]
    dist_fcn: str
    dist_th_tp: float
    min_recall: float
    max_boxes_per_sample: int
    metric_worst: dict[str, float]
    num_thresholds: int

    def __post_init__(self) -> None:
        self.class_names = sorted(self.class_range)

    def serialize(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(TrackingConfig)}

    @classmethod
    def deserialize(cls, content: Mapping[str, Any]) -> TrackingConfig:
        return cls(*(content[field.name] for field in fields(TrackingConfig)))


def _center_distance(gt_box: Any, pred_box: Any) -> float:
    return math.dist(gt_box.translation[:2], pred_box.translation[:2])


def config_factory(configuration_name: str) -> Any:
    """The devkit's `DetectionConfig` or `TrackingConfig` of this name."""
    ranges = {name: m for m, names in _CLASSES_BY_RANGE_M.items() for name in names}
    if configuration_name == "detection_cvpr_2019":
        return DetectionConfig(
            class_range=ranges,
            dist_fcn="center_distance",
            dist_ths=[0.5, 1.0, 2.0, 4.0],
            dist_th_tp=2.0,
            min_recall=0.1,
            min_precision=0.1,
            max_boxes_per_sample=500,
            mean_ap_weight=5.0,
        )
    if configuration_name == "tracking_nips_2019":
        tracked = {name: m for name, m in ranges.items() if name not in _UNTRACKED}
        return TrackingConfig(
            tracking_names=sorted(tracked),
            pretty_tracking_names={},
            tracking_colors={},
            class_range=tracked,
            dist_fcn="center_distance",
            dist_th_tp=2.0,
            min_recall=0.1,
            max_boxes_per_sample=500,
            metric_worst=dict(_WORST),
            num_thresholds=40,
        )
    raise InputError(
        f"Unknown configuration {configuration_name!r}: use detection_cvpr_2019 or "
        "tracking_nips_2019."
    )
