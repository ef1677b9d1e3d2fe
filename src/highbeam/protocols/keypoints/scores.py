"""Absolute, relative and scale repeatability, from the match records."""

from collections.abc import Iterable
from statistics import fmean

import polars as pl

from highbeam.comparison.bootstrap import weighted_mean
from highbeam.protocols.keypoints.matching import PAIR, split_radius
from highbeam.protocols.keypoints.settings import MEASURES, KeypointSettings
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.bootstrap import Replicates, Statistic, Weights

GROUP = ["detector", "radius", "noise"]


def score_pairs(name: str, records: pl.LazyFrame, samples: pl.DataFrame) -> pl.DataFrame:
    """One detector's measures, a row for each model in each scene, in the order of `samples`.

    The relative repeatability is null with nothing visible, and that of scale with no repeat.
    """
    detector, radius = split_radius(name)
    found = records.filter(pl.col("kind") == "prediction")
    of_scenes = found.filter(pl.col("model_index").is_null()).group_by("sample").len()
    of_models = found.group_by(PAIR).agg(
        pl.col("visible", "repeatable").sum(), model_keypoints=pl.len()
    )
    # The lists are sorted, so that the sum's rounding does not depend on the shards.
    overlaps = found.drop_nulls("scale_overlap").group_by(PAIR).agg(pl.col("scale_overlap").sort())
    visible, repeatable = pl.col("visible").fill_null(0), pl.col("repeatable").fill_null(0)
    pairs = (
        records.filter(pl.col("kind") == "label")
        .select(*PAIR, "model", "mesh_resolution")
        .join(samples.lazy().with_row_index("order"), on="sample")
        .join(of_scenes, on="sample", how="left")
        .join(of_models, on=PAIR, how="left")
        .join(overlaps, on=PAIR, how="left")
        .sort("order", "model_index")
        .collect(engine="streaming")
    )
    return pairs.select(
        pl.lit(detector).alias("detector"),
        pl.lit(radius, pl.Float64).alias("radius"),
        *["noise", "scene", "model", "model_index", "mesh_resolution"],
        pl.col("model_keypoints").fill_null(0),
        scene_keypoints=pl.col("len").fill_null(0),
        visible=visible,
        absolute_repeatability=repeatable,
        relative_repeatability=pl.when(visible > 0).then(repeatable / visible),
        scale_repeatability=pl.col("scale_overlap").list.mean(),
    )


def mean_measures(pairs: pl.DataFrame) -> dict[str, float | None]:
    """Each measure's mean over the pairs that have it: every pair weighs the same."""
    known = {name: pairs[name].drop_nulls().to_list() for name in MEASURES}
    return {name: fmean(values) if values else None for name, values in known.items()}


def gather_pairs(by_detector: Iterable[pl.DataFrame]) -> pl.DataFrame:
    return pl.concat(by_detector).sort(GROUP, maintain_order=True)


def mean_by_group(pairs: pl.DataFrame) -> pl.DataFrame:
    """A row for each detector, radius and noise level: the number of `pairs`, and their means."""
    rows = [
        (*group, members.height, *mean_measures(members).values())
        for group, members in pairs.group_by(GROUP, maintain_order=True)
    ]
    schema = pairs[GROUP].schema | {"pairs": pl.Int64} | dict.fromkeys(MEASURES, pl.Float64)
    return pl.DataFrame(rows, schema, orient="row")


def name_metrics(pairs: pl.DataFrame) -> dict[str, float | None]:
    return {
        name + suffix: value
        for suffix, members in _scopes(pairs).items()
        for name, value in mean_measures(members).items()
    }


def _scopes(pairs: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """The pairs that each metric is over, by its name's ending: all, and each of several groups."""
    groups = pairs.partition_by(GROUP, as_dict=True)
    scopes = {"": pairs}
    if len(groups) > 1:
        for (detector, radius, noise), members in groups.items():
            fixed = "" if radius is None else f"/R-{radius:.12g}"
            scopes[f"/{detector}{fixed}/noise-{noise:.12g}"] = members
    return scopes


def placed_models(records: pl.LazyFrame) -> pl.LazyFrame:
    """The pairs of a model and a scene, whichever detectors ran on them."""
    return records.filter(pl.col("kind") == "label").select(*PAIR, "model").unique()


def resample_scenes(
    records: pl.LazyFrame, totals: Totals, settings: KeypointSettings
) -> dict[str | None, Statistic]:
    """A scene is drawn with all its models and noise levels."""
    detectors = records.select(pl.col("class").unique()).collect().to_series()
    pairs = gather_pairs(
        score_pairs(name, records.filter(pl.col("class") == name), totals.samples)
        for name in detectors
    )
    scenes = totals.samples["scene"].unique().sort().to_list()

    def under(weights: Weights) -> Replicates:
        replicates = {}
        for suffix, members in _scopes(pairs).items():
            drawn = weights[:, members["scene"].cast(pl.Enum(scenes)).to_physical().to_numpy()]
            for name in MEASURES:
                values = members[name].cast(pl.Float64).to_numpy()
                replicates[name + suffix] = weighted_mean(values, drawn)
        return replicates

    return {None: Statistic(scenes, under)}
