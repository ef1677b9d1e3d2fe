"""ScanNet's instance AP, on arrays in this process."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from highbeam.driver.arrays import Arrays, as_array, class_names, require_keys
from highbeam.driver.evaluator import Evaluator
from highbeam.driver.in_memory import score_batch
from highbeam.protocols.scannet import ScanNet
from highbeam.protocols.scannet.overlaps import Overlaps, count_overlaps, segment, tabulate
from highbeam.protocols.scannet.settings import ScanNetSettings
from highbeam.schemas.errors import InputError


class InstanceEvaluator(Evaluator[ScanNetSettings, Overlaps]):
    """The average precision of point masks, with the settings and metrics of `scannet`.

    A label is an index into `classes`, by default ScanNet's 18 classes. Only point counts are
    kept, so the state does not grow with the size of the scenes.
    """

    __module__ = "highbeam"
    benchmark = ScanNet
    classes: tuple[str, ...]

    def __init__(self, classes: Sequence[str] | None = None, **settings: Any) -> None:
        if classes is not None:
            settings["classes"] = {
                name: index + 1 for index, name in enumerate(class_names(classes))
            }
        super().__init__(**settings)
        self.classes = tuple(self.settings.classes)

    def update(self, predictions: Arrays, truth: Arrays) -> None:
        """Adds one scene of N points.

        `predictions` has `masks` (K, N), `labels` (K,) and `scores` (K,). `truth` has each point's
        `instances` (N,) and `labels` (N,). A negative label makes a point void and leaves a
        prediction out. A point with a label and a negative instance belongs to no instance.
        With `class_agnostic`, the predictions' `labels` are not read, and may be left out.
        """
        agnostic, classes = self.settings.class_agnostic, len(self.classes)
        scene = measure_scene(predictions, truth, class_agnostic=agnostic)
        labelled = {"truth": truth} if agnostic else {"predictions": predictions, "truth": truth}
        for side, arrays in labelled.items():
            if (highest := np.asarray(arrays["labels"]).max(initial=0)) >= classes:
                raise InputError(
                    f"{side}['labels'] holds {highest}, and there are {classes} classes. Give "
                    "indices into `classes`, not label ids, and -1 for anything else."
                )
        self._add_overlaps(scene)

    def _add_overlaps(self, scene: Overlaps) -> None:
        """Adds a scene that is already reduced. Whatever has no known class is left out."""
        for row in np.flatnonzero(~np.isfinite(scene.mask_scores))[:1]:
            raise InputError(
                f"The score of mask {row} is {scene.mask_scores[row]}, and must be finite."
            )
        self._parts.append(scene)

    def compute(self) -> dict[str, float | None]:
        """The metrics of every scene so far. Those of a class without instances are None."""
        scenes = {str(number): scene for number, scene in enumerate(self._parts)}
        batch = tabulate(scenes, list(self.settings.scored_classes))
        return score_batch(ScanNet(self.settings), batch)

    def _to_plain(self, part: Overlaps) -> Any:
        return {name: values.tolist() for name, values in part._asdict().items()}

    def _from_plain(self, plain: Any) -> Overlaps:
        return Overlaps._make(
            np.array(plain[name], float if name == "mask_scores" else int)
            for name in Overlaps._fields
        )


def measure_scene(predictions: Arrays, truth: Arrays, *, class_agnostic: bool = False) -> Overlaps:
    """Checks the arrays of `InstanceEvaluator.update`, and reduces them to point counts."""
    needed = ("masks", "scores") if class_agnostic else ("masks", "labels", "scores")
    require_keys("predictions", predictions, needed, optional=["labels"])
    require_keys("truth", truth, ("instances", "labels"))
    instances = as_array("truth['instances']", truth["instances"], int, (None,))
    true_labels = as_array("truth['labels']", truth["labels"], int, instances.shape)
    scores = as_array("predictions['scores']", predictions["scores"], float, (None,))
    segments = segment(instances, true_labels)
    if class_agnostic:
        labels = np.zeros(len(scores), np.int64)
        segments = segments._replace(classes=np.minimum(segments.classes, 0))
    else:
        labels = as_array("predictions['labels']", predictions["labels"], int, scores.shape)
    masks = _as_masks(predictions["masks"], (len(labels), len(instances)))
    return count_overlaps(segments, map(np.flatnonzero, masks), labels, scores)


def _as_masks(values: ArrayLike, shape: tuple[int, int]) -> NDArray[np.bool_]:
    name = "predictions['masks']"
    try:
        given = np.asarray(values)
        soft = given.dtype.kind == "f" and (given != np.floor(given)).any()
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"{name} is not an array: {error}") from None
    if soft:
        raise InputError(f"{name} holds fractions or NaN. Threshold soft masks to booleans.")
    return as_array(name, given != 0 if given.dtype.kind in "fiu" else given, bool, shape)
