"""Waymo's AP and APH, inside a training loop."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX, check_boxes, check_crowding
from highbeam.detection.metrics_only import MetricsOnly
from highbeam.driver.in_memory import score_records
from highbeam.driver.matching import apply_steps
from highbeam.protocols.evaluator import (
    Arrays,
    Evaluator,
    as_array,
    class_names,
    refuse_blocked,
    require_keys,
)
from highbeam.protocols.waymo import Waymo, checks, filters
from highbeam.protocols.waymo.records import match_records
from highbeam.protocols.waymo.settings import CLASSES, WaymoSettings
from highbeam.schemas.benchmark import Batch, Step, Totals
from highbeam.schemas.errors import InputError

_COLUMNS = {
    "scores": ("score", float),
    "overlap_with_nlz": ("overlap_with_nlz", bool),
    "points": ("points", int),
    "difficulty": ("difficulty", int),
}


class _OnArrays(MetricsOnly[WaymoSettings], Waymo):
    def steps(self) -> Mapping[str, Step[WaymoSettings]]:
        return filters.STEPS


class WaymoEvaluator(Evaluator[WaymoSettings, pl.DataFrame]):
    """The `waymo` benchmark on arrays.

    `classes` names the integers in `labels`: by default vehicle, pedestrian, sign and cyclist.
    """

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(WaymoSettings.parse(settings, "WaymoEvaluator"))
        self.classes = class_names(CLASSES if classes is None else classes)
        named = pl.DataFrame({"class": self.classes})
        for name in named.filter(filters.known_class(named).is_null())["class"]:
            raise InputError(f"classes lists {name!r}, and Waymo scores {', '.join(CLASSES)}.")

    def update(self, predictions: Arrays, truth: Arrays) -> None:
        """Matches whole frames.

        Both have `boxes` (N, 7) as x, y, z, length, width, height and heading, `labels` (N,), and
        `sample` (N,), which means nothing beyond this update. Predictions add `scores`, and may add
        `overlap_with_nlz`. The truth adds `points` or `difficulty`, or both.
        """
        found = self._table("predictions", predictions, ["scores"], ["overlap_with_nlz"])
        true = self._table("truth", truth, [], ["points", "difficulty"])
        if "points" not in truth and "difficulty" not in truth:
            raise InputError(
                "truth needs the key 'points' or 'difficulty', for each label's level."
            )
        samples = pl.concat([found["sample"], true["sample"]]).unique().to_frame()
        batch = apply_steps(_OnArrays(self.settings), Batch(samples, true, found))
        self._parts.append(match_records(batch, self.settings).drop(BOX))

    def compute(self) -> dict[str, float | None]:
        """What `metrics.json` would hold for everything seen so far."""
        protocol = _OnArrays(self.settings)
        if not self._parts:
            return score_records(protocol, (), Totals(pl.DataFrame()))
        records = pl.concat(
            part.with_columns(sample=f"{number}/" + pl.col("sample"))
            for number, part in enumerate(self._parts)
        )
        samples = records.select(pl.col("sample").unique(maintain_order=True))
        by_class = ((str(name), rows) for (name,), rows in records.group_by("class"))
        return score_records(protocol, by_class, Totals(samples))

    def _protocol(self) -> object:
        return self.settings, self.classes

    def _table(
        self, side: str, arrays: Arrays, required: list[str], optional: list[str]
    ) -> pl.DataFrame:
        require_keys(side, arrays, ["boxes", "labels", "sample", *required], optional)
        boxes = as_array(f"{side}['boxes']", arrays["boxes"], float, (None, len(BOX)))

        def column(key: str, kind: type) -> pl.Series:
            if key not in arrays:
                return pl.Series(np.empty(0, kind)).clear(len(boxes))
            return pl.Series(as_array(f"{side}[{key!r}]", arrays[key], kind, (len(boxes),)))

        if not (labels := column("labels", int)).is_between(0, len(self.classes) - 1).all():
            raise InputError(f"{side}['labels'] must be from 0 to {len(self.classes) - 1}.")
        rows = pl.DataFrame(
            {
                "class": pl.Series(self.classes).gather(labels),
                "sample": column("sample", int).cast(pl.String),
                "row": np.arange(len(boxes)),
                **dict(zip(BOX, boxes.T, strict=True)),
                **{_COLUMNS[key][0]: column(key, _COLUMNS[key][1]) for key in required + optional},
            }
        )
        place = pl.format(side + " row {}", "row")
        refuse_blocked(check_boxes(rows.drop("score", strict=False), place, checks.NO_SIZE))
        refuse_blocked([check_crowding(rows.group_by("sample").len("rows"), side)])
        return rows
