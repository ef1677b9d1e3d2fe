"""The labels lost and gained between two runs, each in its sample from above."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import polars as pl

from highbeam.detection.report.birds_eye import drawn_boxes, plan_of
from highbeam.detection.slice_rules import apply_rules
from highbeam.detection.slices import partition_by
from highbeam.detection.view import IS_LABEL, Slicing, bands
from highbeam.schemas.abilities import Stored
from highbeam.schemas.comparison import LABELS
from highbeam.schemas.display import Cell, Entry, Explorer, TopView

if TYPE_CHECKING:
    from highbeam.detection.benchmark import BoxBenchmark

_MOST_LABELS, _WHOLE_SAMPLES, _AROUND_M = 2000, 20, 7.0
_KEY = ("class", "sample", "row")


def explore_labels(
    benchmark: BoxBenchmark[Any], labels: pl.DataFrame, runs: Mapping[str, Stored]
) -> Explorer:
    """`runs` are by name, the candidate last. Lost labels come first, so that none is cut from the
    list for a gained one, and among them the samples with most changes."""
    ranked = labels.sort(
        "outcome",
        pl.len().over("sample"),
        "sample",
        descending=[True, True, False],
        maintain_order=True,
    )
    listed = ranked.head(_MOST_LABELS).select(*_KEY, "outcome")
    shown = pl.col("sample").is_in(listed["sample"].implode())
    own = {
        name: (records.filter(shown).collect().lazy(), samples)
        for name, (records, samples) in runs.items()
    }
    rows = _describe(benchmark, listed, *list(own.values())[-1])
    which = "" if listed.height == labels.height else f"These are the first {listed.height:,}. "
    note = (
        f"A lost label was {benchmark.wording.found} in the baseline, and is not in the "
        f"candidate. Choose one to see it. Lost labels come first. "
        f"{which}All {labels.height:,} are in {LABELS}."
    )
    cells = {
        "change": pl.col("outcome"),
        "class": pl.col("class"),
        "distance, m": pl.col("distance").round(1),
        "candidate's error": pl.col("diagnosis").str.replace("_", " "),
    }
    if rows["unit"].is_not_null().any():
        cells[benchmark.unit] = pl.col("unit")
    cells |= {"sample token": pl.col("sample"), "row": pl.col("row")}
    entries = list(map(_entry, rows.select(**cells).iter_rows(), rows.iter_rows(named=True)))
    views = _views(benchmark, rows, own)
    filters, unlisted = ["change", "class", "slice", "distance"], labels.height - listed.height
    return Explorer("The labels", list(cells), filters, entries, views, note, unlisted)


def _entry(cells: Sequence[Cell], label: Mapping[str, Any]) -> Entry:
    band = [f"{label['band']} m"] if label["band"] else []
    filters = [[label["outcome"]], [label["class"]], label["slices"], band]
    forward, left = label["forward_m"], label["left_m"]
    place = None if forward is None else (round(forward, 2), round(left, 2))
    return Entry(cells, filters, label["sample"], place)


def _describe(
    benchmark: BoxBenchmark[Any], listed: pl.DataFrame, records: pl.LazyFrame, samples: pl.DataFrame
) -> pl.DataFrame:
    """Adds each label's place, diagnosis and unit, and the names of its slices."""
    sliced = apply_rules(benchmark, records, samples)
    slicings = [each for each in sliced.of_objects if each.key != "distance"]
    diagnosed = "diagnosis" in sliced.rows.collect_schema()
    described = sliced.rows.filter(IS_LABEL).select(
        *_KEY,
        "forward_m",
        "left_m",
        "distance",
        *(each.values.alias(each.column) for each in slicings),
        diagnosis=pl.col("diagnosis") if diagnosed else pl.lit(None, pl.String),
        band=bands(pl.col("distance"), benchmark.settings.distance_bands).cast(pl.String),
    )
    rows = listed.join(described.collect().unique(_KEY), list(_KEY), "left", maintain_order="left")
    owner = rows["sample"].cast(pl.Enum(samples["sample"])).to_physical()
    names = [_names(values.gather(owner), slicing) for slicing, values in sliced.of_samples]
    names += [_names(rows[each.column], each) for each in slicings]
    unit = samples.get_column(
        benchmark.unit, default=pl.Series(dtype=pl.String).clear(samples.height)
    )
    every = pl.concat_list(pl.lit(None, pl.String), *map(pl.lit, names)).list.drop_nulls()
    return rows.with_columns(unit=unit.gather(owner), slices=every)


def _names(values: pl.Series, slicing: Slicing) -> pl.Series:
    names, member_of = partition_by(values, slicing)
    return pl.Series([*names, None], dtype=pl.String).gather(member_of)


def _views(
    benchmark: BoxBenchmark[Any], rows: pl.DataFrame, runs: Mapping[str, Stored]
) -> dict[str, list[TopView]]:
    """To keep the page small, only the first samples are whole. The rest show the surroundings."""
    whole = rows["sample"].unique(maintain_order=True).head(_WHOLE_SAMPLES)
    centres = rows.select("sample", x="forward_m", y="left_m")
    near = ((pl.col("forward_m") - pl.col("x")) ** 2 + (pl.col("left_m") - pl.col("y")) ** 2).sqrt()
    views: dict[str, list[TopView]] = {sample: [] for sample in rows["sample"]}
    for name, stored in runs.items():
        boxes = drawn_boxes(benchmark, *stored, explained=True).with_row_index()
        close = boxes.join(centres, "sample").filter(near < _AROUND_M)["index"]
        kept = boxes.filter(
            pl.col("sample").is_in(whole.implode()) | pl.col("index").is_in(close.implode())
        )
        by_sample = kept.partition_by("sample", as_dict=True)
        for sample, plans in views.items():
            plan = plan_of(name, by_sample.get((sample,), kept.clear()))
            cropped = f"Only what lies within {_AROUND_M:g} m of a listed label is drawn."
            plans.append(plan if sample in whole else replace(plan, note=cropped, cropped=True))
    return views
