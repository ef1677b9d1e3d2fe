"""nuScenes detection: mAP by centre distance, the five errors and NDS."""

import sys
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from highbeam.protocols.nuscenes.evaluator import NuScenesEvaluator
from highbeam.protocols.nuscenes.settings import CLASS_RANGE_M, ERRORS
from highbeam.schemas.errors import InputError
from highbeam.torchmetrics.base import EvaluatorMetric, Packed, to_numpy, unpack

_ATTRIBUTE_TABLE = (
    "vehicle.moving",
    "vehicle.stopped",
    "vehicle.parked",
    "cycle.with_rider",
    "cycle.without_rider",
    "pedestrian.sitting_lying_down",
    "pedestrian.standing",
    "pedestrian.moving",
)
"""The attributes in the order of the data set's `attribute.json`."""

_MOVING_SPEED_M_S = 1.0


class NuScenesDetection(EvaluatorMetric[NuScenesEvaluator]):
    """`AP/<class>`, `mAP`, `mATE`, `mASE`, `mAOE`, `mAVE`, `mAAE` and `NDS`, over `class_names`.

    Range is measured from the origin, and a class that `class_ranges` does not list has no limit.
    Among equal scores the later box ranks first, as in the devkit and unlike torch-pointcloud.
    """

    def __init__(
        self,
        *,
        class_names: Sequence[str],
        class_ranges: Mapping[str, float] | None = None,
        dist_thresholds: Sequence[float] = (0.5, 1.0, 2.0, 4.0),
        tp_threshold: float = 2.0,
        max_boxes_per_sample: int = 500,
        min_recall: float = 0.1,
        min_precision: float = 0.1,
        **kwargs: Any,
    ) -> None:
        if not dist_thresholds:
            raise InputError("dist_thresholds is empty. Give at least one distance, in metres.")
        ranges = CLASS_RANGE_M if class_ranges is None else class_ranges
        unlimited = sys.float_info.max
        evaluator = NuScenesEvaluator(
            class_names,
            class_range={name: min(ranges.get(name, unlimited), unlimited) for name in class_names},
            category_map={},
            dist_ths=sorted({*dist_thresholds, tp_threshold}),
            dist_th_tp=tp_threshold,
            max_boxes_per_sample=max_boxes_per_sample,
            excess_boxes="trim",
            min_recall=min_recall,
            min_precision=min_precision,
            attribute_names=_ATTRIBUTE_TABLE,
            attributes="from_speed",
            moving_speed=_MOVING_SPEED_M_S,
        )
        super().__init__(evaluator, **kwargs)
        self._ap_thresholds = tuple(map(float, dist_thresholds))

    def update(
        self,
        preds: Packed,
        target: Packed,
        *,
        velocity: Tensor | None = None,
        num_points: Tensor | None = None,
        attribute: Tensor | None = None,
    ) -> None:
        """Both have `boxes` (N, 7), `labels` and `batch`, and `preds` has `scores`.

        `preds` may add `velocity` (N, 2), from which its attributes follow. The keywords describe
        `target`: a box with no points is dropped, and a negative attribute means none.
        """
        predictions = _boxes("preds", preds, preds.get("velocity"), scores="scores")
        truth = _boxes("target", target, velocity)
        if num_points is not None:
            truth["points"] = to_numpy(num_points.long())
        if attribute is not None and "velocities" in predictions:
            truth["attributes"] = np.maximum(to_numpy(attribute.long()), -1)
        with self._updating() as evaluator:
            evaluator.update(predictions, truth)

    def compute(self) -> dict[str, float]:
        """As in torch-pointcloud, an error that no label has the value for is 1."""
        settings, metrics = self._blank.settings, self._merged().compute()
        aps = {
            f"AP/{name}": fmean(metrics[f"ap_{each}_{name}"] or 0.0 for each in self._ap_thresholds)
            for name in settings.classes
        }
        # The evaluator's own mAP counts `tp_threshold`, even where `dist_thresholds` does not.
        mean_ap, weight = fmean(aps.values()), settings.mean_ap_weight
        known = {name: metrics[f"m{name}_{settings.dist_th_tp}"] for name in ERRORS}
        errors = {f"m{name.upper()}": 1.0 if each is None else each for name, each in known.items()}
        points = weight * mean_ap + sum(max(0.0, 1 - each) for each in errors.values())
        return {**aps, "mAP": mean_ap, **errors, "NDS": points / (weight + len(ERRORS))}


def _boxes(
    name: str, packed: Packed, velocity: Tensor | None, **more: str
) -> dict[str, NDArray[Any]]:
    """Boxes of nine columns carry their own velocity."""
    arrays = unpack(name, packed, boxes="boxes", labels="labels", sample="batch", **more)
    if velocity is not None:
        arrays["velocities"] = to_numpy(velocity)
    elif arrays["boxes"].shape[1:] == (9,):
        arrays["boxes"], arrays["velocities"] = np.hsplit(arrays["boxes"], [7])
    return arrays
