"""ScanNet's precision-recall curve, its area, and the metrics made of it."""

from collections.abc import Iterable, Mapping
from functools import partial
from statistics import fmean
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.protocols.scannet.settings import AVERAGES, THRESHOLDS, ScanNetSettings
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights

Floats = NDArray[np.float64]

_DRAWN_POINTS = 200


class Curve(NamedTuple):
    """One class at one threshold. The lists are thinned, for drawing."""

    ap: float
    true_positives: int
    false_positives: int
    recall: list[float]
    precision: list[float]
    scores: list[float]


class ClassResult(NamedTuple):
    """One class's counts, and its curves by threshold. A class without labels has none."""

    labels: int
    predictions: int
    curves: Mapping[float, Curve]

    def ap(self, thresholds: Iterable[float]) -> float | None:
        return fmean(self.curves[each].ap for each in thresholds) if self.labels else None


ABSENT = ClassResult(0, 0, {})


def summarise_class(records: pl.LazyFrame) -> ClassResult:
    """The curves of one class, from all its match records, which may come in any order."""
    predictions = records.filter(kind="prediction").select("score", "^(tp|fp)@.*$").collect()
    labels = records.filter(kind="label").select(pl.len()).collect().item()
    curves = {}
    for threshold in THRESHOLDS if labels else ():
        true, false = _entries(predictions, threshold, np.zeros(predictions.height, np.int64), 1)
        recall, precision = _trace(true[0], false[0], labels)
        drawn = np.linspace(0, len(recall) - 1, min(len(recall), _DRAWN_POINTS)).astype(int)
        curves[threshold] = Curve(
            float(_area(recall, precision)),
            int(true.sum()),
            int(false.sum()),
            recall[drawn].tolist(),
            precision[drawn].tolist(),
            _lowest_scores(predictions, threshold, true[0] + false[0])[drawn].tolist(),
        )
    return ClassResult(labels, predictions.height, curves)


def instance_metrics(
    results: Mapping[str, ClassResult], settings: ScanNetSettings
) -> dict[str, float | None]:
    """Every metric, by name. A class without labels is None, and left out of the means."""
    means: dict[str, float | None] = {}
    by_class: dict[str, float | None] = {}
    for ending, thresholds in AVERAGES.items():
        aps = {
            f"AP/{name}{ending}": results.get(name, ABSENT).ap(thresholds)
            for name in settings.scored_classes
        }
        scored = [ap for ap in aps.values() if ap is not None]
        means[f"mAP{ending}"] = fmean(scored) if scored else None
        by_class |= aps
    return means | by_class


def scene_statistics(records: pl.LazyFrame, totals: Totals) -> Statistics:
    """One class's APs as a function of how often each scene counts."""
    scenes = sorted(totals.samples["sample"])
    scene = pl.col("sample").cast(pl.Enum(scenes)).to_physical().alias("scene")
    rows = records.select(scene, "kind", "score", "^(tp|fp)@.*$").collect()
    return {None: Statistic(scenes, partial(_weighted_aps, rows), _over_classes)}


def _weighted_aps(rows: pl.DataFrame, weights: Weights) -> Replicates:
    predictions, labels = rows.filter(kind="prediction"), rows.filter(kind="label")
    counted = weights[:, labels["scene"].to_numpy()].sum(axis=1, keepdims=True)
    counted[counted == 0] = np.nan
    aps, scenes = {}, predictions["scene"].to_numpy()
    for threshold in THRESHOLDS:
        true, false = weights @ _entries(predictions, threshold, scenes, weights.shape[1])
        aps[threshold] = _area(*_trace(true, false, counted))
    return {
        ending: np.mean([aps[each] for each in thresholds], axis=0)
        for ending, thresholds in AVERAGES.items()
    }


def _over_classes(by_class: Mapping[str, Replicates]) -> Replicates:
    metrics: dict[str, Floats] = {}
    for ending in AVERAGES:
        aps = {f"AP/{name}{ending}": each[ending] for name, each in by_class.items()}
        metrics |= {f"mAP{ending}": mean_of_known(aps.values()), **aps}
    return metrics


def _entries(
    predictions: pl.DataFrame, threshold: float, group: NDArray[np.int64], groups: int
) -> Floats:
    """True and false positives by group and by step of the curve, shape (2, groups, steps).

    A step is a distinct score, best first. Consecutive scores without a true positive make one
    step, which leaves the area as it is, since recall does not move between them.
    """
    true, false = (predictions[f"{kind}@{threshold:g}"].to_numpy() for kind in ("tp", "fp"))
    falling = -predictions["score"].to_numpy()
    rises = np.unique(falling[true > 0])
    step = np.searchsorted(rises, falling, "left") + np.searchsorted(rises, falling, "right")
    entries = np.zeros((2, groups, 2 * len(rises) + 1))
    np.add.at(entries[0], (group, step), true)
    np.add.at(entries[1], (group, step), false)
    return entries


def _lowest_scores(predictions: pl.DataFrame, threshold: float, entries: Floats) -> Floats:
    """At each point of a curve with these entries by step, the lowest score that has entered."""
    counts = predictions[f"tp@{threshold:g}"] + predictions[f"fp@{threshold:g}"]
    ranked = np.sort(predictions["score"].to_numpy().repeat(counts.to_numpy()))[::-1]
    scores: Floats = np.append(np.inf, ranked)[np.append(0, entries.cumsum()).astype(int)]
    return scores


def _trace(true: Floats, false: Floats, labels: Floats | int) -> tuple[Floats, Floats]:
    """Recall and precision along the last axis, starting from recall 0 and precision 1."""
    start = np.zeros((*true.shape[:-1], 1))
    found, entered = (np.append(start, each.cumsum(-1), axis=-1) for each in (true, true + false))
    return found / labels, np.divide(found, entered, out=np.ones_like(found), where=entered > 0)


def _area(recall: Floats, precision: Floats) -> Floats:
    """The area by trapezoids, with no envelope. It is 0 with no entries, where ScanNet fails."""
    area: Floats = (np.diff(recall) * (precision[..., :-1] + precision[..., 1:]) / 2).sum(axis=-1)
    return area
