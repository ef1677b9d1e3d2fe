"""The arrays of an update, with a row for each box, as tables of whole samples."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from highbeam.detection.box_tables import BOX
from highbeam.detection.headings import ROTATION
from highbeam.detection.pairs import Indices
from highbeam.detection.view import LABELLED
from highbeam.driver.arrays import Arrays, as_array, require_keys
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.errors import InputError

BOXES_AT_ONCE = 100_000
"""A large update is scored in batches of about this size, which reuse each other's memory."""

_SEVERAL_COLUMNS = {"boxes": BOX, "velocities": ("vx", "vy"), "rotations": ROTATION}


class PackedBoxes:
    """The predictions or the truth of one update, with their keys, shapes and labels checked.

    `optional` has the kind of each further key: `float`, `int` or `bool`. Without `classes`, a
    class is named by its label.
    """

    def __init__(
        self, side: str, arrays: Arrays, optional: Mapping[str, type], classes: Sequence[str] | None
    ) -> None:
        required: dict[str, type] = {"boxes": float, "labels": int, "sample": int}
        if side == "predictions":
            required["scores"] = float
        require_keys(side, arrays, list(required), list(optional))
        kinds, self._optional = {**required, **optional}, optional
        count = len(as_array(f"{side}['labels']", arrays["labels"], int, [None], copy=False))
        self._arrays = {
            key: as_array(
                f"{side}[{key!r}]",
                values,
                kinds[key],
                [count, len(_SEVERAL_COLUMNS[key])] if key in _SEVERAL_COLUMNS else [count],
                copy=False,  # `table` copies the rows that it takes.
            )
            for key, values in arrays.items()
        }
        self._side = side
        self._classes = None if classes is None else pl.Series(classes, dtype=pl.String)
        self.require_between("labels", 0, None if classes is None else len(classes) - 1)
        self._rows = np.argsort(self._arrays["sample"], kind="stable")
        self.samples: Indices = self._arrays["sample"][self._rows]

    def require_between(self, key: str, low: int, high: int | None) -> None:
        """Refuses a code that stands for nothing, if there is an array of this key."""
        codes = self._arrays.get(key, np.empty(0))
        if len(
            wrong := np.flatnonzero((codes < low) | (codes > (np.inf if high is None else high)))
        ):
            row = wrong[0]
            wanted = f"below {low}" if high is None else f"outside {low} to {high}"
            raise InputError(f"{self._side}[{key!r}] holds {codes[row]} in row {row}, {wanted}.")

    def table(self, samples: Indices) -> pl.DataFrame:
        """The boxes of some consecutive samples, which `sample_index` counts from 0.

        It has `class`, `row`, the box, any `score`, and a column for each optional key, which is
        null or false if left out. Velocities and rotations have columns only if they are given.
        """
        start = self.samples.searchsorted(samples[0])
        rows = self._rows[start : self.samples.searchsorted(samples[-1], "right")]
        given = {key: values.take(rows, axis=0) for key, values in self._arrays.items()}
        labels = pl.Series(given.pop("labels"))
        columns: dict[str, Any] = {
            "class": labels.cast(str) if self._classes is None else self._classes.gather(labels),
            "sample_index": samples.searchsorted(given.pop("sample")),
            "row": rows,
        }
        for key, kind in self._optional.items():
            if key not in given and key not in _SEVERAL_COLUMNS:
                unknown = pl.Series(np.empty(0, kind)).clear(len(rows))
                columns[key] = np.zeros(len(rows), bool) if kind is bool else unknown
        for key, values in given.items():
            if key in _SEVERAL_COLUMNS:
                columns |= zip(_SEVERAL_COLUMNS[key], values.T, strict=True)
            elif key != "scores":
                columns[key] = values
            elif self._side == "predictions":
                columns["score"] = values
        return pl.DataFrame(columns)


class PackedUpdate:
    """Both sides of one update. `samples` are the numbers of those that have a box, in order."""

    def __init__(self, predictions: PackedBoxes, truth: PackedBoxes) -> None:
        self.predictions, self.truth = predictions, truth
        self.samples = np.union1d(_distinct(predictions.samples), _distinct(truth.samples))

    def of_samples(self, name: str, values: ArrayLike, kind: type, *shape: int) -> NDArray[Any]:
        """The rows for `samples` of an array that is indexed by the samples' numbers."""
        array = as_array(name, values, kind, (None, *shape))
        if len(wrong := self.samples[(self.samples < 0) | (self.samples >= len(array))]):
            raise InputError(f"{name} has {len(array)} rows, and none for sample {wrong[0]}.")
        if not np.isfinite(array).all():
            raise InputError(f"{name} holds NaN or infinity.")
        return array.take(self.samples, axis=0)

    def batches(self, **columns: NDArray[Any]) -> Iterator[Batch]:
        """Batches whose samples have the `columns`, and a `position`, by default counted from 0.

        Those that the truth lists are `labelled`. Only they count in a figure per sample.
        """
        columns[LABELLED] = np.isin(self.samples, _distinct(self.truth.samples))
        cuts = self.samples.searchsorted(self.predictions.samples[BOXES_AT_ONCE::BOXES_AT_ONCE])
        for rows in filter(len, np.split(np.arange(len(self.samples)), cuts)):
            numbers = self.samples[rows]
            samples = {"sample": pl.Series(numbers).cast(str), "position": rows - rows[0]}
            samples |= {name: values[rows] for name, values in columns.items()}
            yield Batch(
                pl.DataFrame(samples), self.truth.table(numbers), self.predictions.table(numbers)
            )


def _distinct(ordered: Indices) -> Indices:
    return np.concatenate([ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]]])
