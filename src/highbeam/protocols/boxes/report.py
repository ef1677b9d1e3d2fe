"""The tables and curves of a run on oriented boxes."""

from collections.abc import Mapping
from typing import NamedTuple

from highbeam.detection.curves import Curve
from highbeam.detection.operating_points import OperatingPoint
from highbeam.protocols.boxes.settings import ERRORS, BoxSettings
from highbeam.schemas.display import Cell, Chart, Section, Table

_INTERPOLATIONS = {"all": "all recall points", "r11": "11 recall slots", "r40": "40 recall slots"}
_MAX_CURVES = 20


class ClassSummary(NamedTuple):
    """The counted labels and the predictions. By suffix, a curve and the counts at any score."""

    labels: int
    predictions: int
    curves: Mapping[str, Curve]
    counts: Mapping[str, OperatingPoint]


def precision_table(
    metrics: Mapping[str, float | None],
    summaries: Mapping[str, ClassSummary],
    settings: BoxSettings,
) -> Table:
    by_class, suffixes = settings.by_class or {}, settings.suffixes
    errors = [error.upper() for error in ERRORS * settings.errors]
    headed = suffixes[:1] * settings.errors
    rows: list[list[Cell]] = []
    for name, summary in summaries.items():
        threshold = [f"{by_class[name]:g}"] if by_class else []
        values = [metrics[f"AP/{name}{suffix}"] for suffix in suffixes]
        values += [metrics[f"APH/{name}{suffix}"] for suffix in headed]
        values += [metrics[f"{error}/{name}"] for error in errors]
        rows.append([name, summary.labels, summary.predictions, *threshold, *values])
    rows.append(
        [
            "all classes",
            sum(summary.labels for summary in summaries.values()),
            sum(summary.predictions for summary in summaries.values()),
            *([None] if by_class else []),
            *(metrics[f"mAP{suffix}"] for suffix in suffixes),
            *(metrics[f"mAPH{suffix}"] for suffix in headed),
            *(metrics[f"m{error}"] for error in errors),
        ]
    )
    return Table(
        f"Average precision over {_INTERPOLATIONS[settings.interpolation]}",
        [
            "class",
            "labels",
            "predictions",
            *(["metres" if settings.by_distance else "IoU"] if by_class else []),
        ]
        + [f"AP{suffix}" for suffix in suffixes]
        + [f"APH{suffix}" for suffix in headed]
        + errors,
        rows,
        decimals=4,
    )


def curve_sections(summaries: Mapping[str, ClassSummary], settings: BoxSettings) -> list[Section]:
    labelled = {name: summary for name, summary in summaries.items() if summary.labels}
    drawn = sorted(sorted(labelled, key=lambda name: -labelled[name].labels)[:_MAX_CURVES])
    charts, tables = [], []
    for suffix in settings.suffixes:
        measure = "Distance below" if settings.by_distance else "IoU above"
        title = f"{measure} {suffix[1:] or 'the threshold of the class'}"
        curves = {name: labelled[name].curves[suffix] for name in drawn}
        series = [curve.series(name) for name, curve in curves.items()]
        charts.append(Chart(title, "line", "recall", "precision", series))
        tables.append(_outcome_table(title, summaries, suffix))
    note = f"The {_MAX_CURVES} classes with most labels." if len(labelled) > len(drawn) else ""
    return [Section("Precision and recall", charts, note), Section("Hits and misses", tables)]


def _outcome_table(title: str, summaries: Mapping[str, ClassSummary], suffix: str) -> Table:
    rows: list[list[Cell]] = []
    for name, summary in summaries.items():
        at = summary.counts[suffix]
        excused = summary.predictions - at.hits - at.false_positives
        rows.append([name, at.hits, at.misses, at.false_positives, excused, at.recall])
    columns = ["class", "found", "missed", "false positives", "on ignore regions", "recall"]
    return Table(title, columns, rows)
