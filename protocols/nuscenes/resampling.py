"""The metrics of a run and of its slices, when each scene counts as often as its weight says."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from highbeam.comparison.units import number_units, units_of
from highbeam.detection.pairs import Indices
from highbeam.detection.repeated import count_copies
from highbeam.detection.sample_slices import members, sample_partitions
from highbeam.protocols.nuscenes import slices
from highbeam.protocols.nuscenes.class_records import load_class
from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.geometry import Floats, Mask
from highbeam.protocols.nuscenes.repeated_class import RankedClass, RepeatedScore
from highbeam.protocols.nuscenes.scores import (
    ClassScore,
    absent_class,
    class_metrics,
    overall_metrics,
)
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Pairing, Totals
from highbeam.schemas.pairing import Replicates, Statistic, Weights

Classes = Mapping[str, RankedClass]


def statistics(
    records: pl.LazyFrame, totals: Totals, settings: NuScenesSettings
) -> dict[str | None, Statistic]:
    samples = totals.samples
    names, numbers = number_units(units_of(samples, "scene", pool_unnamed=True))
    scenes = numbers.to_numpy()
    classes = _rank_classes(records, samples, settings)

    def of_samples(rows: Indices) -> Statistic:
        own, place = np.unique(scenes[rows], return_inverse=True)
        renumbered = np.full(samples.height, -1)
        renumbered[rows] = place
        score = partial(RankedClass.score_samples, scenes=renumbered)
        return Statistic(
            [names[each] for each in own], partial(repeated_metrics, classes, score, settings)
        )

    found: dict[str | None, Statistic] = {None: of_samples(np.arange(samples.height))}
    for slice_names, member_of in sample_partitions(samples):
        found |= zip(
            slice_names, map(of_samples, members(member_of, len(slice_names))), strict=True
        )
    labelled = settings.model_copy(update={"mean_over": "labelled"})
    for band, name in enumerate(
        slices.bands("distance", np.empty(0), settings.distance_bands).names
    ):
        score = partial(RankedClass.score_band, band=band, scenes=scenes)
        found[name] = Statistic(names, partial(repeated_metrics, classes, score, labelled))
    for name in {name for each in classes.values() for name in each.kinds_of_label}:
        found[name] = Statistic(names, partial(_recalls, classes, name, scenes, settings))
    return found


def outcomes(records: pl.LazyFrame, settings: NuScenesSettings) -> pl.LazyFrame:
    found = pl.col(match_column(settings.dist_th_tp)).is_not_null()
    described = ("x", "y", "z", "range_m", "points", "visibility", "token")
    return records.filter(kind="label").select("class", "sample", "row", *described, found=found)


PAIRING: Pairing[NuScenesSettings] = Pairing(
    unit="scene",
    statistics=statistics,
    outcomes=outcomes,
    found="matched at the true-positive distance",
    class_metric=lambda _: "map_{}",
    pool_unnamed=True,
    if_unnamed="The truth does not name every sample's scene. The frames of a drive are not "
    "independent, so those samples count as one scene.",
)


def repeated_metrics(
    classes: Classes,
    score: Callable[..., RepeatedScore],
    settings: NuScenesSettings,
    weights: Weights,
) -> Replicates:
    """The figures of `all_metrics` for each replicate, from what `score` gives for each class."""
    scores = {
        name: score(each, weights=weights, settings=settings) for name, each in classes.items()
    }
    by_replicate = zip(*map(_each_replicate, scores.values()), strict=True)
    overall = [
        overall_metrics(dict(zip(scores, row, strict=True)), settings) for row in by_replicate
    ]
    metrics = {name: np.array([row[name] for row in overall]) for name in overall[0]}
    absent = absent_class(settings).score
    for name, (aps, errors, _) in scores.items():
        values = [*aps, aps.mean(axis=0), *errors]
        metrics |= zip(class_metrics(name, absent, settings), values, strict=True)
    return metrics


def _rank_classes(
    records: pl.LazyFrame, samples: pl.DataFrame, settings: NuScenesSettings
) -> Classes:
    # Read once: a filter on the class would open every class's files each time.
    held = records.drop("sample", "token").collect().lazy()
    return {
        name: RankedClass.of(
            load_class(held.filter(pl.col("class") == name), samples, settings), settings
        )
        for name in settings.classes
    }


def _each_replicate(score: RepeatedScore) -> Iterator[ClassScore]:
    for aps, errors, labels in zip(*(each.T.tolist() for each in score), strict=True):
        yield ClassScore(aps, errors, labels, predictions=0)


def _recalls(
    classes: Classes, name: str, scenes: Indices, settings: NuScenesSettings, weights: Weights
) -> Replicates:
    def count(ranked: RankedClass, chosen: Mask) -> Floats:
        return count_copies(scenes[ranked.label_samples[chosen]], weights)

    metric, counts = f"recall_{settings.dist_th_tp}", {}
    for class_name, each in classes.items():
        if (own := each.kinds_of_label.get(name)) is not None:
            counts[f"{metric}_{class_name}"] = [count(each, own & each.found), count(each, own)]
    pooled = {metric: np.sum(list(counts.values()), axis=0)}
    with np.errstate(invalid="ignore"):
        return {each: found / labels for each, (found, labels) in (pooled | counts).items()}
