"""The boxes that are examined. Each sample gives its own, so the shards do not matter."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.box_tables.columns import BOX
from highbeam.detection.headings import ROTATION
from highbeam.detection.pairs import Floats, Indices, Mask, pairs_along_x
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import EXAMPLES, Check, Finding

POSE = ("ego_x", "ego_y", "ego_yaw")
PLACE = pl.format("sample {}, {}", "name", "class")

_CROWDED, _FEW_A_CLASS, _MOST_A_CLASS = 100, 3, 16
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
    """Picks a batch's evidence. The other arguments are fields of the `Recogniser`."""
    names = batch.samples["sample"].cast(pl.Enum(batch.samples["sample"].unique()))
    given = {name: columns.get(name, pl.col(name)) for name in ("sample", "class", "score", *BOX)}
    predictions = batch.predictions.select(**{n: given[n] for n in ("sample", "class", "score")})
    del given["score"]

    def plain(rows: pl.DataFrame, columns: Mapping[str, pl.Expr]) -> pl.DataFrame:
        boxes = rows.select(**columns).cast({"class": pl.String, **dict.fromkeys(BOX, pl.Float64)})
        sample = _rows_of(boxes["sample"], names)
        name = pl.col("class")
        scored = name.is_not_null() if classes is None else name.is_in(list(classes))
        boxes = boxes.with_columns(sample=pl.Series(sample), name=names.gather(sample))
        usable = pl.sum_horizontal(pl.col(BOX).abs(), ignore_nulls=False) < _LARGEST
        kept = boxes.select((scored & usable).fill_null(False)).to_series()
        return boxes if kept.all() else boxes.filter(kept)

    labels = plain(batch.labels, given | dict(label_columns))
    chosen = _confident(predictions, _rows_of(predictions["sample"], names))
    rotation = {name: pl.col(name) for name in ROTATION if name in batch.predictions}
    score = pl.lit(predictions["score"].gather(chosen))
    witnesses = plain(batch.predictions[chosen], given | rotation | {"score": score})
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
    """Examines only the rows that either offend or are sound. `shown` describes an offender."""
    offenders = np.flatnonzero(offends & ~sound)
    examined = len(offenders) + int((sound & ~offends).sum())
    if not len(offenders):
        return Finding(check, examined, 0)
    lines = rows[offenders[:EXAMPLES]].select(PLACE + ": " + shown).to_series()
    return Finding(check, examined, len(offenders), tuple(map(str, lines)))


def listed(*columns: str) -> pl.Expr:
    return pl.concat_str(pl.col(columns).round(2), separator=", ")


def _rows_of(sample: pl.Series, names: pl.Series) -> Indices:
    if sample.dtype.is_integer():
        return sample.cast(pl.Int64).to_numpy()
    runs = sample.rle().struct.unnest()
    row_of = {name: row for row, name in enumerate(names.to_list())}
    rows = np.array([row_of[name] for name in runs["value"].to_list()], np.int64)
    return np.repeat(rows, runs["len"].to_numpy())


def _confident(predictions: pl.DataFrame, sample: Indices) -> Indices:
    """The best of each class, among those with at least half of their sample's best score.

    Crowded samples give fewer, since they come by the thousand and a few of them are enough.
    """
    score, sizes = predictions["score"].cast(pl.Float64).to_numpy(), np.bincount(sample)
    best = np.full(len(sizes), -np.inf)
    np.fmax.at(best, sample, score)
    rows = np.flatnonzero(score >= np.minimum(best / 2, best * 1.5)[sample])
    # Complex numbers sort by their real part first, which is quicker than a sort by two keys.
    rows = rows[np.argsort(sample[rows] - 1j * score[rows], kind="stable")]
    groups = pl.DataFrame({"sample": sample[rows], "class": predictions["class"].gather(rows)})
    rank = groups.select(pl.int_range(pl.len()).over("sample", "class")).to_series().to_numpy()
    return rows[rank < np.where(sizes > _CROWDED, _FEW_A_CLASS, _MOST_A_CLASS)[sample[rows]]]


def _labels_under(witnesses: pl.DataFrame, labels: pl.DataFrame) -> Indices:
    """For each witness, the nearest label that it lies on, or -1. Its own class comes first."""
    (sample, x, y), (true_sample, true_x, true_y) = (
        [boxes[name].to_numpy() for name in ("sample", "x", "y")] for boxes in (witnesses, labels)
    )
    reach = radius(labels)
    label, one = pairs_along_x((true_sample, true_x), (sample, x), reach)
    apart = (x[one] - true_x[label]) ** 2 + (y[one] - true_y[label]) ** 2
    on = np.flatnonzero(apart < reach[label] ** 2)
    one, label, apart = one[on], label[on], apart[on]
    under = np.full(witnesses.height, -1)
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
