"""A run's slices, for its report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import polars as pl

from highbeam.detection.slice_scores import PRECISION
from highbeam.schemas.benchmark import Wording
from highbeam.schemas.display import Chart, Section, Series, Table, Tone
from highbeam.schemas.slices import SLICE_KEY, SLICES

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

_VALUE = pl.col("slice").str.replace_all(r"(^| & )[^=&]*=", "$1")
_OVERALL = pl.col("class").is_null()
_SIZE = pl.coalesce("labels", "predictions")
"""A slice by a column of the predictions has no count of labels."""
_MOST_METRICS, _MOST_BARS, _MOST_ROWS = 3, 20, 2000


def slices_section(
    benchmark: BoxBenchmark[Any], slices: pl.DataFrame, headline: Mapping[str, str]
) -> Section:
    least = benchmark.settings.min_slice_labels
    shown = _shown(slices, least)
    rates = {"Recall": benchmark.wording.recall_metric, "Precision": PRECISION}
    titles = {each.key: each.title or each.key for each in benchmark.slicings()}
    return Section(
        "Slices",
        [
            *slice_tables(slices, headline, benchmark.unit, least, "Conditions and distance"),
            *_distance_chart(shown, benchmark.wording),
            *(
                _rate_chart(what, rows, titles, benchmark.wording.on)
                for what, metric in rates.items()
                for rows in shown.filter(_OVERALL, _SIZE > 0, metric=metric).partition_by("key")
            ),
            *_own_table(slices, [each.name for each in benchmark.settings.metrics]),
        ],
        f"The counts are those of the matching {benchmark.wording.on}. "
        f"Every figure, by class too, is in {SLICES}.",
    )


def slice_tables(
    slices: pl.DataFrame, headline: Mapping[str, str], unit: str, least_labels: int, title: str
) -> list[Table]:
    """The slices by `unit`, such as `scene`, have a table of their own."""
    metrics = dict(list(headline.items())[:_MOST_METRICS])
    scored = (
        _shown(slices, least_labels)
        .drop_nulls(["labels", "predictions"])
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


def slice_charts(slices: pl.DataFrame, headline: Mapping[str, str]) -> Iterator[Chart]:
    """The first metrics of the headline, under each way to slice that has few enough parts.

    A figure that has a note, such as that its labels are too few, is marked as a warning.
    """
    key = pl.when(pl.col("slice").str.contains("=")).then(SLICE_KEY).otherwise(pl.lit("condition"))
    for label, metric in list(headline.items())[:_MOST_METRICS]:
        own = slices.filter(metric=metric).with_columns(key=key, name=_VALUE)
        for rows in own.filter(pl.len().over("key") <= _MOST_BARS).partition_by("key"):
            by, notes = rows["key"][0], list(rows["note"].str.replace(r": \d+$", "").fill_null(""))
            tones: list[Tone] = ["warning" if note else "neutral" for note in notes]
            bars = Series(label, list(rows["name"]), list(rows["value"]), hover=notes, tones=tones)
            yield Chart(f"{label} by {by}", "bar", by, label, [bars])


def _shown(slices: pl.DataFrame, least_labels: int) -> pl.DataFrame:
    """A figure from too few labels is left blank, so that it is not read as a bad one."""
    enough = least_labels <= _SIZE
    return slices.with_columns(value=pl.when(enough).then("value"), key=SLICE_KEY)


def _table(title: str, scored: pl.DataFrame, *, folded: bool = False) -> Table:
    rows = scored.drop("key").with_columns(pl.col("note").fill_null("")).head(_MOST_ROWS)
    return Table(title, rows.columns, rows.rows(), folded=folded)


def _distance_chart(slices: pl.DataFrame, wording: Wording) -> list[Chart]:
    aps = slices.filter(
        pl.col("metric") == pl.format(wording.class_metric, "class"), key="distance"
    )
    series = [
        Series(
            rows["class"][0], rows.select(_VALUE + " m").to_series().to_list(), list(rows["value"])
        )
        for rows in aps.partition_by("class")
        if rows["value"].is_not_null().any()
    ]
    title = f"{wording.class_title} by class and distance"
    return [Chart(title, "heatmap", "distance", "class", series)] if series else []


def _rate_chart(what: str, rows: pl.DataFrame, titles: Mapping[str, str], on: str) -> Chart:
    """`what` is "Recall" or "Precision"."""
    key, counted = rows["key"][0], "labels" if what == "Recall" else "predictions"
    bars = Series(
        what.lower(),
        rows.select(_VALUE).to_series().to_list(),
        rows["value"].to_list(),
        hover=[f"{count:,} {counted}" for count in rows[counted]],
    )
    return Chart(f"{what} by {key}", "bar", titles.get(key, key), f"{what.lower()} {on}", [bars])


def _own_table(slices: pl.DataFrame, names: Sequence[str]) -> list[Table]:
    if (own := slices.filter(_OVERALL, pl.col("metric").is_in(names))).is_empty():
        return []
    rows = own.pivot("metric", index="slice", values="value").head(_MOST_ROWS)
    return [Table("Your metrics by slice", rows.columns, rows.rows(), folded=True)]
