"""Waymo's AP and APH, inside a training loop."""

from collections.abc import Iterable, Sequence
from typing import Any, ClassVar

import polars as pl

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.box_tables import BOX, check_boxes
from highbeam.detection.evaluator import DetectionEvaluator
from highbeam.driver.arrays import Arrays
from highbeam.protocols.waymo import Waymo, checks, filters
from highbeam.protocols.waymo.settings import CLASSES, WaymoSettings
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError


class WaymoEvaluator(DetectionEvaluator[WaymoSettings]):
    """The `waymo` benchmark on arrays.

    `classes` names the integers in `labels`: by default vehicle, pedestrian, sign and cyclist.
    """

    __module__ = "highbeam"
    benchmark = Waymo
    prediction_keys: ClassVar = {"overlap_with_nlz": bool}
    truth_keys: ClassVar = {"points": int, "difficulty": int}

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(classes, **settings)
        named = pl.DataFrame({"class": self.classes})
        if len(unknown := named.filter(filters.known_class(named).is_null())["class"]):
            raise InputError(
                f"classes lists {unknown[0]!r}, and Waymo scores {', '.join(CLASSES)}."
            )

    def update(self, predictions: Arrays, truth: Arrays) -> None:
        """Matches whole frames.

        Both have `boxes` (N, 7) as x, y, z, length, width, height and heading, `labels` (N,), and
        `sample` (N,), which means nothing beyond this update. Predictions add `scores`, and may add
        `overlap_with_nlz`. The truth adds `points` or `difficulty`, or both.
        """
        packed = self._pack(predictions, truth)
        if not truth.keys() & self.truth_keys:
            raise InputError(
                "truth needs the key 'points' or 'difficulty', for each label's level."
            )
        self._add(packed)

    def match(self, benchmark: BoxBenchmark[WaymoSettings], batch: Batch) -> pl.DataFrame:
        return benchmark.match_boxes(batch).drop(BOX)

    def check_rows(self, rows: pl.DataFrame, place: pl.Expr) -> Iterable[Finding]:
        """The official tool takes any score, and a box without a size."""
        return check_boxes(rows.drop("score", strict=False), place, checks.NO_SIZE)
