"""The slices of a nuScenes run, for its report."""

import polars as pl

from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.display import Chart, Section, Series, Table

_KEY = pl.col("slice").str.split("=").list.first()
_VALUE = pl.col("slice").str.splitn("=", 2).struct[1]


def slices_section(slices: pl.DataFrame, settings: NuScenesSettings) -> Section:
    """A figure from too few labels is left blank, so that it is not read as a bad one."""
    shown = slices.with_columns(
        value=pl.when(pl.col("labels") >= settings.min_slice_labels).then("value"), key=_KEY
    )
    overall = shown.filter(pl.col("class").is_null())
    scored = overall.filter(metric="map").join(
        overall.filter(metric="nds").select("slice", nds="value"), on="slice", maintain_order="left"
    )
    scenes = scored.filter(key="scene").sort("value", "slice", nulls_last=True)
    recalls = overall.filter(pl.col("metric").str.starts_with("recall"), pl.col("labels") > 0)
    tables = [
        _table("Conditions and distance", scored.filter(pl.col("key") != "scene")),
        _table("Scenes, lowest mAP first", scenes, folded=True),
    ]
    return Section(
        "Slices",
        [
            *(table for table in tables if table.rows),
            *_distance_chart(shown),
            *(_recall_chart(rows, settings) for rows in recalls.partition_by("key")),
        ],
        "Every figure, by class too, is in slices.parquet.",
    )


def _table(title: str, scored: pl.DataFrame, *, folded: bool = False) -> Table:
    rows = scored.select(
        "slice", "nds", "value", "labels", "predictions", pl.col("note").fill_null("")
    )
    return Table(
        title, ["slice", "NDS", "mAP", "labels", "predictions", "note"], rows.rows(), folded=folded
    )


def _distance_chart(slices: pl.DataFrame) -> list[Chart]:
    aps = slices.filter(pl.col("metric") == "map_" + pl.col("class"), key="distance")
    series = [
        Series(
            rows["class"][0], rows.select(_VALUE + " m").to_series().to_list(), list(rows["value"])
        )
        for rows in aps.partition_by("class")
        if rows["value"].is_not_null().any()
    ]
    return [Chart("AP by distance", "heatmap", "distance", "class", series)] if series else []


def _recall_chart(rows: pl.DataFrame, settings: NuScenesSettings) -> Chart:
    key = rows["key"][0]
    if key == "visibility":
        rows = rows.sort("slice")
    bars = Series(
        "recall",
        rows.select(_VALUE).to_series().to_list(),
        rows["value"].to_list(),
        hover=[f"{labels:,} labels" for labels in rows["labels"]],
    )
    axis = {"points": "lidar and radar points", "speed": "speed, metres a second"}.get(key, key)
    return Chart(
        f"Recall by {key}", "bar", axis, f"recall within {settings.dist_th_tp:g} m", [bars]
    )
