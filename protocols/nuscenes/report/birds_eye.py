"""The samples with the most errors, seen from above."""

from collections.abc import Mapping
from math import cos, isfinite, sin
from typing import Any

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes.columns import match_column
from highbeam.protocols.nuscenes.result import ClassResult
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.schemas.benchmark import Job, Totals
from highbeam.schemas.display import Chart, Section, Series

_SAMPLES_SHOWN = 6
_GEOMETRY = ("x", "y", "width", "length", "yaw")
# From the middle of the front, around the box, and in to the centre: the spoke shows the heading.
_OUTLINE = ((0.5, 0), (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5), (0.5, 0), (0, 0))


def worst_samples(
    job: Job[NuScenesSettings],
    records: pl.LazyFrame,
    results: Mapping[str, ClassResult],
    totals: Totals,
) -> list[Section]:
    settings = job.settings
    errors = np.sum([each.analysis.errors_by_sample for each in results.values()], axis=0)
    worst = [row for row in np.argsort(-errors, kind="stable")[:_SAMPLES_SHOWN] if errors[row]]
    shown = totals.samples[[int(row) for row in worst]]
    match = match_column(settings.dist_th_tp)
    boxes = (
        records.filter(pl.col("position").is_in(shown["position"].implode()))
        .filter(pl.col("score").fill_null(np.inf) >= settings.operating_score)
        .select("class", "kind", "position", "row", "score", "diagnosis", *_GEOMETRY, match=match)
        .collect()
    )
    charts = [
        _chart(sample, boxes.filter(position=sample["position"]))
        for sample in shown.iter_rows(named=True)
    ]
    note = (
        f"The most false positives and misses at score {settings.operating_score:g}, matching "
        f"within {settings.dist_th_tp:g} m. Point at a box for its class, row and diagnosis."
    )
    return [Section("Worst samples", charts, note)]


def _chart(sample: Mapping[str, Any], boxes: pl.DataFrame) -> Chart:
    labels, predictions = boxes.filter(kind="label"), boxes.filter(kind="prediction")
    hits = predictions.filter(pl.col("match").is_not_null())
    found = pl.col("row").is_in(hits["match"].implode())
    groups = {
        "labels": labels.filter(found),
        "misses": labels.filter(~found),
        "hits": hits,
        "false positives": predictions.filter(pl.col("match").is_null()),
    }
    ego = (sample["ego_x"], sample["ego_y"]) if isfinite(sample["ego_x"]) else (0.0, 0.0)
    title = ", ".join(filter(None, [sample["scene"], sample["sample"]]))
    return Chart(
        title,
        "plan",
        "x from the vehicle, metres",
        "y from the vehicle, metres",
        [*(_outlines(name, group, ego) for name, group in groups.items()), Series("ego", [0], [0])],
        f"{groups['false positives'].height} false positives and {groups['misses'].height} misses.",
    )


def _outlines(name: str, boxes: pl.DataFrame, ego: tuple[float, float]) -> Series:
    xs: list[float | None] = []
    ys: list[float | None] = []
    hover: list[str] = []
    for box in boxes.iter_rows(named=True):
        c, s = cos(box["yaw"]), sin(box["yaw"])
        corners = [(ahead * box["length"], left * box["width"]) for ahead, left in _OUTLINE]
        xs += [*(round(box["x"] - ego[0] + u * c - v * s, 2) for u, v in corners), None]
        ys += [*(round(box["y"] - ego[1] + u * s + v * c, 2) for u, v in corners), None]
        score = None if box["score"] is None else f"score {box['score']:.2f}"
        text = ", ".join(filter(None, [box["class"], f"row {box['row']}", score, box["diagnosis"]]))
        hover += [text] * (len(_OUTLINE) + 1)
    return Series(name, xs, ys, hover=hover)
