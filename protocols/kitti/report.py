"""KITTI's table, its curves, and the devkit's own output files."""

from collections import defaultdict
from collections.abc import Mapping
from itertools import product, zip_longest

import polars as pl

from highbeam.detection.recall_slots import SLOTS
from highbeam.protocols.kitti import settings as kitti
from highbeam.protocols.kitti.scores import Curves
from highbeam.schemas.display import Chart, Section, Series, Table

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
_RECALLS = [slot / (SLOTS - 1) for slot in range(SLOTS)]
_CURVE_SCHEMA = {
    **dict.fromkeys(("class", "metric", "difficulty"), pl.String),
    **dict.fromkeys(("recall", "precision", "score"), pl.Float64),
}


def precision_table(metrics: Mapping[str, float | None], settings: kitti.KittiSettings) -> Table:
    columns = [(level, average) for average in kitti.AVERAGES for level in kitti.DIFFICULTIES]
    return Table(
        "Average precision, in percent",
        ["class", "metric", "IoU", *(f"{level.title()} {average}" for level, average in columns)],
        [
            [
                name,
                _TITLES[metric],
                f"{settings.min_overlap(name, space):.2f}",
                *(metrics[kitti.metric_name(name, metric, *column)] for column in columns),
            ]
            for name, (metric, space) in product(kitti.CLASSES, kitti.MATCHED_BY.items())
        ],
        decimals=4,
    )


def curve_sections(curves: Curves) -> list[Section]:
    lines = defaultdict(list)
    for (name, metric, difficulty), curve in curves.items():
        lines[name, metric].append(Series(difficulty, _RECALLS, curve.slots.tolist()))
    charts = defaultdict(list)
    for (name, metric), series in lines.items():
        y_title = "Orientation similarity" if metric == "aos" else "Precision"
        charts[name].append(Chart(f"{name}, {_TITLES[metric]}", "line", "Recall", y_title, series))
    return [Section(f"{name} curves", items) for name, items in charts.items()]


def curve_files(curves: Curves) -> dict[str, bytes | pl.DataFrame]:
    """`curves.parquet`, and the devkit's `stats_*.txt` with a line of slots a difficulty."""
    stats: dict[str, bytes] = defaultdict(bytes)
    for (name, metric, _), curve in curves.items():
        line = "".join(f"{value:f} " for value in curve.slots)
        stats[f"stats_{name.lower()}_{_DEVKIT_NAMES[metric]}.txt"] += f"{line}\n".encode()
    rows = [
        (*key, *slot)
        for key, curve in curves.items()
        for slot in zip_longest(_RECALLS, curve.slots.tolist(), curve.cutoffs.tolist())
    ]
    return {"curves.parquet": pl.DataFrame(rows, _CURVE_SCHEMA, orient="row"), **stats}
