"""The mIoU of part segmentation."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from highbeam.protocols.shapenetpart.evaluator import PartEvaluator
from highbeam.torchmetrics.base import EvaluatorMetric, to_numpy


class InstancePartMeanIntersectionOverUnion(EvaluatorMetric[PartEvaluator]):
    """ShapeNetPart's `ins_mIoU` and `cls_mIoU`, as scalar tensors, and 0 before any shape."""

    def __init__(
        self,
        *,
        part_ids: Sequence[Sequence[int]] | None = None,
        restrict_to_category: bool = False,
        **kwargs: Any,
    ) -> None:
        settings: dict[str, Any] = {"restrict_to_category": restrict_to_category}
        if part_ids is not None:
            settings["part_ids"] = {f"category {n}": tuple(own) for n, own in enumerate(part_ids)}
        super().__init__(PartEvaluator(**settings), **kwargs)

    def update(self, preds: Tensor, target: Tensor, batch: Tensor) -> None:
        """Predicted parts (N,) or logits (N, parts), true parts (N,), and each point's shape."""
        with self._updating() as evaluator:
            evaluator.update(to_numpy(preds), to_numpy(target.long()), to_numpy(batch.long()))

    def compute(self) -> dict[str, Tensor]:
        metrics = self._merged().compute()
        return {
            name: torch.tensor(metrics[name] or 0.0, dtype=self.dtype, device=self.device)
            for name in ("ins_mIoU", "cls_mIoU")
        }
