"""Recognising a clock that is off by a constant.

Sensors tick at different moments, so a steady offset between paired frames proves nothing. The
evidence is that a shift pairs frames that do not pair now, or that the predictions pass through
the labels' positions at another time than the labels say.
"""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import polars as pl

from highbeam.detection.box_tables.logs import checks
from highbeam.detection.box_tables.logs.pairing import OFFSET_S, nearest_frames, within
from highbeam.detection.box_tables.table import BoxTable
from highbeam.detection.pairs import Floats
from highbeam.formats.tables.times import NS_PER_SECOND
from highbeam.schemas.checks import Finding

_PROBES, _LEAST_PROBES = 12, 5
_MOST_BOXES = 200
_WINDOWS_S = (1, 40)
"""The second holds the 18 s and 37 s by which GPS time and atomic time are ahead of UTC."""
_FAR_M = 3.0
_FAST_M_S, _CLEAR_WAY_M = 2.0, 0.3
"""A slower object tells the time only by a way that its jitter cannot explain."""
_LEAST_OFFSET_S, _SPREAD_S = 0.02, 0.05


def check_clock(
    truth: BoxTable,
    predictions: BoxTable,
    pairs: pl.DataFrame,
    tolerance_s: float,
    to_predictions: Callable[[pl.DataFrame], Floats],
) -> Finding:
    """`to_predictions` leads from the truth's frame to the predictions', at some pairs."""
    if 2 * pairs.height < truth.samples.height:
        late_s = _shift_that_pairs(truth.samples, predictions.samples, tolerance_s)
    else:
        probes = pairs.gather_every(max(pairs.height // _PROBES, 1)).head(_PROBES)
        late_s = _agreed(list(_lateness(truth, predictions, probes, to_predictions(probes))))
    lines = []
    if late_s is not None:
        side = "late" if late_s > 0 else "early"
        lines = [f"{predictions.path}: its times are about {abs(late_s):.3f} s too {side}"]
    return checks.CLOCK_OFFSET.found(lines, examined=1)


def _shift_that_pairs(
    labelled: pl.DataFrame, predicted: pl.DataFrame, tolerance_s: float
) -> float | None:
    """The usual distance to the nearest frame, or between the scenes' starts, if it pairs most."""
    starts = (
        each.group_by("scene").agg(pl.all().sort_by("time_ns").first())
        for each in (labelled, predicted)
    )
    for pairs in (nearest_frames(labelled, predicted), nearest_frames(*starts)):
        if (late_s := pairs.select(OFFSET_S.median()).item()) is not None:
            shifted = predicted.with_columns(pl.col("time_ns") - round(late_s * NS_PER_SECOND))
            if (
                within(nearest_frames(labelled, shifted), tolerance_s).height
                > 0.8 * labelled.height
            ):
                return float(late_s)
    return None


def _agreed(estimates: Sequence[float]) -> float | None:
    if len(estimates) < _LEAST_PROBES or abs(usual := np.median(estimates)) < _LEAST_OFFSET_S:
        return None
    close = np.abs(np.array(estimates) - usual) < min(abs(usual) / 2, _SPREAD_S)
    return float(usual) if close.mean() >= 0.75 else None


def _lateness(
    truth: BoxTable, predictions: BoxTable, probes: pl.DataFrame, transforms: Floats
) -> Iterator[float]:
    """For each probe in which something moves, how much later its labels are predicted."""
    labelled = _centres(truth, probes["sample"])
    for (sample, _, scene, time_ns, _), transform in zip(probes.rows(), transforms, strict=True):
        labels = (labelled[sample] @ transform[:3, :3].T + transform[:3, 3])[:, :2]
        if not len(labels) or np.isnan(labels).any():
            continue
        frames = predictions.samples.filter(scene=scene).sort("time_ns")
        frames = frames.select("sample", late_s=(pl.col("time_ns") - time_ns) / NS_PER_SECOND)
        for window_s in _WINDOWS_S:
            near = frames.filter(pl.col("late_s").abs() <= window_s)
            found = [each[:, :2] for each in _centres(predictions, near["sample"]).values()]
            costs = np.array([nearest(labels, each)[1].clip(max=_FAR_M).mean() for each in found])
            if costs.min(initial=_FAR_M) < 0.7 * _FAR_M:
                times, best = near["late_s"].to_numpy(), costs.argmin()
                # Beyond the window's edge, a frame may fit better still.
                if 0 < best < len(times) - 1 or abs(times[best]) < window_s / 2:
                    yield from _passing_time(labels, found, times, costs)
                    break


def _passing_time(
    labels: Floats, frames: Sequence[Floats], times: Floats, costs: Floats
) -> Iterator[float]:
    """From the frame that fits best, and each object's steady motion through its two neighbours."""
    paired, best = int(np.abs(times).argmin()), int(costs.argmin())
    best = best if costs[best] < 0.7 * costs[paired] else paired
    if not 0 < best < len(frames) - 1:
        return
    here, apart = nearest(labels, frames[best])
    earlier, later = (
        (nearest(here, frames[n])[0] - here) / (times[n] - times[best])
        for n in (best - 1, best + 1)
    )
    velocity = (earlier + later) / 2
    speed = np.hypot(*velocity.T)
    moves = (speed > _FAST_M_S) | (speed * abs(times[best]) > _CLEAR_WAY_M)
    steady = (apart < _FAR_M) & moves & (np.hypot(*(later - earlier).T) < speed / 2)
    if steady.any():
        ahead_s = ((labels - here) * velocity).sum(axis=1)[steady] / speed[steady] ** 2
        yield float(times[best] + np.median(ahead_s))


def surest(table: BoxTable, frames: pl.Series) -> dict[str, pl.DataFrame]:
    """By frame, its boxes that have a place, by falling score."""
    rows = table.index.part(frames.to_list()).read()
    rows = rows.filter(pl.all_horizontal(pl.col(*"xyz").is_finite()))
    if "score" in rows:
        rows = rows.sort("score", descending=True, nulls_last=True, maintain_order=True)
    found = rows.partition_by("sample", as_dict=True)
    return {name: found.get((name,), rows.clear()).head(_MOST_BOXES) for name in frames}


def _centres(table: BoxTable, frames: pl.Series) -> dict[str, Floats]:
    return {name: rows.select(*"xyz").to_numpy() for name, rows in surest(table, frames).items()}


def nearest(points: Floats, others: Floats) -> tuple[Floats, Floats]:
    """For each point, the nearest of `others` and its distance. With none, that is far away."""
    if not len(others):
        return np.full_like(points, np.nan), np.full(len(points), _FAR_M)
    apart = np.hypot(*(points[:, None] - others).transpose(2, 0, 1))
    return others[apart.argmin(axis=1)], apart.min(axis=1)
