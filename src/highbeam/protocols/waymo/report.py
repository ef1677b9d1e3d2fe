"""Waymo's tables and curves, and the official tool's own lines."""

from collections.abc import Mapping
from itertools import product

from highbeam.detection.curves import Curve
from highbeam.protocols.waymo.settings import CLASSES, LEVELS, RANGES, metric_name
from highbeam.schemas.benchmark import Metrics, Scores
from highbeam.schemas.display import Chart, Section, Table

OFFICIAL_OUTPUT = "waymo_metrics.txt"
HEADLINE = {"mAPH L2": "maph_l2", "mAP L2": "map_l2", "mAPH L1": "maph_l1", "mAP L1": "map_l1"}

_FIGURES = list(product(LEVELS, ("ap", "aph")))


def present(
    metrics: Metrics, curves: Mapping[str, Mapping[tuple[str, int], Curve]], frames: int
) -> Scores:
    groups = {"all": "", **{each.ending[1:].replace("_", "-"): each.ending for each in RANGES}}
    table = Table(
        "By type and range",
        ["type", "range", *(f"{kind.upper()} L{level}" for level, kind in _FIGURES)],
        [
            [
                name,
                group,
                *(metrics[metric_name(kind, level, name, ending)] for level, kind in _FIGURES),
            ]
            for (group, ending), name in product(groups.items(), CLASSES)
        ],
        decimals=4,
    )
    charts = [
        Chart(
            f"{kind.upper()}, level {level}",
            "line",
            "recall",
            "precision" if kind == "ap" else "precision, weighted by heading",
            [_reached(own[kind, level]).series(name) for name, own in curves.items()],
        )
        for level, kind in _FIGURES
    ]
    text = official_lines(metrics, frames)
    return Scores(
        metrics,
        HEADLINE,
        [table],
        [Section("Precision and recall", charts)],
        {OFFICIAL_OUTPUT: text.encode()},
        text=text,
    )


def official_lines(metrics: Metrics, frames: int) -> str:
    """As `compute_detection_metrics_main` prints them. Frameworks read them by position."""

    def line(title: str, name: str, level: int, ending: str = "") -> str:
        ap, aph = (metrics[metric_name(kind, level, name, ending)] for kind in ("ap", "aph"))
        return f"{title}_LEVEL_{level}: [mAP {ap:g}] [mAPH {aph:g}]\n"

    by_type = (
        line(f"OBJECT_TYPE_TYPE_{n.upper()}", n, level) for n, level in product(CLASSES, LEVELS)
    )
    by_range = (
        line(
            f"RANGE_TYPE_{name.upper()}_[{low:g}, {high:g})".replace("inf", "+inf"),
            name,
            level,
            ending,
        )
        for name, (low, high, ending), level in product(CLASSES, RANGES, LEVELS)
    )
    return "".join([f"{frames} examples found.\n\n", *by_type, *by_range])


def _reached(curve: Curve) -> Curve:
    """The cut-offs at which something is found, from the highest."""
    return Curve(*(each[curve.recall > 0][::-1] for each in curve))
