"""Recognising timestamps that are not one for each frame, in the stated unit."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from highbeam.detection.box_tables.logs import checks
from highbeam.detection.box_tables.logs.clock import nearest, surest
from highbeam.detection.box_tables.table import BoxTable
from highbeam.formats.tables.times import NS_PER_SECOND
from highbeam.schemas.checks import Finding

_PROBES, _LEAST_STEPS, _SUREST = 12, 8, 16
_LEAST_STEP_MS = 4
_MOMENT_MS, _REACH_M = 50, 2.0
"""Within such a moment, most objects stay within reach of where they were."""
_ROUND_S, _LEAST_ROWS = 20, 1000
"""A time that is cut to minutes, or to seven digits, is a multiple of the first."""
_SAME_OBJECT_M = 0.4


def check_spacing(table: BoxTable, *, labels: bool, by_stamp: bool) -> Finding:
    """`by_stamp` says that nothing but its timestamp puts a row in a frame."""
    frames = table.samples.drop_nulls(["scene", "time_ns"]).sort("scene", "time_ns")
    steps = frames.select(
        "sample", before=pl.col("sample").shift(), ms=pl.col("time_ns").diff().over("scene") / 1e6
    ).drop_nulls()
    signs = [*_merged(table, frames), *_in_parts(table, steps)] if by_stamp else []
    usual_ms = np.median(steps["ms"].to_numpy()) if steps.height >= _LEAST_STEPS else np.inf
    if labels and usual_ms < _LEAST_STEP_MS:
        signs.append(f"its frames are only {usual_ms:.3g} ms apart")
    return checks.FRAME_TIMES.found([f"{table.path}: {each}" for each in signs[:1]], examined=1)


def _merged(table: BoxTable, frames: pl.DataFrame) -> Iterator[str]:
    """No real clock that counts from 1970 gives only round times."""
    time, stamp = pl.col("time_ns"), pl.col("timestamp")
    whole, coarse, crowded = frames.select(
        whole=((time % NS_PER_SECOND == 0) & (time > 1e8 * NS_PER_SECOND)).all(),
        coarse=((time % (_ROUND_S * NS_PER_SECOND) == 0) | (stamp.cast(pl.Float32) == stamp)).all(),
        crowded=(pl.col("rows") >= _LEAST_ROWS).any(),
    ).row(0)
    if (
        frames.height
        and whole
        and ((coarse and crowded) or _repeats_objects(table, frames["sample"]))
    ):
        yield f"its times are rounded, so that many frames become one, as in {frames['sample'][0]}"


def _repeats_objects(table: BoxTable, frames: pl.Series) -> bool:
    """Whether most boxes have another of their class that is too close to be a neighbour."""
    probes = surest(table, frames.gather_every(max(len(frames) // _PROBES, 1)))
    boxes = pl.concat(map(_without_clutter, probes.values()))
    boxes = boxes.select("sample", "class", "x", "y").with_row_index()
    apart = sum((pl.col(name) - pl.col(f"{name}_right")) ** 2 for name in "xy")
    close = boxes.join(boxes, ["sample", "class"]).filter(
        pl.col("index") != pl.col("index_right"), apart < _SAME_OBJECT_M**2
    )
    return close["index"].n_unique() > boxes.height / 2


def _without_clutter(boxes: pl.DataFrame) -> pl.DataFrame:
    """Of one frame. What scores under half of its best comes and goes by chance."""
    if "score" not in boxes:
        return boxes
    score = pl.col("score")
    return boxes.filter((score >= score.max() - score.max().abs() / 2).fill_null(True))


def _in_parts(table: BoxTable, steps: pl.DataFrame) -> Iterator[str]:
    """Whole frames that are a moment apart show the same objects."""
    close = steps.filter(pl.col("ms") < _MOMENT_MS)
    if close.height < max(_LEAST_STEPS, steps.height / 5):
        return
    probes = close.gather_every(max(close.height // _PROBES, 1)).head(_PROBES)
    frames = surest(table, pl.concat([probes["before"], probes["sample"]]))
    found = {name: _without_clutter(rows)["x", "y"].to_numpy() for name, rows in frames.items()}
    both = (sorted((found[a], found[b]), key=len) for a, b, _ in probes.rows())
    differ = [
        (nearest(few[:_SUREST], many)[1] < _REACH_M).mean() < 0.25 for few, many in both if len(few)
    ]
    if len(differ) >= _LEAST_STEPS and np.mean(differ) >= 0.75:
        apart = f"{np.median(close['ms'].to_numpy()):.3g} ms apart"
        yield f"frames that are {apart} hold different objects, so they seem to be parts of one"
