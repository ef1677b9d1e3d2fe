"""KITTI's table, its curves, and the devkit's own output files."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import product
from math import inf

import polars as pl

from highbeam.detection.curves import Curve
from highbeam.protocols.kitti import settings as kitti
from highbeam.schemas.benchmark import Metrics, Scores
from highbeam.schemas.display import Chart, Section, Table

ClassCurves = Mapping[tuple[str, str], Curve]
"""By metric and difficulty."""
Curves = Mapping[tuple[str, str, str], Curve]
"""By class, metric and difficulty."""

HEADLINE = {
    f"{name} 3D AP, moderate, R40": kitti.metric_name(name, "3d", "moderate", "R40")
    for name in kitti.CLASSES
}

_TITLES = {"image": "2D", "aos": "AOS", "bev": "BEV", "3d": "3D"}
_DEVKIT_NAMES = {
    "image": "detection",
    "aos": "orientation",
    "bev": "detection_ground",
    "3d": "detection_3d",
}
_CURVE_SCHEMA = {
    **dict.fromkeys(("class", "metric", "difficulty"), pl.String),
    **dict.fromkeys(("recall", "precision", "score"), pl.Float64),
}


def present(
    metrics: Metrics, by_class: Mapping[str, ClassCurves], settings: kitti.KittiSettings
) -> Scores:
    curves = {
        key: by_class[key[0]][key[1:]]
        for key in product(kitti.CLASSES, kitti.MATCHED_BY, kitti.DIFFICULTIES)
        if metrics[kitti.metric_name(*key, "R40")] is not None
    }
    own = {key: curve for key, curve in curves.items() if not key[1].endswith(kitti.LOOSE)}
    return Scores(
        metrics,
        headline=HEADLINE,
        tables=[precision_table(metrics, settings)],
        sections=curve_sections(own),
        files={"curves.parquet": curve_table(own), **devkit_files(curves)},
    )


def precision_table(metrics: Metrics, settings: kitti.KittiSettings) -> Table:
    columns = [(level, average) for average in kitti.AVERAGES for level in kitti.DIFFICULTIES]
    return Table(
        "Average precision, in percent",
        ["class", "metric", "IoU", *(f"{level.title()} {average}" for level, average in columns)],
        [
            [
                name,
                _TITLES[metric.removesuffix(ending)],
                (ending[1:] or settings.overlaps)
                if name == kitti.OVERALL
                else f"{settings.min_overlap(name, space, ending):.2f}",
                *(metrics[kitti.metric_name(name, metric, *column)] for column in columns),
            ]
            for name in (*kitti.CLASSES, kitti.OVERALL)
            for metric, (space, ending) in kitti.MATCHED_BY.items()
            if ending[1:] != settings.overlaps
        ],
        decimals=4,
    )


def curve_sections(curves: Curves) -> list[Section]:
    lines = defaultdict(list)
    for (name, metric, difficulty), curve in curves.items():
        lines[name, metric].append(curve.series(difficulty))
    charts = defaultdict(list)
    for (name, metric), series in lines.items():
        y_title = "orientation similarity" if metric == "aos" else "precision"
        charts[name].append(Chart(f"{name}, {_TITLES[metric]}", "line", "recall", y_title, series))
    return [Section(f"{name} curves", items) for name, items in charts.items()]


def curve_table(curves: Curves) -> pl.DataFrame:
    rows = [(*key, *slot) for key, curve in curves.items() for slot in zip(*curve, strict=True)]
    table = pl.DataFrame(rows, _CURVE_SCHEMA, orient="row")
    return table.with_columns(pl.col("score").replace(inf, None))


def devkit_files(curves: Curves) -> dict[str, bytes]:
    """`stats_*.txt`, with one line of slots per difficulty."""
    stats: dict[str, bytes] = defaultdict(bytes)
    for (name, metric, _), curve in curves.items():
        ending = kitti.MATCHED_BY[metric][1]
        file = f"stats_{name.lower()}_{_DEVKIT_NAMES[metric.removesuffix(ending)]}.txt"
        line = "".join(f"{value:f} " for value in curve.precision)
        stats[f"loose/{file}" if ending else file] += f"{line}\n".encode()
    return stats
