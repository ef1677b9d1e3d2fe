"""From a class's records to its 41-slot curves, and from those to the benchmark's figures."""

from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.overlap.rotated import Floats
from highbeam.detection.recall_slots import cutoff_ranks, fill_slots, r11, r40
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.roles import WITHOUT_ALPHA, detections_tally

_DELTAS = ("delta_tp", "delta_fp", "delta_similarity")


class Curve(NamedTuple):
    """The score at each cut-off, and the (41,) slots of precision or orientation similarity."""

    cutoffs: Floats
    slots: Floats


ClassCurves = Mapping[tuple[str, str], Curve]
"""By metric and difficulty."""
Curves = Mapping[tuple[str, str, str], Curve]
"""By class, metric and difficulty."""


def class_curves(records: pl.LazyFrame) -> ClassCurves:
    columns = ("space", "difficulty", "kind", "outcome", "score", "sets_cutoff", *_DELTAS)
    rows = records.select(columns).collect()
    curves = {}
    for space, difficulty in kitti.MATCHINGS:
        matching = rows.filter(space=space, difficulty=difficulty)
        labels = matching.filter(pl.col("outcome") != "ignored", kind="label").height
        # Sorting by similarity too makes its rounding independent of the order of the frames.
        ranked = matching.filter(kind="prediction").sort("score", _DELTAS[2], descending=True)
        scores = ranked["score"].to_numpy()
        candidates = scores[ranked["sets_cutoff"].to_numpy()]
        cutoffs = candidates[cutoff_ranks(len(candidates), labels)]

        last = np.searchsorted(-scores, -cutoffs, side="right") - 1
        tp, fp, similarity = (ranked[name].to_numpy().cumsum()[last] for name in _DELTAS)
        # Where neutral labels took every detection, the devkit divides 0 by 0. Here that is 0.
        detected = np.maximum(tp + fp, 1)
        curves[space, difficulty] = Curve(cutoffs, fill_slots(tp / detected))
        if space == "image":
            curves["aos", difficulty] = Curve(cutoffs, fill_slots(similarity / detected))
    return curves


def supported_curves(by_class: Mapping[str, ClassCurves], tallies: Mapping[str, int]) -> Curves:
    """The curves that the devkit reports: it omits those for which no detection has a box."""
    return {
        (name, metric, difficulty): by_class[name][metric, difficulty]
        for name, (metric, space) in product(kitti.CLASSES, kitti.MATCHED_BY.items())
        if tallies[detections_tally(name, space)]
        if not (metric == "aos" and tallies[WITHOUT_ALPHA])
        for difficulty in kitti.DIFFICULTIES
    }


def average_precisions(curves: Curves) -> dict[str, float | None]:
    """Every metric, in percent, and None where there is no curve."""
    metrics: dict[str, float | None] = dict.fromkeys(kitti.METRIC_NAMES)
    for key, curve in curves.items():
        metrics[kitti.metric_name(*key, "R40")] = 100 * r40(curve.slots)
        metrics[kitti.metric_name(*key, "R11")] = 100 * r11(curve.slots)
    return metrics
