"""Matching by the distance between centres, within each sweep and class."""

from math import pi

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.plugin import BOX, Batch
from highbeam.protocols.av2.rotations import Floats
from highbeam.protocols.av2.settings import CLASSES, ERRORS_WITHIN_M

Indices = NDArray[np.int64]


def match_by_center_distance(batch: Batch) -> pl.DataFrame:
    """A record for each box, with the `row` of its `partner` and how far they are `apart_m`.

    Each prediction picks its nearest label, however far. A label goes to the highest score that
    picked it, and then to the first row. As in av2 there is no second choice, so a distant
    prediction can block a close one.
    """
    labels, predictions = batch.labels, batch.predictions
    nearest, distance = _nearest_labels(batch)
    claims = np.flatnonzero(nearest >= 0)
    scores, picked = predictions["score"].to_numpy()[claims], nearest[claims]
    best, first = np.full(labels.height, -np.inf), np.full(labels.height, predictions.height)
    np.maximum.at(best, picked, scores)
    np.minimum.at(first, picked[scores == best[picked]], claims[scores == best[picked]])
    taken = np.flatnonzero(first < predictions.height)
    winners = first[taken]

    true, found, apart_m = labels[taken], predictions[winners], pl.Series(distance[winners])
    of_labels = pl.DataFrame({"partner": found["row"], "apart_m": apart_m})
    of_predictions = pl.DataFrame({"partner": true["row"], "apart_m": apart_m}).with_columns(
        pl.when(pl.col("apart_m") < ERRORS_WITHIN_M).then(pl.Series(values)).alias(name)
        for name, values in {"ate": distance[winners], **_errors(found, true)}.items()
    )

    def records(
        kind: str, boxes: pl.DataFrame, paired: Indices, pairs: pl.DataFrame
    ) -> pl.DataFrame:
        pair = pl.Series(dtype=pl.Int64).clear(boxes.height).scatter(paired, np.arange(len(paired)))
        own = "points" if kind == "label" else "score"
        described = boxes.select("class", "sample", pl.lit(kind).alias("kind"), "row", own, *BOX)
        return described.hstack(pairs.select(pl.all().gather(pair)))

    both = (
        records("prediction", predictions, winners, of_predictions),
        records("label", labels, taken, of_labels),
    )
    return pl.concat(both, how="diagonal")


def groups_of(boxes: pl.DataFrame, samples: pl.DataFrame) -> Indices:
    """A number for each box's sweep and class. The sweep is its row of `samples`."""
    sweep, name = (
        boxes[column].cast(pl.Enum(names)).to_physical().to_numpy().astype(np.int64)
        for column, names in (("sample", samples["sample"]), ("class", CLASSES))
    )
    return np.asarray(sweep * len(CLASSES) + name)


def _nearest_labels(batch: Batch) -> tuple[Indices, Floats]:
    """For each prediction the first of its nearest labels, or -1, and the distance in 3D."""
    of_labels, own = (groups_of(each, batch.samples) for each in (batch.labels, batch.predictions))
    by_group = np.argsort(of_labels, kind="stable")
    sizes = np.bincount(of_labels, minlength=batch.samples.height * len(CLASSES))
    # Round k compares each prediction with the k-th label of its group. The predictions with the
    # most labels come first, so those that take part in a round are the start of the arrays.
    order = np.argsort(-sizes[own], kind="stable")
    counts, starts = sizes[own[order]], (sizes.cumsum() - sizes)[own[order]]
    true = [batch.labels[name].to_numpy()[by_group] for name in "xyz"]
    found = [batch.predictions[name].to_numpy()[order] for name in "xyz"]
    nearest, least = np.full(len(own), -1), np.full(len(own), np.inf)
    for k, stop in enumerate(np.searchsorted(-counts, -np.arange(counts.max(initial=0)))):
        label = starts[:stop] + k
        x, y, z = (ours[:stop] - theirs[label] for ours, theirs in zip(found, true, strict=True))
        distance = np.sqrt(x * x + y * y + z * z)
        nearer = np.flatnonzero(distance < least[:stop])
        nearest[nearer], least[nearer] = by_group[label[nearer]], distance[nearer]
    nearest[order], least[order] = nearest.copy(), least.copy()
    return nearest, least


def _errors(found: pl.DataFrame, true: pl.DataFrame) -> dict[str, Floats]:
    """As in av2, the scale error divides by the box around both, and not by their union."""
    sizes = np.array([boxes.select("dx", "dy", "dz").to_numpy() for boxes in (found, true)])
    turn = np.abs(found["yaw"].to_numpy() - true["yaw"].to_numpy())
    return {
        "ase": 1 - sizes.min(axis=0).prod(axis=1) / sizes.max(axis=0).prod(axis=1),
        "aoe": np.minimum(turn, 2 * pi - turn),
    }
