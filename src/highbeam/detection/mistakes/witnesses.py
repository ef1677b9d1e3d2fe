"""The boxes that are examined. Each sample gives its own, so the shards do not matter."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.headings import ROTATION
from highbeam.detection.pairs import Bounds, Floats, Indices, Mask, touching_pairs
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import EXAMPLES, Check, Finding

BOX = ("x", "y", "z", "dx", "dy", "dz", "yaw")
POSE = ("ego_x", "ego_y", "ego_yaw")
PLACE = pl.format("sample {}, {}", "name", "class")

_WITNESSES_A_CLASS = 16
_PAIRS_AT_ONCE = 1 << 18
_LARGEST = 1e12


class Evidence(NamedTuple):
    """In the tables, `sample` is a row of the batch's samples, and `name` is its name."""

    labels: pl.DataFrame
    witnesses: pl.DataFrame
    """The confident predictions, by sample and best first, each with its sample's `POSE` and the
    label that it lies on, if any, as `true_class`, `true_x` and so on."""
    predictions: pl.DataFrame
    """The `class` and `score` of all of them."""


def gather(
    batch: Batch,
    columns: Mapping[str, pl.Expr],
    label_columns: Mapping[str, pl.Expr],
    classes: Collection[str] | None,
) -> Evidence:
    """The arguments are as in `Recogniser`."""
    names = batch.samples["sample"]
    given = {name: columns.get(name, pl.col(name)) for name in ("sample", "class", "score", *BOX)}
    score = given.pop("score").cast(pl.Float64)

    def plain(rows: pl.DataFrame, columns: Mapping[str, pl.Expr]) -> pl.DataFrame:
        boxes = rows.select(**columns).cast({"class": pl.String} | dict.fromkeys(BOX, pl.Float64))
        scored = pl.col("class").is_not_null() if classes is None else _is_of(classes)
        boxes = boxes.filter(scored, pl.all_horizontal(pl.col(BOX).abs() < _LARGEST))
        sample = _rows_of(boxes["sample"], names)
        return boxes.with_columns(sample=sample, name=names.gather(sample))

    labels = plain(batch.labels, given | dict(label_columns))
    predictions = batch.predictions.select(
        score=score, **{n: given[n] for n in ("sample", "class")}
    )
    rotation = {name: pl.col(name) for name in ROTATION if name in batch.predictions}
    confident = batch.predictions[_confident(predictions, names)]
    witnesses = plain(confident, given | rotation | {"score": score})
    true = labels.select(pl.col("class", *BOX).name.prefix("true_"))
    under = pl.Series(_labels_under(witnesses, labels)).replace(-1, None)
    witnesses = witnesses.with_columns(
        *true.select(pl.all().gather(under)), *_poses(batch.samples)[witnesses["sample"]]
    )
    return Evidence(labels, witnesses, predictions)


def radius(boxes: pl.DataFrame) -> Floats:
    """A point this near its centre lies on a box: 1.5 m for a car, and 0.35 m for a person."""
    return np.asarray(np.sqrt(np.abs(boxes["dx"].to_numpy() * boxes["dy"].to_numpy())) / 2)


def finding(
    check: Check, rows: pl.DataFrame, offends: Mask, sound: Mask, shown: pl.Expr
) -> Finding:
    """Of the rows that are known to offend or to be sound. The others cannot tell."""
    offenders = np.flatnonzero(offends & ~sound)
    examined = len(offenders) + int((sound & ~offends).sum())
    if not len(offenders):
        return Finding(check, examined, 0)
    lines = rows[offenders[:EXAMPLES]].select(PLACE + ": " + shown).to_series()
    return Finding(check, examined, len(offenders), tuple(map(str, lines)))


def listed(*columns: str) -> pl.Expr:
    return pl.concat_str(pl.col(columns).round(2), separator=", ")


def _is_of(classes: Collection[str]) -> pl.Expr:
    return pl.col("class").is_in(list(classes))


def _rows_of(sample: pl.Series, names: pl.Series) -> pl.Series:
    if not sample.dtype.is_integer():
        sample = sample.cast(pl.Enum(names.unique(maintain_order=True))).to_physical()
    return sample.cast(pl.Int64)


def _confident(predictions: pl.DataFrame, names: pl.Series) -> Indices:
    """The best few of each class, among those with at least half of their sample's best score."""
    sample = _rows_of(predictions["sample"], names).to_numpy()
    score, best = predictions["score"].to_numpy(), np.full(len(names), -np.inf)
    np.fmax.at(best, sample, score)
    rows = np.flatnonzero(score >= np.minimum(best / 2, best * 1.5)[sample])
    rows = rows[np.lexsort((-score[rows], sample[rows]))]
    groups = pl.DataFrame({"sample": sample[rows], "class": predictions["class"].gather(rows)})
    rank = groups.select(pl.int_range(pl.len()).over("sample", "class")).to_series()
    return rows[rank.to_numpy() < _WITNESSES_A_CLASS]


def _labels_under(witnesses: pl.DataFrame, labels: pl.DataFrame) -> Indices:
    """The nearest label that each lies on, with those of its own class first. None is -1."""
    under = np.full(witnesses.height, -1)
    if witnesses.is_empty() or labels.is_empty():
        return under
    (sample, x, y), (true_sample, true_x, true_y) = (
        [boxes[name].to_numpy() for name in ("sample", "x", "y")] for boxes in (witnesses, labels)
    )
    reach, found = radius(labels), []
    strips = Bounds(true_sample, (true_x - reach)[None], (true_x + reach)[None])
    for one, label in touching_pairs(Bounds(sample, x[None], x[None]), strips, _PAIRS_AT_ONCE):
        apart = (x[one] - true_x[label]) ** 2 + (y[one] - true_y[label]) ** 2
        on = apart < reach[label] ** 2
        found.append((one[on], label[on], apart[on]))
    one, label, apart = map(np.concatenate, zip(*found, strict=True))
    alone = np.bincount(one, minlength=len(under))[one] == 1
    under[one[alone]] = label[alone]
    one, label, apart = one[~alone], label[~alone], apart[~alone]
    other_class = (witnesses["class"].gather(one) != labels["class"].gather(label)).to_numpy()
    order = np.lexsort((label, apart, other_class, one))
    first = order[np.unique(one[order], return_index=True)[1]]
    under[one[first]] = label[first]
    return under


def _poses(samples: pl.DataFrame) -> pl.DataFrame:
    """Without poses the vehicle is at the origin, facing +x. Otherwise an unknown value is NaN."""
    pose = {
        name: samples[name].cast(pl.Float64).to_numpy()
        if name in samples
        else np.full(samples.height, np.nan if "ego_x" in samples else 0.0)
        for name in POSE
    }
    at_origin = (pose["ego_x"] == 0) & (pose["ego_y"] == 0) & np.isnan(pose["ego_yaw"])
    return pl.DataFrame(pose | {"ego_yaw": np.where(at_origin, 0.0, pose["ego_yaw"])})
