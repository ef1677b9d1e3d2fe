"""The devkit's `EvalBoxes` as flat tables, which highbeam scores as the devkit's `evaluate` would.

The boxes have been filtered already, perhaps by a fork's own rules, so none may be filtered again.
"""

from __future__ import annotations

import math
import os
from collections.abc import Mapping
from typing import Any

from .lidar_boxes import write_table

_COLUMNS = (
    *("sample", "class", "x", "y", "z", "width", "length", "height"),
    *("qw", "qx", "qy", "qz", "vx", "vy", "attribute"),
)
_OFFICIAL_ATTRIBUTES = {
    *("pedestrian.moving", "pedestrian.sitting_lying_down", "pedestrian.standing"),
    *("cycle.with_rider", "cycle.without_rider"),
    *("vehicle.moving", "vehicle.parked", "vehicle.stopped"),
}


def as_inputs(
    labels: Any, predictions: Any, settings: Mapping[str, Any], folder: str
) -> dict[str, Any]:
    """Writes both tables to `folder`. Gives the `truth`, `predictions` and `settings` to score."""
    ranges = dict(settings["class_range"])
    # The devkit ranks equal scores by the order of the predictions' samples.
    tokens = dict.fromkeys([*predictions.sample_tokens, *labels.sample_tokens])
    true, found = (
        {
            token: [box for box in side.boxes.get(token, ()) if box.detection_name in ranges]
            for token in tokens
        }
        for side in (labels, predictions)
    )
    egos = {token: _ego([*true[token], *found[token]]) for token in tokens}
    for token, ego in egos.items():
        for box in (*true[token], *found[token]):
            range_m = math.dist(box.translation[:2], ego)
            if range_m > ranges[box.detection_name] - 1e-9:
                ranges[box.detection_name] = range_m + 1

    # Where no label has a value, the devkit's error is 1. highbeam would call it unknown, unless
    # the predictions have no such value either.
    labelled = [box for own in true.values() for box in own]
    velocities = any(not math.isnan(box.velocity[0]) for box in labelled)
    named = any(box.attribute_name for box in labelled)

    def cells(box: Any) -> list[Any]:
        """A row without a box only declares its sample."""
        if box is None:
            return [None] * (len(_COLUMNS) - 1)
        velocity = box.velocity if velocities else (math.nan, math.nan)
        numbers = map(float, (*box.translation, *box.size, *box.rotation, *velocity))
        return [box.detection_name, *numbers, box.attribute_name if named else ""]

    def write(name: str, boxes: Mapping[str, Any], columns: tuple[str, ...], rest: Any) -> str:
        rows = (
            [token, *cells(box), *rest(token, box)]
            for token, own in boxes.items()
            for box in own or [None]
        )
        return write_table(os.path.join(folder, name), (*_COLUMNS, *columns), rows)

    attributes = {box.attribute_name for own in found.values() for box in own} - {""}
    most = max([settings["max_boxes_per_sample"], *map(len, found.values())])
    return {
        "truth": write("gt_boxes.csv", true, ("ego_x", "ego_y"), lambda token, _: egos[token]),
        "predictions": write(
            "pred_boxes.csv", found, ("score",), lambda _, box: [box and box.detection_score]
        ),
        "settings": {
            **settings,
            "class_range": ranges,
            "max_boxes_per_sample": most,
            **(
                {}
                if attributes <= _OFFICIAL_ATTRIBUTES
                else {"attribute_names": sorted(attributes)}
            ),
        },
    }


def _ego(boxes: list[Any]) -> tuple[float, float]:
    """Despite its name, a box's `ego_translation` is its offset from the vehicle."""
    if not boxes:
        return 0.0, 0.0
    (x, y, _), (east, north, _) = boxes[0].translation, boxes[0].ego_translation
    return float(x - east), float(y - north)
