"""A tracking result as its metrics, slices, tables and pictures."""

from collections.abc import Iterator, Mapping, Sequence
from math import isnan

import numpy as np
import polars as pl

from highbeam.detection.curves import score_texts
from highbeam.detection.report.slices import slice_tables
from highbeam.detection.scoring import LABELS, PREDICTIONS, ByClass
from highbeam.detection.slice_table import noting_few_labels, slice_rows
from highbeam.detection.view import IS_LABEL
from highbeam.protocols.nuscenes_tracking import scores
from highbeam.protocols.nuscenes_tracking.checks import UNSLICED_TAG
from highbeam.protocols.nuscenes_tracking.devkit_files import devkit_files
from highbeam.protocols.nuscenes_tracking.reading import sample_columns
from highbeam.protocols.nuscenes_tracking.records import MATCH, MISS, SWITCH
from highbeam.protocols.nuscenes_tracking.scores import ClassResult, Curves
from highbeam.protocols.nuscenes_tracking.settings import TrackingSettings
from highbeam.schemas.benchmark import Scores, Totals
from highbeam.schemas.checks import Finding
from highbeam.schemas.display import Cell, Chart, Section, Series, Table, TopView, Trail
from highbeam.schemas.slices import SLICES

Results = Mapping[str, ClassResult]

_HEADLINE = {
    "AMOTA": "amota",
    "AMOTP": "amotp",
    "MOTA": "mota",
    "Recall": "recall",
}
_FIGURES = ("amota", "amotp", "recall", "mota", "motp")
_COUNTS = ("gt", "fp", "fn", "ids", "frag", "mt", "ml")
_CURVES = {"motar": "MOTAR", "mota": "MOTA", "motp": "MOTP, metres", "ids": "Switches"}
_TRACKS_SHOWN, _MOST_FRAMES = 6, 200


def finish(found: Results, totals: Totals, settings: TrackingSettings) -> Scores:
    names = list(scores.scene_slices(totals.samples, settings))
    absent = _no_records(1 + len(names), settings)
    results = {name: found.get(name, absent) for name in sorted(settings.classes)}
    by_class = {name: each.curves.metrics(settings) for name, each in results.items()}
    values = {name: float(each[0]) for name, each in scores.named_metrics(by_class).items()}
    metrics = {name: None if isnan(value) else value for name, value in values.items()}
    slices = _slices(names, results, by_class, settings)
    tables = slice_tables(slices, _HEADLINE, "scene", settings.min_slice_labels, "Conditions")
    return Scores(
        metrics,
        _HEADLINE,
        tables=[_class_table(metrics, results)],
        sections=[
            Section("Slices", tables, f"Every figure, by class too, is in {SLICES}."),
            Section("By target recall", list(_charts(results, settings))),
        ],
        files={**devkit_files(values, results, totals.facts["meta"], settings), SLICES: slices},
        findings=[_check_tags(totals.samples, settings)],
    )


def _no_records(rows: int, settings: TrackingSettings) -> ClassResult:
    unknown = np.full((rows, settings.num_thresholds), np.nan)
    curves = Curves(unknown, dict.fromkeys(scores.AT_A_THRESHOLD, unknown))
    return ClassResult(curves, np.zeros(rows), np.zeros(rows), has_hits=False)


def _slices(
    names: Sequence[str],
    results: Results,
    by_class: Mapping[str, Mapping[str, np.ndarray]],
    settings: TrackingSettings,
) -> pl.DataFrame:
    counts = {
        n: {LABELS: each.labels, PREDICTIONS: each.predictions} for n, each in results.items()
    }
    pooled = {
        key: np.sum([each[key] for each in counts.values()], 0) for key in (LABELS, PREDICTIONS)
    }
    figures: ByClass = {None: scores.over_classes(by_class) | pooled}
    for name, own in by_class.items():
        figures[name] = {f"{key}_{name}": values for key, values in own.items()} | counts[name]
    of_slices: ByClass = {
        name: {k: values[1:] for k, values in own.items()} for name, own in figures.items()
    }
    table = slice_rows(names, of_slices, "are left out")
    known = pl.when(pl.col("labels") > 0).then(pl.col("value").fill_nan(None))
    return noting_few_labels(table.with_columns(known), settings.min_slice_labels)


