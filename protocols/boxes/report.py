"""The tables and curves of a run on oriented boxes."""

from collections.abc import Mapping

from highbeam.protocols.boxes.scores import CURVE_RECALLS, ClassSummary
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.schemas.display import Cell, Chart, Section, Series, Table

_INTERPOLATIONS = {"all": "all recall points", "r11": "11 recall slots", "r40": "40 recall slots"}
_MAX_CURVES = 20


def precision_table(
    metrics: Mapping[str, float | None],
    summaries: Mapping[str, ClassSummary],
    settings: BoxSettings,
) -> Table:
    by_class, suffixes = settings.iou_per_class or {}, settings.suffixes
    rows: list[list[Cell]] = []
    for name in by_class or summaries:
        summary = summaries.get(name, ClassSummary(0, 0, {}))
        threshold = [f"{by_class[name]:g}"] if by_class else []
        values = (metrics[f"AP/{name}{suffix}"] for suffix in suffixes)
        rows.append([name, summary.labels, summary.predictions, *threshold, *values])
    rows.append(
        [
            "all classes",
            sum(summary.labels for summary in summaries.values()),
            sum(summary.predictions for summary in summaries.values()),
            *([None] if by_class else []),
            *(metrics[f"mAP{suffix}"] for suffix in suffixes),
        ]
    )
    return Table(
        f"Average precision over {_INTERPOLATIONS[settings.interpolation]}",
        ["class", "labels", "predictions", *(["IoU"] if by_class else [])]
        + [f"AP{suffix}" for suffix in suffixes],
        rows,
        decimals=4,
    )


def curve_sections(summaries: Mapping[str, ClassSummary], settings: BoxSettings) -> list[Section]:
    labelled = {name: summary for name, summary in summaries.items() if summary.labels}
    drawn = sorted(sorted(labelled, key=lambda name: -labelled[name].labels)[:_MAX_CURVES])
    charts, tables = [], []
    for suffix in settings.suffixes:
        title = f"IoU above {suffix[1:] or 'the threshold of the class'}"
        series = [
            Series(name, CURVE_RECALLS.tolist(), labelled[name].curves[suffix].precision.tolist())
            for name in drawn
        ]
        charts.append(Chart(title, "line", "recall", "precision", series))
        tables.append(_outcome_table(title, summaries, suffix))
    note = f"The {_MAX_CURVES} classes with most labels." if len(labelled) > len(drawn) else ""
    return [Section("Precision and recall", charts, note), Section("Hits and misses", tables)]


def _outcome_table(title: str, summaries: Mapping[str, ClassSummary], suffix: str) -> Table:
    rows: list[list[Cell]] = []
    for name, summary in summaries.items():
        curve = summary.curves[suffix]
        found, false = curve.true_positives, curve.false_positives
        recall = found / summary.labels if summary.labels else None
        excused = summary.predictions - found - false
        rows.append([name, found, summary.labels - found, false, excused, recall])
    columns = ["class", "found", "missed", "false positives", "on ignore regions", "recall"]
    return Table(title, columns, rows)
