"""nuScenes detection on arrays in memory."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from highbeam.evaluators.base import Evaluator, as_array, refuse_blocked
from highbeam.metrics.center_distance import filters
from highbeam.metrics.center_distance.geometry import rotation_from_yaw
from highbeam.metrics.center_distance.ranking import rank_predictions, to_ranking
from highbeam.metrics.center_distance.records import scoring_records
from highbeam.metrics.center_distance.summary import absent_class, all_metrics, score_class
from highbeam.metrics.center_distance.validation import check_labels, check_predictions
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.nuscenes.columns import LABELS, PREDICTIONS, ROTATION, VELOCITY, conform
from highbeam.schemas.nuscenes.settings import NuScenesSettings

Arrays = Mapping[str, ArrayLike]

_BOX = ("x", "y", "z", "length", "width", "height", "yaw")
_OPTIONAL = ("velocities", "attributes", "points", "rotations", "ignore")
_BOXES_AT_ONCE = 100_000  # Keeps a large update's working arrays in the cache.


class _Part(NamedTuple):
    """One update. Its records' positions count from 0 unless they were `placed` by the caller."""

    records: pl.DataFrame
    samples: int
    placed: bool
    has_attributes: bool


class NuScenesEvaluator(Evaluator[NuScenesSettings, _Part]):
    """nuScenes detection for a training loop. `settings` are those of `highbeam evaluate nuscenes`.

    `classes` names the integers in `labels`: by default the classes of `class_range`, in order.
    They may be categories too, and the truth's `bike_rack`.
    """

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        super().__init__(NuScenesSettings.parse(settings, "Settings"))
        self.classes = tuple(self.settings.classes if classes is None else classes)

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
        found = self._table("predictions", predictions, PREDICTIONS)
        true = self._table("truth", truth, LABELS)
        true = true.with_columns(pl.col(VELOCITY).fill_null(nan), pl.col("attribute").fill_null(""))
        samples, found, true = _number_samples(found, true, ego, positions)
        place = "{}, row {{}}"
        refuse_blocked(check_labels(true, pl.format(place.format("truth"), "row"), self.settings))
        where = pl.format(place.format("predictions"), "row")
        refuse_blocked(check_predictions(found, samples.height, where, self.settings))

        records, has_attributes = [], False
        for batch in _chunks(samples, true, found):
            for step in filters.STEPS.values():
                batch = step(batch, self.settings)
            records.append(scoring_records(batch, self.settings))
            has_attributes |= batch.tallies[filters.LABELS_WITH_ATTRIBUTE] > 0
        part = _Part(pl.concat(records), samples.height, positions is not None, has_attributes)
        self._parts.append(part)

    def compute(self) -> dict[str, float | None]:
        """The metrics of everything seen so far, as in `metrics.json`."""
        if len({part.placed for part in self._parts}) > 1:
            raise InputError("Give positions to every update, or to none.")
        scores = dict.fromkeys(self.settings.classes, absent_class(self.settings).score)
        tables, seen = [], 0
        for part in self._parts:
            tables.append(part.records.with_columns(pl.col("position") + seen))
            seen += 0 if part.placed else part.samples
        by_class = pl.concat(tables).partition_by("class", as_dict=True) if tables else {}
        for (name,), records in by_class.items():
            ranked = rank_predictions(records.lazy(), self.settings)
            ranking = to_ranking(ranked, records.height - ranked.height, self.settings)
            scores[str(name)] = score_class(ranking, self.settings).score
        has_attributes = any(part.has_attributes for part in self._parts)
        return all_metrics(scores, self.settings, truth_has_attributes=has_attributes)

    def _table(self, side: str, arrays: Arrays, schema: pl.Schema) -> pl.DataFrame:
        required = ["boxes", "labels", "sample", *["scores"] * ("score" in schema)]
        _require_keys(side, arrays, required)
        boxes = as_array(f"{side}['boxes']", arrays["boxes"], float, (None, len(_BOX)))

        def array(key: str, kind: type, *shape: int) -> NDArray[Any]:
            return as_array(f"{side}[{key!r}]", arrays[key], kind, (len(boxes), *shape))

        def named(key: str, names: Sequence[str], first: int = 0) -> pl.Series:
            codes = array(key, int)
            if len(wrong := codes[(codes < first) | (codes >= first + len(names))]):
                last = first + len(names) - 1
                raise InputError(f"{side}[{key!r}] holds {wrong[0]}, outside {first} to {last}.")
            return pl.Series(names, dtype=pl.String).gather(codes - first)

        table = pl.DataFrame(dict(zip(_BOX, boxes.T, strict=True))).with_columns(
            **rotation_from_yaw(pl.col("yaw")),
            sample_index=array("sample", int),
            row=pl.int_range(len(boxes)),
            category=named("labels", self.classes),
        )
        extra: dict[str, Any] = {}
        if "scores" in arrays:
            extra["score"] = array("scores", float)
        if "velocities" in arrays:
            extra |= zip(VELOCITY, array("velocities", float, 2).T, strict=True)
        if "rotations" in arrays:
            extra |= zip(ROTATION, array("rotations", float, 4).T, strict=True)
        if "attributes" in arrays:
            extra["attribute"] = named("attributes", ["", *self.settings.attribute_names], -1)
        if "points" in arrays:
            extra["points"] = array("points", int)
        table = conform(table.with_columns(**extra), schema)
        return table.filter(~array("ignore", bool)) if "ignore" in arrays else table