def _check_tags(samples: pl.DataFrame, settings: TrackingSettings) -> Finding:
    given = [key for key in sample_columns(settings) if samples[key].is_not_null().any()]
    unused = sorted(set(given) - set(scores.slice_columns(samples, settings)))
    return UNSLICED_TAG.found(unused, examined=len(given))


def _class_table(metrics: Mapping[str, float | None], results: Results) -> Table:
    def row(name: str, curves: Curves) -> list[Cell]:
        counts = (metrics[f"{key}_{name}"] for key in _COUNTS)
        threshold = float(curves.thresholds[0, curves.best[0, 0]])
        return [
            name,
            *(metrics[f"{key}_{name}"] for key in _FIGURES),
            *(None if count is None else int(count) for count in counts),
            None if isnan(threshold) else threshold,
        ]

    return Table(
        "Per class",
        ["class", *map(str.upper, _FIGURES + _COUNTS), "score"],
        [row(name, each.curves) for name, each in results.items()],
        note="All but AMOTA and AMOTP are read at the score that gives the class its best MOTA.",
    )


def _charts(results: Results, settings: TrackingSettings) -> Iterator[Chart]:
    for key, title in _CURVES.items():
        series = []
        for name, each in results.items():
            thresholds, values = each.curves.thresholds[0], each.curves.figures[key][0]
            if len(reached := np.flatnonzero(~np.isnan(thresholds))[::-1]):
                recalls = settings.target_recalls[reached].tolist()
                hover = score_texts(thresholds[reached])
                series.append(Series(name, recalls, values[reached].tolist(), hover=hover))
        if series:
            yield Chart(title.partition(",")[0], "line", "target recall", title, series)


def worst_tracks(records: pl.LazyFrame) -> list[Section]:
    keys, event = ["scene", "class", "label_track"], pl.col("event")
    labels = records.filter(IS_LABEL).drop("history")
    worst = (
        labels.group_by(keys)
        .agg(switches=(event == SWITCH).sum(), misses=(event == MISS).sum())
        .filter(pl.col("switches") + pl.col("misses") > 0)
        .sort("switches", "misses", *keys, descending=[True, True, False, False, False])
        .head(_TRACKS_SHOWN)
    )
    boxes = worst.join(labels, keys, maintain_order="left_right").collect()
    note = (
        "The labelled objects with the most switches, and then the most misses. Each dot is a "
        "frame, with north up. Point at one for its sample and the predicted id."
    )
    items = [item for track in boxes.partition_by(keys) for item in (_plan(track), _course(track))]
    return [Section("Worst tracks", items, note)]


def _course(track: pl.DataFrame) -> Chart:
    """What followed the object in each frame. From above, a parked one is a single dot."""
    track = track.head(_MOST_FRAMES)
    frames, samples = list(range(1, track.height + 1)), track["sample"].to_list()

    def line(name: str, when: pl.Expr, height: pl.Expr) -> Series:
        heights = track.select(pl.when(when).then(height)).to_series().to_list()
        return Series(name, frames, heights, hover=samples)

    partners = track["predicted_track"].drop_nulls().unique(maintain_order=True)
    series = [
        line(f"id {each}", pl.col("predicted_track") == each, pl.col("distance_m"))
        for each in partners
    ]
    if missed := list((track["event"] == MISS).arg_true()):
        hover = [samples[n] for n in missed]
        series.append(Series("missed", [frames[n] for n in missed], (), hover=hover))
    return Chart("The same over time", "line", "frame", "metres to the predicted box", series)


def _plan(track: pl.DataFrame) -> TopView:
    first = track.row(0, named=True)
    partner = pl.when(pl.col("event") != MISS).then(pl.format("id {}", "predicted_track"))
    words = [pl.format("frame {}", pl.int_range(1, pl.len() + 1)), "sample", partner]
    north, west = (pl.col("y") - first["y"]).round(2), (first["x"] - pl.col("x")).round(2)
    text = pl.concat_str(words, separator=", ", ignore_nulls=True)
    points = track.select("event", north=north, west=west, text=text).head(_MOST_FRAMES)
    counts = {name: int((track["event"] == name).sum()) for name in (MATCH, SWITCH, MISS)}
    return TopView(
        f"{first['scene']}, {first['class']} {first['label_track']}",
        [],
        f"Matched: {counts[MATCH]:,}. Switches: {counts[SWITCH]:,}. Missed: {counts[MISS]:,}.",
        trails=[Trail(points.rows())],
        vehicle=False,
    )
