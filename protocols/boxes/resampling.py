"""AP and mAP when each scene counts as often as its weight says, and the labels that are found."""

from collections.abc import Mapping
from functools import lru_cache, partial

import numpy as np
import polars as pl
import scipy  # Loads scipy.sparse on first use, which an evaluation never comes to.
from numpy.typing import NDArray

from highbeam.comparison.bootstrap import mean_over_classes
from highbeam.comparison.units import number_units, units_of
from highbeam.detection.pairs import Indices
from highbeam.detection.recall_slots import SLOTS, cutoff_ranks, fill_slots, r11, r40
from highbeam.detection.repeated import count_copies
from highbeam.protocols.boxes.scores import counted_labels, rank_predictions
from highbeam.protocols.boxes.settings import BOX, BoxSettings, Interpolation
from highbeam.schemas.benchmark import Bootstrap, Totals
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights

Floats = NDArray[np.float64]

_CELLS_AT_ONCE = 1 << 18


def statistics(records: pl.LazyFrame, totals: Totals, settings: BoxSettings) -> Statistics:
    """From the records of one class."""
    names, scenes = number_units(units_of(totals.samples, "scene"))
    columns = [f"outcome{suffix}" for suffix in settings.suffixes]
    outcomes = [pl.when(pl.col(name) != "ignored").then(pl.col(name) == "tp") for name in columns]
    hits = records.select("kind", "sample", "row", "score", *outcomes)
    scene = pl.lit(scenes).gather("sample_index").alias("scene")
    ranked = rank_predictions(hits, totals.samples).select(scene, *columns).collect()
    samples = totals.samples.select("sample", scene=scenes).lazy()
    labels = counted_labels(records, settings).join(samples, "sample").select("scene").collect()
    under = partial(_class_aps, labels["scene"].to_numpy(), ranked, settings)
    return {None: Statistic(names, under, partial(_metrics, settings))}


def outcomes(records: pl.LazyFrame, settings: BoxSettings) -> pl.LazyFrame:
    found = pl.col(f"outcome{settings.suffixes[0]}") == "tp"
    return counted_labels(records, settings).select("class", "sample", "row", *BOX, found=found)


BOOTSTRAP: Bootstrap[BoxSettings] = Bootstrap(
    unit="scene",
    statistics=statistics,
    by_class=True,
    outcomes=outcomes,
    found="matched at the first IoU threshold",
    if_unnamed="Each sample without a scene counts as a scene of its own. If the samples are "
    "frames of drives, the intervals are too narrow: give the truth a column `scene`.",
    class_metric=lambda settings: f"AP/{{}}{settings.suffixes[0]}",
)


def _class_aps(
    label_scenes: Indices, ranked: pl.DataFrame, settings: BoxSettings, weights: Weights
) -> Replicates:
    """By suffix. As in `box_metrics`, a class without labels in a replicate has no AP there."""
    aps, labels = {}, count_copies(label_scenes, weights)
    for suffix in settings.suffixes:
        counted = ranked.select("scene", hit=f"outcome{suffix}").drop_nulls()
        scenes, hits = (column.to_numpy() for column in counted)
        ap = _average_precision(scenes, hits, labels, weights, settings.interpolation)
        aps[suffix] = ap if settings.iou_per_class else np.where(labels > 0, ap, np.nan)
    return aps


def _metrics(settings: BoxSettings, by_class: Mapping[str, Replicates]) -> Replicates:
    zeros = {suffix: np.zeros_like(ap) for suffix, ap in next(iter(by_class.values())).items()}
    return mean_over_classes({**dict.fromkeys(settings.iou_per_class or (), zeros), **by_class})


def _average_precision(
    scenes: Indices,
    hits: NDArray[np.bool_],
    labels: Floats,
    weights: Weights,
    interpolation: Interpolation,
) -> Floats:
    """AP (R,) of the ranking in which each prediction is repeated as often as its scene."""
    if not len(ranks := np.flatnonzero(hits)):
        return np.zeros(len(weights))
    hit_scenes, false_scenes = scenes[ranks], scenes[~hits]
    ends = np.append(0, ranks - np.arange(len(ranks)))
    since_last_hit = scipy.sparse.csr_array(
        (np.ones(ends[-1]), false_scenes[: ends[-1]], ends), shape=(len(ranks), weights.shape[1])
    )
    aps, step = [], max(_CELLS_AT_ONCE // len(ranks), 1)
    for start in range(0, len(weights), step):
        some, total = weights[start : start + step], labels[start : start + step]
        copies = some.take(hit_scenes, axis=1)
        found, false = copies.cumsum(axis=1), (since_last_hit @ some.T).T.cumsum(axis=1)
        if interpolation == "all":
            # Precision rises over a hit's copies, so all of them take that of the last.
            best = np.maximum.accumulate((found / np.maximum(found + false, 1))[:, ::-1], axis=1)
            aps.append(np.einsum("rn,rn->r", copies, best[:, ::-1]) / np.maximum(total, 1))
        else:
            slots = map(_slots, found, false, total)
            aps.append(list(map(r11 if interpolation == "r11" else r40, slots)))
    return np.concatenate(aps)


def _slots(found: Floats, false: Floats, labels: float) -> Floats:
    """The recall slots of one replicate, from its running counts at each hit."""
    if not found[-1]:
        return np.zeros(SLOTS)
    perfect = _perfect_cutoffs(int(labels))
    chosen = np.append(perfect[perfect < found[-1]], found[-1])[:SLOTS]
    return fill_slots(chosen / (chosen + false[found.searchsorted(chosen)]))


@lru_cache(1 << 14)
def _perfect_cutoffs(labels: int) -> Indices:
    """The 1-based cut-offs if all labels are found. Fewer hits keep those before their last."""
    return cutoff_ranks(labels, labels) + 1
