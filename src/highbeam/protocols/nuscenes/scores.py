"""From the match records to AP, the five errors, NDS and their names."""

import time
from collections.abc import Mapping, Sequence

import numpy as np

from highbeam.comparison.bootstrap import mean_of_known
from highbeam.detection.class_records import ClassRecords, Part
from highbeam.detection.pairs import Floats
from highbeam.detection.ranking import Ranked
from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.matching import COMPARED, match_errors
from highbeam.protocols.nuscenes.repeated_curves import repeated_figures
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.bootstrap import Replicates


def score(name: str, part: Part, settings: NuScenesSettings) -> Replicates:
    """A class with no label or no hit has AP 0 and errors of 1."""
    main, undefined = settings.dist_th_tp, settings.undefined_errors.get(name, ())
    each = {
        threshold: figures_of(part[str(threshold)], settings) for threshold in settings.dist_ths
    }
    aps = {f"ap_{threshold}_{name}": figures[0] for threshold, figures in each.items()}
    errors = {
        f"{error}_{main}_{name}": value * np.nan if error in undefined else value
        for error, value in zip(ERRORS, each[main][1:], strict=True)
    }
    return {**aps, f"map_{name}": np.asarray(sum(aps.values()) / len(aps)), **errors}


def figures_of(ranking: Ranked, settings: NuScenesSettings) -> Sequence[Floats]:
    """AP, and then the mean of each error that the ranking has."""
    if ranking.draws:
        return repeated_figures(ranking, ranking.draws, settings)
    curve = curves.precision_curve(ranking.scores, ranking.hits, ranking.labels)
    figures = [curves.average_precision(curve.precision[None], settings)]
    if len(ranking.values):
        errors = curves.error_curves(curve, ranking.scores[ranking.hits], ranking.values)
        figures += list(curves.mean_errors(curve, errors, settings)[:, None])
    return figures


def over_classes(by_class: Mapping[str, Replicates], settings: NuScenesSettings) -> Replicates:
    """The means and NDS. An error that no class has is 1."""

    def mean(metric: str, default: float) -> Floats:
        known = mean_of_known(of[f"{metric}_{name}"] for name, of in by_class.items())
        return np.nan_to_num(known, nan=default, posinf=np.inf)

    main, weight = settings.dist_th_tp, settings.mean_ap_weight
    mean_ap = mean("map", 0)
    errors = {f"m{error}_{main}": mean(f"{error}_{main}", 1) for error in ERRORS}
    points = weight * mean_ap + sum(np.maximum(0, 1 - each) for each in errors.values())
    return {"map": mean_ap, **errors, "nds": points / (weight + len(ERRORS))}


def summarise(records: ClassRecords, settings: NuScenesSettings) -> curves.ClassCurves:
    """The records store the errors at `dist_th_tp` alone, but the devkit's details have all."""
    started = time.perf_counter()
    precisions, errors, whole = {}, {}, Part(records)
    for threshold in settings.dist_ths:
        ranking, outcomes = whole[str(threshold)], records.outcomes[str(threshold)]
        values = ranking.values if len(ranking.values) else np.empty((len(ERRORS), 0))
        if len(outcomes.ranks) and not len(ranking.values):
            hits = records.hits[records.hits["rank"].to_numpy().searchsorted(outcomes.ranks)]
            labels = records.labels.select(COMPARED)[outcomes.taken]
            values = np.array(list(match_errors(hits, labels, settings).values()))
        curve = curves.precision_curve(ranking.scores, ranking.hits, ranking.labels)
        precisions[threshold] = curve
        errors[threshold] = curves.error_curves(curve, records.scores[outcomes.ranks], values)
    counts = whole.main.labels, len(records.scores)
    return curves.ClassCurves(precisions, errors, *counts, time.perf_counter() - started)
