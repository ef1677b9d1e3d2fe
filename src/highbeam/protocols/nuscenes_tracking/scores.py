"""From a class's counts to its figures, and from those to the figures over classes.

Every figure has a value for each row of weights on the scenes. So the same code scores the run,
its slices and its bootstrap, each at the thresholds that its own scenes give.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from math import inf
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection.pairs import Floats, Indices
from highbeam.detection.slices import partition_by
from highbeam.detection.tags import OPPOSITES, with_opposites
from highbeam.detection.view import Slicing
from highbeam.protocols.nuscenes_tracking.counts import Counts
from highbeam.protocols.nuscenes_tracking.reading import sample_columns
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.schemas.benchmark import COUNT, ERROR, FRACTION, Scale, Totals
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights

AT_A_THRESHOLD = (
    *("recall", "motar", "gt", "mota", "motp", "mt", "ml", "faf"),
    *("tp", "fp", "fn", "ids", "frag", "tid", "lgd"),
)
AVERAGED = {"amota": "motar", "amotp": "motp"}
METRICS = (*AVERAGED, *AT_A_THRESHOLD)
SUMMED = ("mt", "ml", "tp", "fp", "fn", "ids", "frag")
"""Over the classes. The others are averaged."""


class Curves(NamedTuple):
    """`thresholds` and `figures` have a row for each row of weights, and a column per target."""

    thresholds: Floats
    figures: Mapping[str, Floats]

    @property
    def best(self) -> Indices:
        """The target with the highest MOTA, as a column. On a tie it is the highest target."""
        best: Indices = np.nan_to_num(self.figures["mota"], nan=-inf).argmax(axis=1)[:, None]
        return best

    def metrics(self, settings: TrackingSettings) -> dict[str, Floats]:
        metrics = {}
        for name, figure in AVERAGED.items():
            values = np.nan_to_num(self.figures[figure], nan=settings.metric_worst[name])
            metrics[name] = np.where(
                np.isnan(self.figures["gt"]).all(axis=1), np.nan, values.mean(1)
            )
        for name in AT_A_THRESHOLD:
            metrics[name] = np.take_along_axis(self.figures[name], self.best, axis=1)[:, 0]
        return metrics


class ClassResult(NamedTuple):
    """The first row of the `curves` is the whole run, and the others are its slices, in order."""

    curves: Curves
    labels: Floats
    predictions: Floats
    has_hits: bool


def curves_under(counts: Counts, weights: Weights, settings: TrackingSettings) -> Curves:
    fixed = counts.at(np.full((len(weights), 1), inf), weights)
    labels, targets = fixed["gt"], settings.target_recalls
    thresholds = np.full((len(weights), len(targets)), np.nan)
    for row, copies in enumerate(weights.astype(np.int64)):
        if len(scores := counts.scores.repeat(copies[counts.scenes])):
            recalls = np.arange(1, len(scores) + 1) / labels[row]
            thresholds[row] = np.interp(targets, recalls, scores, right=np.nan)

    reached = ~np.isnan(thresholds)
    figures = _figures(counts.at(np.where(reached, thresholds, inf), weights))
    of_labels = {"ml": fixed["tracks"], "gt": labels, "fn": labels}
    failed = (labels > 0) & ~reached.any(axis=1, keepdims=True)
    for name, values in figures.items():
        worst = settings.metric_worst[name]
        unreached = np.where(failed, of_labels.get(name, np.nan) if worst == -1 else worst, np.nan)
        figures[name] = np.where(reached, values, unreached)
    if not counts.timed:
        figures |= dict.fromkeys(("tid", "lgd"), np.full_like(thresholds, np.nan))
    return Curves(thresholds, figures)


@np.errstate(invalid="ignore", divide="ignore")
def _figures(counts: Mapping[str, Floats]) -> dict[str, Floats]:
    gt, tp, ids = counts["gt"], counts["tp"], counts["ids"]
    fn, fp = gt - tp - ids, counts["predictions"] - tp - ids
    return {
        **{name: counts[name] for name in ("gt", "tp", "ids", "mt", "frag")},
        "fn": fn,
        "fp": fp,
        "recall": (tp + ids) / gt,
        "mota": np.maximum(0, 1 - (fn + ids + fp) / gt),
        "motar": np.maximum(0, 1 - fp / tp),
        "motp": np.maximum(0, counts["distance_m"]) / (tp + ids),  # A sum of steps may end below 0.
        "faf": 100 * fp / counts["frames"],
        "ml": counts["tracks"] - counts["not_ml"],
        "tid": counts["to_first_hit_s"] / counts["hit_tracks"],
        "lgd": counts["longest_gap_s"] / counts["hit_tracks"],
    }


def over_classes(by_class: Mapping[str, Replicates], rows: int = 1) -> dict[str, Floats]:
    """A class without labels is NaN everywhere, and stays out."""
    totals = {}
    for name in METRICS:
        values = [np.full(rows, np.nan), *(each[name] for each in by_class.values())]
        summed = np.nansum(np.broadcast_arrays(*values), axis=0)
        totals[name] = summed if name in SUMMED else mean_of_known(values)
    return totals


def reported_threshold(
    records: pl.LazyFrame, samples: pl.DataFrame, settings: TrackingSettings
) -> float:
    """The score at which a class's figures are read. Nothing reaches that of a failed class."""
    scenes = _scenes(samples)
    curves = curves_under(Counts.of(records, samples), np.ones((1, len(scenes))), settings)
    return float(np.nan_to_num(curves.thresholds[0, curves.best.item()], nan=inf, posinf=inf))


