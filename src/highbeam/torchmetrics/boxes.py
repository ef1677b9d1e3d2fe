"""The average precision of oriented boxes, by IoU."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from highbeam.detection.curves import Interpolation
from highbeam.driver.arrays import as_array
from highbeam.protocols.boxes.evaluator import BoxEvaluator
from highbeam.schemas.errors import InputError
from highbeam.torchmetrics.base import EvaluatorMetric, Packed, to_numpy, unpack


class _BoxMetric(EvaluatorMetric[BoxEvaluator]):
    def update(self, preds: Packed, target: Packed, ignore_mask: Tensor | None = None) -> None:
        """Both have `boxes` (N, 7), `labels`, `batch` and optionally `ignore_mask`.

        `preds` also has `scores`, and the argument `ignore_mask` replaces its own. A box with a
        negative label is left out.
        """
        if ignore_mask is not None:
            preds = {**preds, "ignore_mask": ignore_mask}
        with self._updating() as evaluator:
            evaluator.update(_boxes("preds", preds, scores="scores"), _boxes("target", target))


class BoxMeanAveragePrecision(_BoxMetric):
    """`mAP@T` for each IoU threshold, over the classes that have labels, and 0 if none has."""

    def __init__(
        self,
        *,
        iou_thresholds: Sequence[float] = (0.25, 0.5),
        interpolation: Interpolation = "all",
        **kwargs: Any,
    ) -> None:
        evaluator = BoxEvaluator(iou_thresholds=tuple(iou_thresholds), interpolation=interpolation)
        super().__init__(evaluator, **kwargs)

    def compute(self) -> dict[str, float]:
        metrics = self._merged().compute()
        names = (f"mAP{suffix}" for suffix in self._blank.settings.suffixes)
        return {name: metrics[name] or 0.0 for name in names}


class BoxAveragePrecision(_BoxMetric):
    """`AP/<class>` at each listed class's own IoU threshold, and their mean `mAP`."""

    def __init__(
        self,
        *,
        iou_per_class: Mapping[int, float],
        class_names: Sequence[str] | None = None,
        interpolation: Interpolation = "all",
        **kwargs: Any,
    ) -> None:
        thresholds = {str(int(label)): iou for label, iou in iou_per_class.items()}
        super().__init__(
            BoxEvaluator(iou_per_class=thresholds, interpolation=interpolation), **kwargs
        )
        names = {str(index): name for index, name in enumerate(class_names or ())}
        if names and not names.keys() >= thresholds.keys():
            raise InputError(f"iou_per_class lists a class beyond the {len(names)} class_names.")
        self._keys = {f"AP/{label}": f"AP/{names.get(label, label)}" for label in thresholds}

    def compute(self) -> dict[str, float]:
        metrics = self._merged().compute()
        return {key: metrics[name] or 0.0 for name, key in (self._keys | {"mAP": "mAP"}).items()}


def _boxes(name: str, packed: Packed, **more: str) -> dict[str, NDArray[Any]]:
    arrays = unpack(name, packed, boxes="boxes", labels="labels", sample="batch", **more)
    if (ignore := packed.get("ignore_mask")) is not None:
        arrays["ignore"] = to_numpy(ignore) != 0
    labels = as_array(f"{name}['labels']", arrays["labels"], int, (None,))
    if any(array.shape[:1] != labels.shape for array in arrays.values()):
        shapes = {key: array.shape for key, array in arrays.items()}
        raise InputError(f"The tensors of {name} differ in length: {shapes}.")
    return {key: np.compress(labels >= 0, array, axis=0) for key, array in arrays.items()}
