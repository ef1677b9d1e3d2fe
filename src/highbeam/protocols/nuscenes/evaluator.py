"""nuScenes detection on arrays in memory."""

from collections.abc import Iterable, Mapping
from math import nan
from typing import Any, ClassVar, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from highbeam.detection.benchmark import BoxBenchmark
from highbeam.detection.evaluator import DetectionEvaluator, Matched
from highbeam.detection.headings import ROTATION, rotation_from_yaw
from highbeam.detection.view import LABELLED
from highbeam.driver.arrays import Arrays
from highbeam.protocols.nuscenes import NuScenes, filters
from highbeam.protocols.nuscenes.columns import LABELS, PREDICTIONS, VELOCITY, conform
from highbeam.protocols.nuscenes.records import scoring_records
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.validation import check_labels, check_predictions
from highbeam.schemas.benchmark import Batch

_KEYS = {"velocities": float, "rotations": float, "attributes": int, "points": int, "ignore": bool}
_NAMES = {"class": "category", "dx": "length", "dy": "width", "dz": "height"}


class NuScenesEvaluator(DetectionEvaluator[NuScenesSettings]):
    """nuScenes detection for a training loop. `settings` are those of `highbeam evaluate nuscenes`.

    `classes` names the integers in `labels`: by default the classes of `class_range`, in order.
    They may be categories too, and the truth's `bike_rack`.
    """

    __module__ = "highbeam"
    benchmark = NuScenes
    prediction_keys: ClassVar = _KEYS
    truth_keys: ClassVar = _KEYS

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
        packed = self._pack(predictions, truth)
        for side in (packed.predictions, packed.truth):
            side.require_between("attributes", -1, len(self.settings.attribute_names) - 1)
        origin = np.zeros((len(packed.samples), 2))
        x, y = (origin if ego is None else packed.of_samples("ego", ego, float, 2)).T
        columns = {"ego_x": x, "ego_y": y, "ego_yaw": np.full(len(x), nan)}
        if positions is not None:
            columns["position"] = packed.of_samples("positions", positions, int)
        self._add(packed, **columns)

    def read(self, batch: Batch) -> Batch:
        settings, count = self.settings, batch.samples.height
        labels = self._conformed(batch.labels, LABELS).with_columns(
            pl.col(VELOCITY).fill_null(nan), pl.col("attribute").fill_null("")
        )
        found = self._conformed(batch.predictions, PREDICTIONS)
        self.refuse_blocked(check_labels(labels, pl.format("truth, row {}", "row"), settings))
        place = pl.format("predictions, row {}", "row")
        self.refuse_blocked(check_predictions(found, count, place, settings))
        return Batch(batch.samples, labels, found)

    def match(self, benchmark: BoxBenchmark[NuScenesSettings], batch: Batch) -> pl.DataFrame:
        return scoring_records(batch, self.settings)

    def _conformed(self, boxes: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
        boxes = boxes.filter(~boxes["ignore"]) if boxes["ignore"].any() else boxes
        attribute = pl.Series(["", *self.settings.attribute_names]).gather(boxes["attributes"] + 1)
        rotation = {} if ROTATION[0] in boxes else rotation_from_yaw(pl.col("yaw"))
        return conform(boxes.rename(_NAMES).with_columns(attribute=attribute, **rotation), schema)

    def _from_old(self, old: Any) -> Iterable[Matched]:
        records = {name: rows.drop("class") for name, rows in old.by_class.items()}
        tallies = {filters.LABELS_WITH_ATTRIBUTE: int(old.has_attributes)}
        samples = pl.DataFrame({"position": old.positions, LABELLED: True})
        return [Matched(records, samples, len(samples) if old.placed else 0, tallies)]


class _Part(NamedTuple):
    """The pickles of the first two releases name this class."""

    by_class: Mapping[str, pl.DataFrame]
    positions: pl.Series
    placed: bool
    has_attributes: bool
