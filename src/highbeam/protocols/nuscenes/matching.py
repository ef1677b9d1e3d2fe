"""Greedy matching by centre distance, and the errors of a match."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION, angle_between, yaw
from highbeam.detection.pairs import Floats, Indices
from highbeam.protocols.nuscenes.columns import SIZE, VELOCITY
from highbeam.protocols.nuscenes.geometry import NearPairs, within
from highbeam.protocols.nuscenes.settings import ErrorName, NuScenesSettings

COMPARED = ("class", "x", "y", *SIZE, "yaw", *VELOCITY, "attribute")


class Matches(NamedTuple):
    """The matched pairs at each threshold. `hits` are those at `dist_th_tp`, which have errors."""

    pairs: Mapping[float, NearPairs]
    hits: NearPairs
    errors: Mapping[ErrorName, Floats]


def match_by_center_distance(
    predictions: pl.DataFrame, labels: pl.DataFrame, near: NearPairs, settings: NuScenesSettings
) -> Matches:
    """By descending score, each prediction takes the nearest free label of its class and sample.

    On equal scores the later prediction goes first, and on equal distances the earlier label is
    taken, both as in the devkit. Boxes must be in their sample's order.
    """
    classes, label_classes = (
        each["class"].to_physical().to_numpy() for each in (predictions, labels)
    )
    edges = near.where(classes[near.prediction] == label_classes[near.label])
    scores = predictions["score"].to_numpy()[edges.prediction]
    edges = edges.where(np.lexsort((edges.label, edges.distance_m, -edges.prediction, -scores)))
    pairs = {
        threshold: _assign(edges.where(within(edges.distance_m, threshold, settings)))
        for threshold in settings.dist_ths
    }
    hits = pairs[settings.dist_th_tp]
    found, true = _compared(predictions, hits.prediction), _compared(labels, hits.label)
    return Matches(pairs, hits, match_errors(found, true, settings))


def _assign(edges: NearPairs) -> NearPairs:
    """The greedy assignment, for edges in order of the prediction's turn and then its preference.

    It runs in rounds over all samples at once. A prediction gets its first choice as soon as no
    prediction ahead of it still has an edge to that label, since nothing can then take it away.
    """
    served = np.zeros(edges.prediction.max(initial=-1) + 1, bool)
    taken = np.zeros(edges.label.max(initial=-1) + 1, bool)
    matched, live = np.zeros(len(edges.label), bool), np.arange(len(edges.label))
    while len(live):
        prediction, label = edges.prediction[live], edges.label[live]
        first_claim = np.full(len(taken), len(matched))
        np.minimum.at(first_claim, label, live)
        wins = (first_claim[label] == live) & (np.diff(prediction, prepend=-1) != 0)
        matched[live[wins]] = served[prediction[wins]] = taken[label[wins]] = True
        live = live[~(served[prediction] | taken[label])]
    return edges.where(matched)


def match_errors(
    found: pl.DataFrame, true: pl.DataFrame, settings: NuScenesSettings
) -> dict[ErrorName, Floats]:
    """The five errors of each prediction against the label in the same row.

    Both have the `COMPARED` columns. NaN is an error that the means skip. What a model does not
    predict at all costs 1.
    """

    def distance(*names: str) -> Floats:
        dx, dy = (found[name].to_numpy() - true[name].to_numpy() for name in names)
        return np.asarray(np.sqrt(dx * dx + dy * dy))

    size, true_size = (each.select(SIZE).to_numpy() for each in (found, true))
    overlap = np.minimum(size, true_size).prod(axis=1)
    symmetric = true["class"].cast(pl.String).is_in(settings.symmetric_classes).to_numpy()
    period = np.where(symmetric, np.pi, 2 * np.pi)
    wrong = (found["attribute"] != true["attribute"]).cast(pl.Float64).to_numpy()
    return {
        "ate": distance("x", "y"),
        "ase": 1 - overlap / (true_size.prod(axis=1) + size.prod(axis=1) - overlap),
        "aoe": angle_between(true["yaw"].to_numpy(), found["yaw"].to_numpy(), period),
        "ave": np.where(found["vx"].is_null(), 1.0, distance(*VELOCITY)),
        "aae": np.where(
            found["attribute"].is_null(), 1.0, np.where(true["attribute"] == "", np.nan, wrong)
        ),
    }


def _compared(boxes: pl.DataFrame, rows: Indices) -> pl.DataFrame:
    stored = [name for name in COMPARED if name != "yaw"]
    return boxes.select(*stored, *ROTATION)[rows].with_columns(yaw=yaw())
