"""A tracker's figures as tables and charts."""

from collections.abc import Iterator, Mapping

import polars as pl

from highbeam.detection.pairs import Floats
from highbeam.schemas.benchmark import Metrics
from highbeam.schemas.display import Cell, Chart, Section, Series, Table
from highbeam.schemas.slices import SLICES
from highbeam.tracking import hota, tallies
from highbeam.tracking.scoring import Scorer
from highbeam.tracking.slicing import WHOLE
from highbeam.tracking.tallies import COUNTS

_TABLES = {
    "HOTA": ("HOTA", "DetA", "AssA", "DetRe", "DetPr", "AssRe", "AssPr", "LocA"),
    "CLEAR and Identity": ("MOTA", "MOTP", "IDF1", *COUNTS, "first_found_s", "longest_gap_s"),
}
_IN_SLICES = ("HOTA", "DetRe", "DetPr", "AssA", "MOTA", "IDSW", "first_found_s", "longest_gap_s")
_MOST_ROWS = 2000


def class_tables(metrics: Metrics, scorer: Scorer) -> Iterator[Table]:
    endings = {name: f"/{name}" for name in scorer.classes}
    if scorer.pooled and len(endings) > 1:
        endings = {"all classes": ""} | endings
    for title, names in _TABLES.items():
        rows = [
            [label, *(_cell(name, metrics[name + ending]) for name in names)]
            for label, ending in endings.items()
        ]
        yield Table(title, ["class", *names], rows)


def slices_section(slices: pl.DataFrame, scorer: Scorer) -> Section:
    """A figure from too few labels is left blank, so that it is not read as a bad one."""
    few = (pl.col("labels") < scorer.settings.min_slice_labels).fill_null(False)
    slices = slices.with_columns(pl.when(~few).then("value"), pl.col("note").fill_null(""))
    tables = []
    for name in [None] if scorer.pooled else scorer.classes:
        ending, of = ("", "") if name is None else (f"/{name}", f" of {name}")
        figures = {n: pl.col("value").filter(metric=n + ending).first() for n in _IN_SLICES}
        rows = (
            slices.filter(pl.col("class").eq_missing(name))
            .group_by("slice", maintain_order=True)
            .agg(**figures, labels=pl.first("labels"), note=pl.first("note"))
            .with_columns(pl.col("IDSW").cast(pl.Int64))
        )
        is_scene = pl.col("slice").str.starts_with("scene=")
        scenes = rows.filter(is_scene).sort("HOTA", "slice", nulls_last=True)
        tables += [
            _table(f"Conditions and objects{of}", rows.filter(~is_scene), folded=False),
            _table(f"Scenes{of}, lowest HOTA first", scenes, folded=True),
        ]
    note = (
        "The tracks are matched once, on whole scenes, and a slice has its share of that result. "
        "A slice by a property that predictions lack has no figure that needs false positives. "
        f"Every figure, by class too, is in {SLICES}."
    )
    return Section("Slices", [table for table in tables if table.rows], note)


def thresholds_section(scorer: Scorer) -> Section:
    sums = {name: tallies.named(scorer.sums(name, [WHOLE])) for name in scorer.classes}
    curves = {name: hota.curves(own) for name, own in sums.items() if own["labels"][0]}
    charts = [_chart(metric, curves) for metric in ("DetA", "AssA") if curves]
    note = (
        "Each metric is the mean of its curve. A match needs at least the threshold's similarity."
    )
    return Section("By threshold", charts, note)


def _chart(metric: str, curves: Mapping[str, Mapping[str, Floats]]) -> Chart:
    thresholds = hota.ALPHAS.round(2).tolist()
    series = [Series(n, thresholds, own[metric][0].tolist()) for n, own in curves.items()]
    return Chart(metric, "line", "threshold", metric, series)


def _table(title: str, rows: pl.DataFrame, *, folded: bool) -> Table:
    rows = rows.select(each.name for each in rows if each.null_count() < len(each))
    return Table(title, rows.columns, rows.head(_MOST_ROWS).rows(), folded=folded)


def _cell(metric: str, value: float | None) -> Cell:
    return int(value) if value is not None and metric in COUNTS else value
