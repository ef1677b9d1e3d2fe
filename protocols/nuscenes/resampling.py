"""The metrics of a run and of its slices, when each scene counts as often as its weight says."""

from collections.abc import Iterator, Mapping
from functools import partial

import numpy as np
import polars as pl

from highbeam.comparison.units import number_units, units_of
from highbeam.detection.pairs import Indices
from highbeam.detection.sample_slices import members, sample_partitions
from highbeam.protocols.nuscenes import slices
from highbeam.protocols.nuscenes.class_records import load_class
from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.repeated_class import RankedClass
from highbeam.protocols.nuscenes.scores import (
    ClassScore,
    absent_class,
    class_metrics,
    overall_metrics,
)
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Bootstrap, Totals
from highbeam.schemas.bootstrap import Replicates, Statistic, Statistics, Weights


def statistics(records: pl.LazyFrame, totals: Totals, settings: NuScenesSettings) -> Statistics:
    """From the records of one class."""
    samples = totals.samples
    names, numbers = number_units(units_of(samples, "scene", pool_unnamed=True))
    scenes = numbers.to_numpy()
    ranked = RankedClass.of(load_class(records, samples, settings), settings)

    def of_samples(rows: Indices) -> Statistic:
        own, place = np.unique(scenes[rows], return_inverse=True)

        def under(weights: Weights) -> Replicates:
            renumbered = np.full(samples.height, -1)
            renumbered[rows] = place
            return ranked.score_samples(renumbered, weights, settings)

        return Statistic([names[each] for each in own], under, partial(repeated_metrics, settings))

    found: dict[str | None, Statistic] = {None: of_samples(np.arange(samples.height))}
    for slice_names, member_of in sample_partitions(samples):
        found |= zip(
            slice_names, map(of_samples, members(member_of, len(slice_names))), strict=True
        )
    labelled = settings.model_copy(update={"mean_over": "labelled"})
    for band, name in enumerate(
        slices.bands("distance", np.empty(0), settings.distance_bands).names
    ):
        score = partial(ranked.score_band, band, scenes, settings=settings)
        found[name] = Statistic(names, score, partial(repeated_metrics, labelled))
    for name in ranked.kinds_of_label:
        count = partial(ranked.count_found, name, scenes)
        found[name] = Statistic(names, count, partial(_recalls, settings))
    return found


def outcomes(records: pl.LazyFrame, settings: NuScenesSettings) -> pl.LazyFrame:
    found = pl.col(match_column(settings.dist_th_tp)).is_not_null()
    described = ("x", "y", "z", "range_m", "points", "visibility", "token")
    return records.filter(kind="label").select("class", "sample", "row", *described, found=found)


BOOTSTRAP: Bootstrap[NuScenesSettings] = Bootstrap(
    unit="scene",
    statistics=statistics,
    by_class=True,
    outcomes=outcomes,
    found="matched at the true-positive distance",
    class_metric=lambda _: "map_{}",
    pool_unnamed=True,
    if_unnamed="The truth does not name every sample's scene. The frames of a drive are not "
    "independent, so those samples count as one scene.",
)


def repeated_metrics(settings: NuScenesSettings, by_class: Mapping[str, Replicates]) -> Replicates:
    """The figures of `all_metrics` for each replicate, from the scores of a `RankedClass` each."""
    absent = absent_class(settings).score
    overall = [
        overall_metrics(
            dict.fromkeys(settings.classes, absent) | dict(zip(by_class, row, strict=True)),
            settings,
        )
        for row in zip(*map(_each_replicate, by_class.values()), strict=True)
    ]
    metrics = {name: np.array([row[name] for row in overall]) for name in overall[0]}
    for name in settings.classes:
        if score := by_class.get(name):
            values = [*score["aps"], score["aps"].mean(axis=0), *score["errors"]]
        else:
            values = [np.full(len(overall), each) for each in (*absent.aps, 0.0, *absent.errors)]
        metrics |= zip(class_metrics(name, absent, settings), values, strict=True)
    return metrics


def _each_replicate(score: Replicates) -> Iterator[ClassScore]:
    columns = (score[name].T.tolist() for name in ("aps", "errors", "labels"))
    for aps, errors, labels in zip(*columns, strict=True):
        yield ClassScore(aps, errors, labels, predictions=0)


def _recalls(settings: NuScenesSettings, by_class: Mapping[str, Replicates]) -> Replicates:
    metric = f"recall_{settings.dist_th_tp}"
    counts = {
        f"{metric}_{name}": [each["found"], each["labels"]] for name, each in by_class.items()
    }
    pooled = {metric: np.sum(list(counts.values()), axis=0)}
    with np.errstate(invalid="ignore"):
        return {each: found / labels for each, (found, labels) in (pooled | counts).items()}
