"""How the frames were paired by time, for the terminal and the page."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from highbeam.detection.box_tables.logs.pairing import OFFSET_S
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.display import Cell, Chart, Section, Series, Table

PAIRING = "pairing"
"""The key in a run's facts."""

_BARS = 20
_COUNTS = {
    "labelled": "labelled frames",
    "unpaired": "labelled frames without a predicted one",
    "predicted": "predicted frames",
    "unused": "predicted frames that are not scored",
}


def describe_pairs(
    labelled: int, predicted: int, pairs: pl.DataFrame, tolerance_s: float
) -> dict[str, Any]:
    offsets_ms, reach_ms = 1000 * pairs.select(OFFSET_S).to_numpy()[:, 0], 1000 * tolerance_s
    counts, edges = np.histogram(offsets_ms.clip(-reach_ms, reach_ms), _BARS, (-reach_ms, reach_ms))
    return {
        "labelled": labelled,
        "unpaired": labelled - pairs.height,
        "predicted": predicted,
        "unused": predicted - pairs["frame"].n_unique(),
        "offsets_ms": np.quantile(offsets_ms, [0, 0.5, 1]).tolist() if pairs.height else [None] * 3,
        "bars_ms": ((edges[1:] + edges[:-1]) / 2).tolist(),
        "bars": counts.tolist(),
    }


def pairing_tables(totals: Totals) -> list[Table]:
    """None where the frames were paired by `sample`."""
    facts: Mapping[str, Any] = totals.facts.get(PAIRING, {})
    if not facts:
        return []
    rows: list[list[Cell]] = [[title, facts[key]] for key, title in _COUNTS.items()]
    offsets = zip(("least", "median", "greatest"), facts["offsets_ms"], strict=True)
    rows += [[f"{name} offset, ms", value] for name, value in offsets]
    note = "An offset is a predicted frame's time less that of its labelled frame."
    return [Table("Frames paired by time", ["", "value"], rows, decimals=1, note=note)]


def pairing_sections(totals: Totals) -> list[Section]:
    if not (facts := totals.facts.get(PAIRING)):
        return []
    bars = Series("frames", [f"{each:.3g}" for each in facts["bars_ms"]], facts["bars"])
    chart = Chart("How much later the predicted frame is", "bar", "offset, ms", "frames", [bars])
    return [Section("Offsets in time", [chart])]
