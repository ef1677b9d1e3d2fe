"""mAP of oriented boxes, inside a training loop."""

from collections.abc import Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.evaluator import DetectionEvaluator
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError, suggest


class _OnArrays(Boxes):
    """Its records keep only what the metrics need."""

    def match_boxes(self, batch: Batch) -> pl.DataFrame:
        kept = "class", "sample", "kind", "row", "score", "^outcome.*$"
        return super().match_boxes(batch).select(*kept, *ERRORS * self.settings.errors)

    def objects(self, records: pl.LazyFrame) -> pl.LazyFrame:
        """Which label a hit took matters only to slices."""
        unknown = pl.lit(None, pl.Int64)
        return records.with_columns(**{f"match{each}": unknown for each in self.settings.suffixes})


class BoxEvaluator(DetectionEvaluator[BoxSettings]):
    """The `boxes` benchmark on arrays, with the same settings and metric names.

    `classes` names the class indices. Without it, a class is named by its index. Either side of an
    update may add the flags `ignore`.
    """

    __module__ = "highbeam"
    benchmark = _OnArrays
    prediction_keys: ClassVar = {"ignore": bool}
    truth_keys: ClassVar = {"ignore": bool, "scores": float}

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(classes, **settings)
        if settings.get("missing_samples", "empty") != "empty":
            raise InputError("BoxEvaluator scores every sample: leave missing_samples out.")
        for name in self.settings.by_class or ():
            if self.classes is not None and name not in self.classes:
                raise InputError(f"iou_per_class lists {name!r}. {suggest(name, self.classes)}")

    def default_classes(self) -> None:
        return None
