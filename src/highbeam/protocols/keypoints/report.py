"""What a keypoint run shows: repeatability by detector, against radius and against noise."""

from collections.abc import Iterator

import polars as pl

from highbeam.protocols.keypoints.scores import GROUP
from highbeam.protocols.keypoints.settings import MEASURES
from highbeam.schemas.display import Chart, Section, Series, Table

PAIRS_FILE = "pairs.csv"

_TITLES = {name: name.replace("_", " ").capitalize() for name in MEASURES}
_WEAKEST = 10
_GROUP_TITLES = ["detector", "radius", "noise"]
_GROUP_CELLS = [
    pl.col("detector"),
    pl.col("radius", "noise").cast(pl.String).str.strip_suffix(".0"),
]


def headline(groups: pl.DataFrame) -> dict[str, str]:
    scope = ", all pairs" if groups.height > 1 else ""
    order = ["relative_repeatability", "absolute_repeatability", "scale_repeatability"]
    return {_TITLES[name] + scope: name for name in order}


def summary_table(groups: pl.DataFrame) -> Table:
    return Table(
        "Repeatability",
        [*_GROUP_TITLES, "pairs", "absolute", "relative", "scale"],
        groups.select(*_GROUP_CELLS, "pairs", *MEASURES).rows(),
        note="Means over the pairs of a model and a scene. The measures follow published "
        "descriptions, and have not been compared with the benchmark's own evaluator.",
    )


def sections(pairs: pl.DataFrame, groups: pl.DataFrame) -> list[Section]:
    """With a single noise level or radius, a chart has one point for each detector."""
    level = pl.format("noise {}", pl.col("noise").cast(pl.String).str.strip_suffix(".0"))
    radius = pl.format("R-{}", pl.col("radius").cast(pl.String).str.strip_suffix(".0"))
    by_radius = groups.drop_nulls("radius").with_columns(
        series=pl.concat_str("detector", level, separator=", ")
    )
    by_noise = groups.with_columns(
        series=pl.concat_str("detector", radius, separator=" ", ignore_nulls=True)
    )
    return [
        Section("Repeatability against radius", list(_charts(by_radius, "radius", "Radius"))),
        Section(
            "Repeatability against noise",
            list(_charts(by_noise, "noise", "Noise (mesh resolutions)")),
        ),
        Section("Weakest pairs", [_weakest(pairs)], f"{PAIRS_FILE} lists every pair."),
    ]


def _charts(groups: pl.DataFrame, axis: str, axis_title: str) -> Iterator[Chart]:
    for measure, title in _TITLES.items():
        lines = groups.drop_nulls(measure).group_by("series", maintain_order=True)
        series = [
            Series(str(name), line[axis].to_list(), line[measure].to_list())
            for (name,), line in lines
        ]
        if series:
            yield Chart(f"{title} by {axis}", "line", axis_title, title, series)


def _weakest(pairs: pl.DataFrame) -> Table:
    weakest = pairs.sort("relative_repeatability", *GROUP, maintain_order=True).head(_WEAKEST)
    counts = ["model_keypoints", "scene_keypoints", "visible", "absolute_repeatability"]
    return Table(
        "Lowest relative repeatability",
        [
            *_GROUP_TITLES,
            *["scene", "model", "on the model", "on the scene", "visible", "repeatable"],
            "relative",
        ],
        weakest.select(*_GROUP_CELLS, "scene", "model", *counts, "relative_repeatability").rows(),
        note="Pairs without a visible keypoint come first.",
    )
