"""nuScenes detection on arrays in memory."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from highbeam.detection.metrics_only import MetricsOnly
from highbeam.driver.in_memory import score_records
from highbeam.driver.matching import apply_steps
from highbeam.protocols.evaluator import Arrays, Evaluator, class_names, refuse_blocked
from highbeam.protocols.nuscenes import NuScenes, filters
from highbeam.protocols.nuscenes.packed_boxes import PackedBoxes, batches
from highbeam.protocols.nuscenes.records import scoring_records
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.validation import check_labels, check_predictions
from highbeam.schemas.benchmark import Step, Totals
from highbeam.schemas.errors import InputError


class _Part(NamedTuple):
    """One batch. Its records' positions count from 0 unless they were `placed` by the caller."""

    by_class: Mapping[str, pl.DataFrame]
    positions: pl.Series
    placed: bool
    has_attributes: bool


class _OnArrays(MetricsOnly[NuScenesSettings], NuScenes):
    def steps(self) -> Mapping[str, Step[NuScenesSettings]]:
        return filters.STEPS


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
            batch = apply_steps(_OnArrays(settings), batch)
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
        firsts = np.cumsum([0, *(0 if p.placed else len(p.positions) for p in self._parts)])
        shifted = list(zip(self._parts, firsts.tolist(), strict=False))
        positions = [pl.Series("position", [], pl.Int64), *(p.positions + n for p, n in shifted)]
        tallies = {filters.LABELS_WITH_ATTRIBUTE: sum(part.has_attributes for part in self._parts)}

        def records(name: str) -> Iterator[tuple[str, pl.DataFrame]]:
            if held := [(p.by_class[name], n) for p, n in shifted if name in p.by_class]:
                offsets = np.repeat([n for _, n in held], [rows.height for rows, _ in held])
                table = pl.concat(rows for rows, _ in held)
                yield name, table.with_columns(pl.col("position") + offsets)

        return score_records(
            _OnArrays(self.settings),
            (each for name in self.settings.classes for each in records(name)),
            Totals(pl.concat(positions).to_frame(), tallies=tallies),
        )
