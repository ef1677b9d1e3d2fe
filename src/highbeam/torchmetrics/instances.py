"""The average precision of point masks."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from highbeam.protocols.scannet.evaluator import InstanceEvaluator, measure_scene
from highbeam.protocols.scannet.overlaps import Overlaps
from highbeam.protocols.scannet.settings import AVERAGES
from highbeam.schemas.errors import InputError
from highbeam.torchmetrics.base import EvaluatorMetric, Packed, to_numpy, unpack

_RECORD_KEYS = {
    "mask_classes": "pred_labels",
    "mask_scores": "pred_scores",
    "mask_points": "pred_counts",
    "mask_void_points": "pred_void",
    "instance_classes": "gt_labels",
    "instance_points": "gt_counts",
    "pair_masks": "pair_pred",
    "pair_instances": "pair_gt",
    "pair_points": "pair_inter",
}


def instance_matches(
    pred_masks: Tensor,
    pred_labels: Tensor,
    pred_scores: Tensor,
    gt_instance: Tensor,
    gt_label: Tensor,
    *,
    ignore_index: int = -1,
) -> dict[str, Tensor]:
    """Reduces one scene to the record that `InstanceAveragePrecision.update` takes.

    Masks are (K, N), with a label and a score each. The truth has an instance and a label for each
    of the N points. A point is void if its label is `ignore_index` or negative.
    """
    labels = to_numpy(gt_label.long())
    scene = measure_scene(
        {
            "masks": to_numpy(pred_masks),
            "labels": to_numpy(pred_labels.long()),
            "scores": to_numpy(pred_scores),
        },
        {
            "instances": to_numpy(gt_instance.long()),
            "labels": np.where(labels == ignore_index, -1, labels),
        },
    )
    return {key: torch.tensor(getattr(scene, field)) for field, key in _RECORD_KEYS.items()}


class InstanceAveragePrecision(EvaluatorMetric[InstanceEvaluator]):
    """ScanNet's `mAP`, `mAP@0.5` and `mAP@0.25`, and `AP/<class>` for each class with instances."""

    def __init__(
        self,
        *,
        num_classes: int,
        class_names: Sequence[str] | None = None,
        min_points: int = 100,
        **kwargs: Any,
    ) -> None:
        names = [str(index) for index in range(num_classes)] if class_names is None else class_names
        if len(names) < num_classes:
            raise InputError(f"There are {len(names)} class_names for {num_classes} classes.")
        super().__init__(InstanceEvaluator(names[:num_classes], min_points=min_points), **kwargs)

    def update(self, match: Packed) -> None:
        """Adds one scene, from `instance_matches`: this package's or torch-pointcloud's."""
        fields = unpack("match", match, **_RECORD_KEYS)
        scene = Overlaps(
            instance_ids=np.arange(len(fields["instance_points"])),
            mask_rows=np.arange(len(fields["mask_points"])),
            **fields,
        )
        with self._updating() as evaluator:
            evaluator._add_overlaps(scene)

    def compute(self) -> dict[str, float]:
        metrics = self._merged().compute()
        by_class = (f"AP/{name}" for name in self._blank.settings.classes)
        return {name: ap for name in by_class if (ap := metrics[name]) is not None} | {
            f"mAP{ending}": metrics[f"mAP{ending}"] or 0.0 for ending in AVERAGES
        }