def combine(
    records: pl.LazyFrame, samples: pl.DataFrame, settings: TrackingSettings
) -> ClassResult:
    scenes = _scenes(samples)
    counts = Counts.of(records, samples)
    weights = np.array([np.ones(len(scenes)), *scene_slices(samples, settings).values()])
    totals = counts.at(np.full((len(weights), 1), -inf), weights)
    curves = curves_under(counts, weights, settings)
    return ClassResult(
        curves, totals["gt"][:, 0], totals["predictions"][:, 0], len(counts.scores) > 0
    )


def statistics(records: pl.LazyFrame, totals: Totals, settings: TrackingSettings) -> Statistics:
    scenes = _scenes(totals.samples)
    counts = Counts.of(records, totals.samples)

    def under(own: np.ndarray, weights: Weights) -> Replicates:
        of_all = np.zeros((len(weights), len(scenes)))
        of_all[:, own] = weights
        return curves_under(counts, of_all, settings).metrics(settings)

    parts = [(None, np.ones(len(scenes), bool)), *scene_slices(totals.samples, settings).items()]
    return {
        name: Statistic(np.array(scenes)[own].tolist(), partial(under, own), named_metrics)
        for name, own in parts
    }


def named_metrics(by_class: Mapping[str, Replicates]) -> dict[str, Floats]:
    own = {f"{metric}_{name}": of[metric] for name, of in by_class.items() for metric in METRICS}
    return over_classes(by_class) | own


def scene_slices(samples: pl.DataFrame, settings: TrackingSettings) -> dict[str, np.ndarray]:
    """By name, which of the scenes each slice holds."""
    scenes = with_opposites(samples.unique("scene").sort("scene"))
    keys = slice_columns(samples, settings)
    keys += [OPPOSITES[key] for key in keys if OPPOSITES.get(key) in {*scenes.columns} - {*keys}]
    slices: dict[str, np.ndarray] = {}
    for key in keys:
        names, member_of = partition_by(scenes[key], Slicing(key, pl.col(key)))
        slices |= {name: member_of == number for number, name in enumerate(names)}
    return slices


def slice_columns(samples: pl.DataFrame, settings: TrackingSettings) -> list[str]:
    """Those that give all the samples of a scene one name or flag."""
    scenes = samples["scene"].n_unique()
    return [
        key
        for key in sample_columns(settings)
        if samples[key].dtype in (pl.String, pl.Boolean)
        and samples[key].is_not_null().any()
        and samples.n_unique(list({"scene", key})) == scenes
    ]


def _scenes(samples: pl.DataFrame) -> list[str]:
    return samples["scene"].unique().sort().to_list()


def metric_names(settings: TrackingSettings) -> Iterator[str]:
    yield from METRICS
    yield from (f"{metric}_{name}" for name in settings.classes for metric in METRICS)


def scale(metric: str) -> Scale:
    name = metric.partition("_")[0]
    if name in ("amota", "recall", "motar", "mota"):
        return FRACTION
    return COUNT if name in ("gt", "tp", "mt") else ERROR
