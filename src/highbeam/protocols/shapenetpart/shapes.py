"""One shape: the checks on its labels, its category, and the points of each of its parts."""

from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from highbeam.protocols.shapenetpart import checks
from highbeam.protocols.shapenetpart.settings import ShapeNetPartSettings
from highbeam.quality.inspection import Inspection


class Shape(NamedTuple):
    """True labels (N,), and predicted labels (N,), logits (N, parts) or None for no prediction.

    Labels may be floats. The two sources name the arrays in messages.
    """

    truth: NDArray[Any]
    prediction: NDArray[Any] | None
    truth_source: str
    prediction_source: str


class PartCounts(NamedTuple):
    """The points of each part of a shape's category: true, predicted, and both."""

    category: str
    parts: NDArray[np.int64]
    label_points: NDArray[np.int64]
    predicted_points: NDArray[np.int64]
    shared_points: NDArray[np.int64]


class PartCounter(Inspection):
    """Checks shapes and counts their parts."""

    def __init__(self, settings: ShapeNetPartSettings) -> None:
        super().__init__()
        self._restrict = settings.restrict_to_category
        self._parts = {name: np.sort(parts) for name, parts in settings.part_ids.items()}
        self._category = {part: name for name, parts in settings.part_ids.items() for part in parts}
        self._width = max(self._category) + 1

    def count(self, shape: Shape) -> PartCounts | None:
        """The counts of the shape's parts, or None if it fails a check."""
        if (category := self._true_category(shape)) is None:
            return None
        truth, parts = shape.truth.astype(np.int64), self._parts[category]
        predicted = shared = truth[:0]
        if shape.prediction is not None:
            if not self._is_sound(shape.prediction, shape):
                return None
            predicted = self._choose(shape.prediction, parts, shape.prediction_source)
            shared = truth[truth == predicted]
        true, chosen, both = (
            np.bincount(each, minlength=self._width) for each in (truth, predicted, shared)
        )
        self.passes(
            checks.FOREIGN_PARTS,
            2 * int(chosen[parts].sum()) < len(predicted)
            and f"{shape.prediction_source}: mostly part {chosen.argmax()}, where {category} has "
            f"the parts {parts.tolist()}",
        )
        return PartCounts(category, parts, true[parts], chosen[parts], both[parts])

    def _true_category(self, shape: Shape) -> str | None:
        source = shape.truth_source
        if not self.passes(checks.UNKNOWN_TRUE_PART, _stray(shape.truth, self._category, source)):
            return None
        names = sorted({self._category[part] for part in np.unique(shape.truth).tolist()})
        offence = len(names) != 1 and f"{source}: {' and '.join(names) or 'no points'}"
        return names[0] if self.passes(checks.NO_SINGLE_CATEGORY, offence) else None

    def _is_sound(self, prediction: NDArray[Any], shape: Shape) -> bool:
        source, points = shape.prediction_source, len(shape.truth)
        if not self.passes(
            checks.WRONG_SIZE,
            prediction.shape not in ((points,), (points, self._width))
            and f"{source}: size {prediction.shape}, where {shape.truth_source} needs {points} "
            f"labels, or logits of size {(points, self._width)}",
        ):
            return False
        offence = None
        if prediction.ndim == 1:
            offence = _stray(prediction, range(self._width), source)
        elif (undefined := np.isnan(prediction)).any():
            offence = f"{source}: point {undefined.any(axis=1).argmax() + 1} has a NaN logit"
        return self.passes(checks.UNKNOWN_PREDICTED_PART, offence)

    def _choose(
        self, prediction: NDArray[Any], own: NDArray[np.int64], source: str
    ) -> NDArray[Any]:
        """The part predicted for each point. Among equal logits, the lowest part wins."""
        if self._restrict:
            self.passes(checks.NOTHING_TO_RESTRICT, prediction.ndim == 1 and source)
        if prediction.ndim == 1:
            return prediction.astype(np.int64)
        best: NDArray[np.int64] = (
            own[prediction[:, own].argmax(axis=1)] if self._restrict else prediction.argmax(axis=1)
        )
        return best


def _stray(labels: NDArray[Any], valid: Collection[int], source: str) -> str | None:
    """Describes the first label that is not `valid`, if there is one."""
    if all(label in valid for label in np.unique(labels).tolist()):
        return None
    point = np.isin(labels, list(valid)).argmin()
    return f"{source}: point {point + 1} has the label {labels[point]:g}"
