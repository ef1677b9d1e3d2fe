"""mAP of oriented boxes, inside a training loop."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.evaluator import DetectionEvaluator, Matched
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError, suggest


class BoxEvaluator(DetectionEvaluator[BoxSettings]):
    """The `boxes` benchmark on arrays, with the same settings and metric names.

    `classes` names the class indices. Without it, a class is named by its index. Either side of an
    update may add the flags `ignore`.
    """

    __module__ = "highbeam"
    benchmark = Boxes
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

    def match(self, benchmark: BoxBenchmark[BoxSettings], batch: Batch) -> pl.DataFrame:
        kept = "class", "sample", "kind", "row", "score", "^outcome.*$"
        records = benchmark.match_boxes(batch)
        return records.select(*kept, *ERRORS * self.settings.errors, **self._no_matches())

    def _no_matches(self) -> dict[str, pl.Expr]:
        """Which label a hit took matters only to slices, and a column of nulls takes no memory."""
        return {f"match{suffix}": pl.lit(None) for suffix in self.settings.suffixes}

    def _from_old(self, old: Any) -> Iterable[Matched]:
        return super()._from_old(old.with_columns(**self._no_matches()))
