"""mAP of oriented boxes, inside a training loop."""

import warnings
from collections.abc import Iterable, Sequence
from itertools import islice
from math import nan
from typing import Any, ClassVar, Self

import polars as pl
from numpy.typing import NDArray

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.evaluator import DetectionEvaluator, Matched
from highbeam.detection.packed_boxes import PackedUpdate
from highbeam.driver.matching import apply_steps
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.schemas.benchmark import Batch, Metrics
from highbeam.schemas.checks import Finding, pool
from highbeam.schemas.errors import HighbeamWarning, InputError, suggest

_FIRST_UPDATES, _FIRST_BOXES = 64, 20_000
"""Mistakes are looked for in the first updates, until there are so many of them or of boxes."""


class BoxEvaluator(DetectionEvaluator[BoxSettings]):
    """The `boxes` benchmark on arrays, with the same settings and metric names.

    `classes` names the class indices. Without it, a class is named by its index. Either side of an
    update may add the flags `ignore`.
    """

    __module__ = "highbeam"
    benchmark = Boxes
    prediction_keys: ClassVar = {"ignore": bool}
    truth_keys: ClassVar = {"ignore": bool, "scores": float}

    _first: tuple[Batch, ...] = ()
    """The boxes of the first updates. A pickle leaves them out, to stay small."""

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(classes, **settings)
        if settings.get("missing_samples", "empty") != "empty":
            raise InputError("BoxEvaluator scores every sample: leave missing_samples out.")
        for name in self.settings.by_class or ():
            if self.classes is not None and name not in self.classes:
                raise InputError(f"iou_per_class lists {name!r}. {suggest(name, self.classes)}")

    def compute(self) -> Metrics:
        """What `metrics.json` would hold for everything seen so far.

        With a recognised mistake every figure is NaN, and a warning names it. Nothing is raised,
        since an untrained model can look like any mistake.
        """
        metrics, mistakes = super().compute(), self._mistakes()
        for each in mistakes:
            warnings.warn(
                f"The figures are NaN, since {each.failed} of {each.examined} "
                f"{each.check.problem}. {each.check.remedy} If the input is as you mean it, pass "
                f"accept=[{each.check.name!r}].",
                HighbeamWarning,
                stacklevel=2,
            )
        return dict.fromkeys(metrics, nan) if mistakes else metrics

    def merge(self, other: Self) -> Self:
        super().merge(other)
        self._first = self._first or other._first
        return self

    def reset(self) -> None:
        super().reset()
        self._first = ()

    def __getstate__(self) -> dict[str, Any]:
        return {name: each for name, each in super().__getstate__().items() if name != "_first"}

    def default_classes(self) -> None:
        return None

    def match(self, benchmark: BoxBenchmark[BoxSettings], batch: Batch) -> pl.DataFrame:
        kept = "class", "sample", "kind", "row", "score", "^outcome.*$"
        records = benchmark.match_boxes(batch)
        return records.select(*kept, *ERRORS * self.settings.errors, **self._no_matches())

    def _add(self, update: PackedUpdate, **of_samples: NDArray[Any]) -> None:
        super()._add(update, **of_samples)
        boxes = sum(len(each.labels) + len(each.predictions) for each in self._first)
        if len(self._first) < _FIRST_UPDATES and boxes < _FIRST_BOXES:
            self._first += tuple(islice(update.batches(**of_samples), 1))

    def _mistakes(self) -> list[Finding]:
        """Those that would block a run on the first updates, which are examined as one batch."""
        if not self._first:
            return []
        tables = [
            [
                rows.with_columns(sample=pl.lit(f"{number}:") + pl.col("sample").cast(pl.String))
                for rows in (batch.samples, batch.labels, batch.predictions)
            ]
            for number, batch in enumerate(map(self.read, self._first))
        ]
        samples, labels, found = (
            pl.concat(each, how="diagonal") for each in zip(*tables, strict=True)
        )
        batch = Batch(samples.drop("position"), labels, found)
        return [
            each
            for each in pool(apply_steps(Boxes(self.settings), batch).findings)
            if each.check.severity == "mistake"
            and each.check.name not in self.settings.accept
            and each.failed > each.check.allowed(each.examined)
        ]

    def _no_matches(self) -> dict[str, pl.Expr]:
        """Which label a hit took matters only to slices, and a column of nulls takes no memory."""
        return {f"match{suffix}": pl.lit(None) for suffix in self.settings.suffixes}

    def _from_old(self, old: Any) -> Iterable[Matched]:
        return super()._from_old(old.with_columns(**self._no_matches()))
