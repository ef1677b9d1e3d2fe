"""A run's slices, for its report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import polars as pl

from highbeam.schemas.display import Chart, Section, Series, Table
from highbeam.schemas.slices import SLICES

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

_KEY = pl.col("slice").str.replace_all(r"=.*?( & |$)", "$1")
_VALUE = pl.col("slice").str.replace_all(r"(^| & )[^=&]*=", "$1")
_OVERALL = pl.col("class").is_null()
_MOST_METRICS, _MOST_ROWS = 3, 2000


def slices_section(
    benchmark: BoxBenchmark[Any], slices: pl.DataFrame, headline: Mapping[str, str]
) -> Section:
    least = benchmark.settings.min_slice_labels
    shown = _shown(slices, least)
    recalls = shown.filter(_OVERALL, pl.col("labels") > 0, metric=benchmark.wording.recall_metric)
    titles = {each.key: each.title or each.key for each in benchmark.slicings()}
    return Section(
        "Slices",
        [
            *slice_tables(slices, headline, benchmark.unit, least, "Conditions and distance"),
            *_distance_chart(shown, benchmark.wording.class_metric),
            *(
                _recall_chart(rows, titles, benchmark.wording.on)
                for rows in recalls.partition_by("key")
            ),
        ],
        f"Every figure, by class too, is in {SLICES}.",
    )


def slice_tables(
    slices: pl.DataFrame, headline: Mapping[str, str], unit: str, least_labels: int, title: str
) -> list[Table]:
    """The slices by `unit`, such as `scene`, have a table of their own."""
    metrics = dict(list(headline.items())[:_MOST_METRICS])
    scored = (
        _shown(slices, least_labels)
        .drop_nulls("predictions")
        .group_by("key", "slice", maintain_order=True)
        .agg(
            *(pl.col("value").filter(metric=name).first().alias(x) for x, name in metrics.items()),
            pl.col("labels", "predictions", "note").filter(_OVERALL).first(),
        )
    )
    lead = next(iter(metrics))
    units = scored.filter(key=unit).sort(lead, "slice", nulls_last=True)
    tables = [
        _table(title, scored.filter(pl.col("key") != unit)),
        _table(f"{unit.title()}s, lowest {lead} first", units, folded=True),
    ]
    return [table for table in tables if table.rows]


def _shown(slices: pl.DataFrame, least_labels: int) -> pl.DataFrame:
    """A figure from too few labels is left blank, so that it is not read as a bad one."""
    enough = pl.col("labels") >= least_labels
    return slices.with_columns(value=pl.when(enough).then("value"), key=_KEY)


def _table(title: str, scored: pl.DataFrame, *, folded: bool = False) -> Table:
    rows = scored.drop("key").with_columns(pl.col("note").fill_null("")).head(_MOST_ROWS)
    return Table(title, rows.columns, rows.rows(), folded=folded)


def _distance_chart(slices: pl.DataFrame, class_metric: str) -> list[Chart]:
    aps = slices.filter(pl.col("metric") == pl.format(class_metric, "class"), key="distance")
    series = [
        Series(
            rows["class"][0], rows.select(_VALUE + " m").to_series().to_list(), list(rows["value"])
        )
        for rows in aps.partition_by("class")
        if rows["value"].is_not_null().any()
    ]
    return [Chart("AP by distance", "heatmap", "distance", "class", series)] if series else []


def _recall_chart(rows: pl.DataFrame, titles: Mapping[str, str], on: str) -> Chart:
    key = rows["key"][0]
    bars = Series(
        "recall",
        rows.select(_VALUE).to_series().to_list(),
        rows["value"].to_list(),
        hover=[f"{labels:,} labels" for labels in rows["labels"]],
    )
    return Chart(f"Recall by {key}", "bar", titles.get(key, key), f"recall {on}", [bars])
