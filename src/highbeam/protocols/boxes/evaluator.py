"""mAP of oriented boxes, inside a training loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX, check_boxes, check_crowding
from highbeam.detection.metrics_only import MetricsOnly
from highbeam.driver.in_memory import score_records
from highbeam.driver.matching import apply_steps
from highbeam.protocols.boxes import Boxes, filters
from highbeam.protocols.boxes.matching import match_by_iou
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.protocols.evaluator import (
    Arrays,
    Evaluator,
    as_array,
    class_names,
    refuse_blocked,
    require_keys,
)
from highbeam.schemas.benchmark import Batch, Step, Totals
from highbeam.schemas.errors import InputError, suggest


class _OnArrays(MetricsOnly[BoxSettings], Boxes):
    def steps(self) -> Mapping[str, Step[BoxSettings]]:
        return filters.STEPS


class BoxEvaluator(Evaluator[BoxSettings, pl.DataFrame]):
    """The `boxes` benchmark on arrays, with the same settings and metric names.

    `classes` names the class indices. Without it, a class is named by its index.
    """

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(BoxSettings.parse(settings, "BoxEvaluator"))
        self.classes = None if classes is None else class_names(classes)
        if self.settings.missing_samples != "empty":
            raise InputError("BoxEvaluator scores every sample: leave missing_samples out.")
        if self.classes is None:
            return
        for name in self.settings.by_class or ():
            if name not in self.classes:
                raise InputError(f"iou_per_class lists {name!r}. {suggest(name, self.classes)}")

    def update(self, predictions: Arrays, truth: Arrays) -> None:
        """Matches whole samples, given as packed arrays with one row per box.

        Both have `boxes` (N, 7) as x, y, z, dx, dy, dz, yaw, the class indices `labels` (N,), the
        indices `sample` (N,), which mean nothing beyond this update, and optionally `ignore` (N,).
        Predictions also have `scores` (N,). Equal scores rank by update, sample and row.
        """
        batch = Batch(
            pl.DataFrame(),
            self._table("truth", truth, ("boxes", "labels", "sample")),
            self._table("predictions", predictions, ("boxes", "labels", "sample", "scores")),
        )
        batch = apply_steps(_OnArrays(self.settings), batch)
        records = match_by_iou(batch, self.settings)
        outcomes = (f"outcome{suffix}" for suffix in self.settings.suffixes)
        self._parts.append(
            records.select(
                "class", "sample", "kind", "row", "score", *outcomes, *ERRORS * self.settings.errors
            )
        )

    def compute(self) -> dict[str, float | None]:
        """What `metrics.json` would hold for everything seen so far."""
        if not self._parts:
            return score_records(_OnArrays(self.settings), (), Totals(pl.DataFrame()))
        update = np.repeat(np.arange(len(self._parts)), [part.height for part in self._parts])
        records = pl.concat(self._parts, rechunk=True).with_columns(
            sample=pl.struct(pl.Series("update", update), "sample").rank("dense")
        )
        samples = records.select(pl.col("sample").unique().sort())
        # Which label a hit took matters only to slices, and is not kept.
        unknown = {f"match{suffix}": pl.lit(None, pl.Int64) for suffix in self.settings.suffixes}
        by_class = records.with_columns(**unknown).group_by("class")
        named = ((str(name), rows) for (name,), rows in by_class)
        return score_records(_OnArrays(self.settings), named, Totals(samples))

    def _protocol(self) -> object:
        return self.settings, self.classes

    def _table(self, side: str, arrays: Arrays, required: Sequence[str]) -> pl.DataFrame:
        require_keys(side, arrays, required, optional=("ignore", "scores"))
        boxes = as_array(f"{side}['boxes']", arrays["boxes"], float, (None, len(BOX)))

        def column(key: str, kind: type) -> pl.Series:
            values = arrays.get(key, np.zeros(len(boxes), bool))
            return pl.Series(as_array(f"{side}[{key!r}]", values, kind, (len(boxes),)))

        rows = pl.DataFrame(
            {
                "class": self._names(side, column("labels", int)),
                "sample": column("sample", int),
                "row": np.arange(len(boxes)),
                "ignore": column("ignore", bool),
                **dict(zip(BOX, boxes.T, strict=True)),
                **({"score": column("scores", float)} if "scores" in required else {}),
            }
        )
        refuse_blocked(check_boxes(rows, pl.format(side + " row {}", "row")))
        refuse_blocked([check_crowding(rows.group_by("sample").len("rows"), side)])
        return rows

    def _names(self, side: str, labels: pl.Series) -> pl.Series:
        if self.classes is None:
            wrong, wanted = labels < 0, "0 or more"
        else:
            wrong = ~labels.is_between(0, len(self.classes), closed="left")
            wanted = f"from 0 to {len(self.classes) - 1}"
        for row in wrong.arg_true().head(1):
            raise InputError(f"{side} row {row}: the label is {labels[row]}, and must be {wanted}.")
        if self.classes is None:
            return labels.cast(pl.String)
        return pl.Series(self.classes, dtype=pl.String).gather(labels)