def _require_keys(side: str, arrays: Arrays, required: Sequence[str]) -> None:
    if not isinstance(arrays, Mapping):
        raise InputError(f"{side} must be a mapping with the keys {', '.join(required)}.")
    for key in arrays:
        if key not in (known := [*required, *_OPTIONAL]):
            raise InputError(f"{side} has the unknown key {key!r}. {suggest(str(key), known)}")
    if absent := [key for key in required if key not in arrays]:
        raise InputError(f"{side} lacks the key {absent[0]!r}.")


def _number_samples(
    found: pl.DataFrame, true: pl.DataFrame, ego: ArrayLike | None, positions: ArrayLike | None
) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The samples that have boxes, and both tables in their order, with no gap in the numbers."""
    used = pl.concat([found["sample_index"].unique(), true["sample_index"].unique()])
    indices = used.unique().sort().to_numpy()

    def of_samples(name: str, values: ArrayLike, kind: type, *shape: int) -> NDArray[Any]:
        array = as_array(name, values, kind, (None, *shape))
        if len(wrong := indices[(indices < 0) | (indices >= len(array))]):
            raise InputError(f"{name} has {len(array)} rows, and none for sample {wrong[0]}.")
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or infinity.")
        return array.take(indices, axis=0)

    xy = np.zeros((len(indices), 2)) if ego is None else of_samples("ego", ego, float, 2)
    order = (
        np.arange(len(indices)) if positions is None else of_samples("positions", positions, int)
    )

    def renumber(boxes: pl.DataFrame) -> pl.DataFrame:
        boxes = boxes.with_columns(
            sample_index=indices.searchsorted(boxes["sample_index"].to_numpy())
        )
        return boxes if boxes["sample_index"].is_sorted() else boxes.sort("sample_index", "row")

    samples = pl.DataFrame({"position": order, "ego_x": xy[:, 0], "ego_y": xy[:, 1]})
    return samples, renumber(found), renumber(true)


def _chunks(samples: pl.DataFrame, true: pl.DataFrame, found: pl.DataFrame) -> list[Batch]:
    """Batches of whole samples. There is one even for no boxes."""
    cuts = found["sample_index"].to_numpy()[_BOXES_AT_ONCE::_BOXES_AT_ONCE]
    edges = pl.Series([0, *cuts.tolist(), samples.height])
    labels, predictions = (
        each["sample_index"].search_sorted(edges, "left") for each in (true, found)
    )
    return [
        Batch(samples, true[labels[n] : labels[n + 1]], found[predictions[n] : predictions[n + 1]])
        for n in range(len(edges) - 1)
    ]
