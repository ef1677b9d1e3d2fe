"""The samples with the most errors, seen from above."""

from collections.abc import Mapping
from math import cos, sin
from typing import Any

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices
from highbeam.detection.protocol import Detection
from highbeam.detection.view import BOX, IS_LABEL
from highbeam.schemas.display import Chart, Section, Series

_SAMPLES_SHOWN = 6
# From the middle of the front, around the box, and in to the centre: the spoke shows the heading.
_OUTLINE = ((0.5, 0), (0.5, 0.5), (-0.5, 0.5), (-0.5, -0.5), (0.5, -0.5), (0.5, 0), (0, 0))


def worst_samples(
    detection: Detection[Any], records: pl.LazyFrame, samples: pl.DataFrame, errors: Indices
) -> Section:
    """`errors` counts each sample's false positives and misses at the operating score."""
    least, key = detection.settings.operating_score, detection.sample_key
    worst = np.argsort(-errors, kind="stable")[:_SAMPLES_SHOWN]
    shown = samples[worst[errors[worst] > 0]]
    boxes = (
        detection.view(records.filter(pl.col(key).is_in(shown[key].implode())), shown)
        .filter(IS_LABEL | (pl.col("score") >= least))
        .select("class", "kind", key, "row", "score", "hit", "match", "diagnosis", *BOX)
        .collect()
    )
    charts = [
        _chart(sample, detection.unit, boxes.filter(pl.col(key) == sample[key]))
        for sample in shown.iter_rows(named=True)
    ]
    note = (
        f"The most false positives and misses at score {least:g}, matching {detection.on}. "
        "Point at a box for its class, row and diagnosis."
    )
    return Section("Worst samples", charts, note)


def _chart(sample: Mapping[str, Any], unit: str, boxes: pl.DataFrame) -> Chart:
    labels, predictions = boxes.filter(IS_LABEL), boxes.filter(~IS_LABEL)
    hits, counted = predictions.filter("hit"), labels.drop_nulls("hit")
    found = pl.col("row").is_in(hits["match"].implode())
    groups = {
        "labels": counted.filter(found),
        "misses": counted.filter(~found),
        "hits": hits,
        "false positives": predictions.filter(hit=False),
    }
    if (ignored := boxes.filter(pl.col("hit").is_null())).height:
        groups["ignored"] = ignored
    return Chart(
        ", ".join(filter(None, [sample.get(unit), sample["sample"]])),
        "plan",
        "forward, metres",
        "left, metres",
        [*(_outlines(name, group) for name, group in groups.items()), Series("ego", [0], [0])],
        f"{groups['false positives'].height} false positives and {groups['misses'].height} misses.",
    )


def _outlines(name: str, boxes: pl.DataFrame) -> Series:
    xs: list[float | None] = []
    ys: list[float | None] = []
    hover: list[str] = []
    for box in boxes.drop_nulls(BOX).iter_rows(named=True):
        c, s = cos(box["heading"]), sin(box["heading"])
        corners = [(ahead * box["length"], left * box["width"]) for ahead, left in _OUTLINE]
        xs += [*(round(box["forward_m"] + u * c - v * s, 2) for u, v in corners), None]
        ys += [*(round(box["left_m"] + u * s + v * c, 2) for u, v in corners), None]
        score = None if box["score"] is None else f"score {box['score']:.2f}"
        text = ", ".join(filter(None, [box["class"], f"row {box['row']}", score, box["diagnosis"]]))
        hover += [text] * (len(_OUTLINE) + 1)
    return Series(name, xs, ys, hover=hover)
