"""From each class's ranking to AP, the five errors, NDS and their names."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import NamedTuple

import numpy as np

from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.ranking import Ranking, tp_row
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.benchmark import ERROR, FRACTION, Scale

Metrics = dict[str, float | None]


class ClassScore(NamedTuple):
    """A class's AP at each threshold and its five errors."""

    aps: Sequence[float]
    errors: Sequence[float]
    labels: int
    predictions: int


@dataclass(frozen=True)
class ClassCurves:
    by_threshold: Sequence[curves.Curve]
    score: ClassScore


def score_class(ranking: Ranking, settings: NuScenesSettings) -> ClassCurves:
    """A class with no label or no hit has AP 0 and errors of 1."""
    each = [curves.precision_curve(ranking.scores, hits, ranking.labels) for hits in ranking.hits]
    row = tp_row(settings)
    errors = curves.error_curves(each[row], ranking.scores[ranking.hits[row]], ranking.errors)
    score = ClassScore(
        curves.average_precision(np.array([curve.precision for curve in each]), settings).tolist(),
        curves.mean_errors(each[row], errors, settings).tolist(),
        ranking.labels,
        len(ranking.scores),
    )
    return ClassCurves(each, score)


def absent_class(settings: NuScenesSettings) -> ClassCurves:
    """The curves of a class that has no records."""
    hits = np.empty((len(settings.dist_ths), 0), bool)
    return score_class(Ranking(np.empty(0), hits, np.empty((len(ERRORS), 0)), 0), settings)


def class_metrics(
    name: str, score: ClassScore, settings: NuScenesSettings, *, truth_has_attributes: bool = True
) -> Metrics:
    """An error that the class does not have is None."""
    undefined = {
        *settings.undefined_errors.get(name, ()),
        *(() if truth_has_attributes else ["aae"]),
    }
    return {
        **{f"ap_{t}_{name}": ap for t, ap in zip(settings.dist_ths, score.aps, strict=True)},
        f"map_{name}": fmean(score.aps),
        **{
            f"{error}_{settings.dist_th_tp}_{name}": None if error in undefined else value
            for error, value in zip(ERRORS, score.errors, strict=True)
        },
    }


def overall_metrics(scores: Mapping[str, ClassScore], settings: NuScenesSettings) -> Metrics:
    """The means over the classes, and NDS. An error that no class has is 1."""
    counted = {
        name: score for name, score in scores.items() if score.labels or settings.mean_over == "all"
    }
    mean_ap = _mean((fmean(score.aps) for score in counted.values()), default=0.0)
    errors = {
        f"m{error}_{settings.dist_th_tp}": _mean(
            (
                score.errors[index]
                for name, score in counted.items()
                if error not in settings.undefined_errors.get(name, ())
            ),
            default=1.0,
        )
        for index, error in enumerate(ERRORS)
    }
    points = settings.mean_ap_weight * mean_ap + sum(max(0.0, 1 - e) for e in errors.values())
    return {"map": mean_ap, **errors, "nds": points / (settings.mean_ap_weight + len(ERRORS))}


def all_metrics(
    scores: Mapping[str, ClassScore], settings: NuScenesSettings, *, truth_has_attributes: bool
) -> Metrics:
    """`metrics.json`, from the scores of every class."""
    metrics = overall_metrics(scores, settings)
    for name, score in scores.items():
        metrics |= class_metrics(name, score, settings, truth_has_attributes=truth_has_attributes)
    return metrics


def metric_names(settings: NuScenesSettings) -> list[str]:
    """Every metric of a run or of its slices."""
    scores = dict.fromkeys(settings.classes, absent_class(settings).score)
    recall = f"recall_{settings.dist_th_tp}"
    return [
        *all_metrics(scores, settings, truth_has_attributes=True),
        recall,
        *(f"{recall}_{name}" for name in settings.classes),
    ]


def scale(metric: str) -> Scale:
    return ERROR if metric.split("_")[0].removeprefix("m") in ERRORS else FRACTION


def _mean(values: Iterable[float], default: float) -> float:
    listed = list(values)
    return fmean(listed) if listed else default
