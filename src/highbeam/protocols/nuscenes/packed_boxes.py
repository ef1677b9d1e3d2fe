"""Packed arrays as the batches that the nuScenes steps take."""

from collections.abc import Iterator, Sequence
from math import nan
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from highbeam.detection.headings import ROTATION, rotation_from_yaw
from highbeam.detection.pairs import Indices
from highbeam.protocols.evaluator import Arrays, as_array, require_keys
from highbeam.protocols.nuscenes.columns import LABELS, PREDICTIONS, VELOCITY, conform
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError

BOXES_AT_ONCE = 100_000
"""A large update is scored in batches of about this size, which reuse each other's memory."""

_BOX = ("x", "y", "z", "length", "width", "height", "yaw")
_COLUMNS = {"boxes": _BOX, "velocities": VELOCITY, "rotations": ROTATION}
_OPTIONAL = ("velocities", "attributes", "points", "rotations", "ignore")
_KINDS = {
    **dict.fromkeys(("boxes", "scores", "velocities", "rotations"), float),
    **dict.fromkeys(("labels", "sample", "attributes", "points"), int),
    "ignore": bool,
}


class PackedBoxes:
    """The predictions or the truth of one update, with their shapes and codes checked."""

    def __init__(
        self, side: str, arrays: Arrays, classes: Sequence[str], attributes: Sequence[str]
    ) -> None:
        self._schema = PREDICTIONS if side == "predictions" else LABELS
        required = ["boxes", "labels", "sample", *["scores"] * ("score" in self._schema)]
        require_keys(side, arrays, required, _OPTIONAL)
        count = len(as_array(f"{side}['labels']", arrays["labels"], int, [None]))
        self._arrays = {
            key: as_array(
                f"{side}[{key!r}]",
                values,
                _KINDS[key],
                [count, len(_COLUMNS[key])] if key in _COLUMNS else [count],
                copy=False,  # `table` copies the rows that it takes.
            )
            for key, values in arrays.items()
        }
        self._classes = pl.Series(classes, dtype=pl.String)
        self._attributes = pl.Series(["", *attributes])
        _require_codes(f"{side}['labels']", self._arrays["labels"], 0, len(classes))
        if "attributes" in arrays:
            _require_codes(f"{side}['attributes']", self._arrays["attributes"], -1, len(attributes))
        rows = np.argsort(self._arrays["sample"], kind="stable")
        self._rows = rows[~self._arrays["ignore"][rows]] if "ignore" in arrays else rows
        self.samples: Indices = self._arrays["sample"][self._rows]

    def table(self, samples: Indices) -> pl.DataFrame:
        """The boxes of some consecutive samples, which `sample_index` counts from 0."""
        start, stop = self.samples.searchsorted([samples[0], samples[-1] + 1])
        rows = self._rows[start:stop]
        given = {key: values.take(rows, axis=0) for key, values in self._arrays.items()}
        columns: dict[str, Any] = {
            "sample_index": samples.searchsorted(given["sample"]),
            "row": rows,
            "category": self._classes.gather(given["labels"]),
            "score": given.get("scores"),
            "points": given.get("points"),
        }
        for key in _COLUMNS.keys() & given.keys():
            columns |= zip(_COLUMNS[key], given[key].T, strict=True)
        if "attributes" in given:
            columns["attribute"] = self._attributes.gather(given["attributes"] + 1)
        table = pl.DataFrame({name: each for name, each in columns.items() if each is not None})
        if "rotations" not in given:
            table = table.with_columns(**rotation_from_yaw(pl.col("yaw")))
        return conform(table, self._schema)


def batches(
    predictions: PackedBoxes, truth: PackedBoxes, ego: ArrayLike | None, positions: ArrayLike | None
) -> Iterator[Batch]:
    """Batches of the whole samples that have a box. Without `positions`, each counts from 0."""
    indices = np.union1d(_distinct(predictions.samples), _distinct(truth.samples))
    xy = np.zeros((len(indices), 2)) if ego is None else _of_samples("ego", ego, indices, float, 2)
    placed = None if positions is None else _of_samples("positions", positions, indices, int)
    cuts = indices.searchsorted(predictions.samples[BOXES_AT_ONCE::BOXES_AT_ONCE])
    for rows in np.split(np.arange(len(indices)), cuts):
        if len(rows):
            labels = truth.table(indices[rows]).with_columns(
                pl.col(VELOCITY).fill_null(nan), pl.col("attribute").fill_null("")
            )
            position = rows - rows[0] if placed is None else placed[rows]
            samples = pl.DataFrame(
                {"position": position, "ego_x": xy[rows, 0], "ego_y": xy[rows, 1]}
            )
            yield Batch(samples, labels, predictions.table(indices[rows]))


def _distinct(ordered: Indices) -> Indices:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])


def _of_samples(
    name: str, values: ArrayLike, indices: Indices, kind: type, *shape: int
) -> NDArray[Any]:
    array = as_array(name, values, kind, (None, *shape))
    if len(wrong := indices[(indices < 0) | (indices >= len(array))]):
        raise InputError(f"{name} has {len(array)} rows, and none for sample {wrong[0]}.")
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds NaN or infinity.")
    return array.take(indices, axis=0)


def _require_codes(name: str, codes: Indices, first: int, stop: int) -> None:
    if len(wrong := codes[(codes < first) | (codes >= stop)]):
        raise InputError(f"{name} holds {wrong[0]}, outside {first} to {stop - 1}.")
