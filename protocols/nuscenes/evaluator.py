"""nuScenes detection on arrays in memory."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from highbeam.protocols.evaluator import Arrays, Evaluator, class_names, refuse_blocked
from highbeam.protocols.nuscenes import filters
from highbeam.protocols.nuscenes.packed_boxes import PackedBoxes, batches
from highbeam.protocols.nuscenes.ranking import rank_predictions, to_ranking
from highbeam.protocols.nuscenes.records import scoring_records
from highbeam.protocols.nuscenes.scores import ClassScore, absent_class, all_metrics, score_class
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.validation import check_labels, check_predictions
from highbeam.schemas.errors import InputError


class _Part(NamedTuple):
    """One batch. Its records' positions count from 0 unless they were `placed` by the caller."""

    by_class: Mapping[str, pl.DataFrame]
    positions: pl.Series
    placed: bool
    has_attributes: bool


class NuScenesEvaluator(Evaluator[NuScenesSettings, _Part]):
    """nuScenes detection for a training loop. `settings` are those of `highbeam evaluate nuscenes`.

    `classes` names the integers in `labels`: by default the classes of `class_range`, in order.
    They may be categories too, and the truth's `bike_rack`.
    """

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(NuScenesSettings.parse(settings, "Settings"))
        self.classes = class_names(self.settings.classes if classes is None else classes)

    def update(
        self,
        predictions: Arrays,
        truth: Arrays,
        *,
        ego: ArrayLike | None = None,
        positions: ArrayLike | None = None,
    ) -> None:
        """Matches some whole samples.

        Both mappings hold `boxes` (N, 7) as x, y, z, length, width, height and yaw, `labels` (N,)
        and `sample` (N,), which counts from 0 within this update. Predictions add `scores`. Either
        may add `velocities` (N, 2), `attributes` (indices into `attribute_names`, or -1), `points`
        (negative is unknown), `rotations` (N, 4), which replace the yaw, and `ignore`, which drops
        boxes. `ego` (S, 2) is each sample's ego position, by default the origin. `positions` (S,)
        is each sample's place in the whole data set, which orders equal scores; by default that is
        the order of arrival.
        """
        settings, names = self.settings, (self.classes, self.settings.attribute_names)
        found, true = (
            PackedBoxes("predictions", predictions, *names),
            PackedBoxes("truth", truth, *names),
        )
        parts = []
        for batch in batches(found, true, ego, positions):
            refuse_blocked(check_labels(batch.labels, pl.format("truth, row {}", "row"), settings))
            place, count = pl.format("predictions, row {}", "row"), batch.samples.height
            refuse_blocked(check_predictions(batch.predictions, count, place, settings))
            for step in filters.STEPS.values():
                batch = step(batch, settings)
            records = scoring_records(batch, settings)
            has_attributes = batch.tallies[filters.LABELS_WITH_ATTRIBUTE] > 0
            by_class = {
                name: rows for (name,), rows in records.partition_by("class", as_dict=True).items()
            }
            parts.append(
                _Part(by_class, batch.samples["position"], positions is not None, has_attributes)
            )
        self._parts += parts

    def compute(self) -> dict[str, float | None]:
        """The metrics of everything seen so far, as in `metrics.json`."""
        if len({part.placed for part in self._parts}) > 1:
            raise InputError("Give positions to every update, or to none.")
        placed = [part.positions for part in self._parts if part.placed]
        if placed and (repeated := (seen := pl.concat(placed)).filter(seen.is_duplicated())).len():
            raise InputError(
                f"The sample at position {repeated[0]} was given twice, and would count twice. "
                "A distributed sampler pads its last batch that way: leave the repeats out."
            )
        scores = {name: self._score(name) for name in self.settings.classes}
        has_attributes = any(part.has_attributes for part in self._parts)
        return all_metrics(scores, self.settings, truth_has_attributes=has_attributes)

    def _score(self, name: str) -> ClassScore:
        firsts = np.cumsum(
            [0, *(0 if part.placed else len(part.positions) for part in self._parts)]
        )
        held = [
            (part.by_class.get(name), first)
            for part, first in zip(self._parts, firsts, strict=False)
        ]
        tables = [(rows, first) for rows, first in held if rows is not None]
        if not tables:
            return absent_class(self.settings).score
        offsets = np.repeat([first for _, first in tables], [rows.height for rows, _ in tables])
        records = pl.concat(rows for rows, _ in tables).with_columns(pl.col("position") + offsets)
        ranked = rank_predictions(records.lazy(), self.settings)
        ranking = to_ranking(ranked, records.height - ranked.height, self.settings)
        return score_class(ranking, self.settings).score
