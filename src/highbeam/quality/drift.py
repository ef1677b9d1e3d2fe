"""How far a profile may move from a good run's: as drift, and as a suite to start from."""

import re
from collections.abc import Iterator
from itertools import groupby
from math import sqrt
from typing import Any, NamedTuple

import polars as pl

from highbeam.quality.expectations import BETWEEN
from highbeam.quality.profiling import SIDES
from highbeam.schemas.profile import CLASSES, METRICS, SAMPLES, Profile

_ENOUGH = 20
"""With fewer objects, a class's medians and shares are too noisy to judge."""
_COUNT_FACTORS = {"labels": 1.25, "predictions": 1.5}
_MEDIAN_FACTORS = {"score": 5.0, "speed": 3.0}
_MEDIAN_FACTOR = 1.5
"""A count or a median may grow or shrink by its factor. This one is for the other medians."""
_SLOW_M_S = 1.0
"""A median speed may move by this much more, since a factor leaves no room near zero."""
_SHARE = 0.3
"""How far the share of a class that is dropped, or has an unknown value, may move."""
_EMPTY_SHARE = 0.1
"""How far the number of samples, and the share of empty ones, may move."""
_MEDIAN = re.compile(r"(?:(label|prediction)_)?(\w+)_median")


class Bound(NamedTuple):
    """The range within which a column of one class is like the good run's `value`."""

    column: str
    name: str
    value: float
    low: float
    high: float


def find_drift(baseline: Profile, candidate: Profile) -> list[str]:
    """A sentence for each thing that moved. For a median or share, it names the largest class."""
    sentences = list(_sample_drift(baseline[SAMPLES], candidate[SAMPLES]))
    before, after = (
        {row["class"]: row for row in each[CLASSES].iter_rows(named=True)}
        for each in (baseline, candidate)
    )
    for column, bounds in groupby(_bounds(baseline[CLASSES]), lambda bound: bound.column):
        moved = []
        for bound in bounds:
            row = after.get(bound.name, {})
            value = row.get(column, 0 if column in SIDES else None)
            judged = column in SIDES or row.get(_side(column), 0) >= _ENOUGH
            if judged and value is not None and not bound.low <= value <= bound.high:
                moved.append(_describe(bound, value))
        if column not in SIDES and (more := len(moved) - 1) > 0:
            moved = [f"{moved[0]}, and {more} more {'class' if more == 1 else 'classes'} moved too"]
        sentences += moved
    for name in sorted(after.keys() - before.keys()):
        counts = ((side, after[name][side]) for side in SIDES)
        sentences += [f"{name} {side} rose from 0 to {n:,}" for side, n in counts if n >= _ENOUGH]
    return sentences


def draft_suite(
    name: str, profile: Profile, floors: dict[str, tuple[str, float]]
) -> dict[str, Any]:
    """A suite that the run passes. `floors` has a limit that blocks for each metric."""
    samples = profile[SAMPLES]
    rules = [
        _between(METRICS, metric, "critical", **{key: limit})
        for metric, (key, limit) in floors.items()
    ]
    for side in SIDES:
        if samples[side].is_null().all():
            continue
        filled, most = samples.select((pl.col(side) > 0).mean(), most=pl.max(side)).row(0)
        rules.append(_between(SAMPLES, side, "warning", max_value=2 * most + 10))
        if (mostly := round(filled - _EMPTY_SHARE, 2)) > 0:
            rules.append(_between(SAMPLES, side, "critical", min_value=1, mostly=mostly))
    for column, of_class, _, low, high in _bounds(profile[CLASSES]):
        if column in SIDES or re.fullmatch(r"(score|.*_length)_median", column):
            severity = "critical" if column == "labels" else "warning"
            limits = {"min_value": low, "max_value": high, "row_condition": _is_class(of_class)}
            rules.append(_between(CLASSES, column, severity, **limits))
    return {"name": name, "expectations": rules, "meta": {}}


def _is_class(name: str) -> dict[str, Any]:
    return {"type": "comparison", "column": {"name": "class"}, "operator": "==", "parameter": name}


def _between(table: str, column: str, severity: str, **arguments: Any) -> dict[str, Any]:
    return {
        "type": BETWEEN,
        "kwargs": {"column": column, **arguments},
        "meta": {"table": table},
        "severity": severity,
    }


def _bounds(classes: pl.DataFrame) -> Iterator[Bound]:
    """By column, and within one from the largest class."""
    for column in classes.columns[1:]:
        side = _side(column)
        rows = classes.sort(side, descending=True, maintain_order=True)
        for name, value, count in zip(rows["class"], rows[column], rows[side], strict=True):
            if value is not None and (limits := _limits(column, value, count)):
                yield Bound(column, name, value, *(float(f"{each:.4g}") for each in limits))


def _limits(column: str, value: float, count: int) -> tuple[float, float] | None:
    if factor := _COUNT_FACTORS.get(column):
        chance = 3 if column == "labels" else 5 * sqrt(value) + 5
        least = 1 if column == "labels" and value > 0 else 0  # A class must keep some label.
        low = max(min(value / factor, value - chance), least)
        return low, max(value * factor, value + chance)
    if count < _ENOUGH:
        return None
    if median := _MEDIAN.fullmatch(column):
        factor = _MEDIAN_FACTORS.get(median[2], _MEDIAN_FACTOR)
        slack = _SLOW_M_S if median[2] == "speed" else 0.0
        low, high = sorted([value / factor, value * factor])
        return low - slack, high + slack
    if column.endswith("_unknown") or "_dropped_by_" in column:
        return value - _SHARE, value + _SHARE
    return None


def _side(column: str) -> str:
    return "labels" if column.startswith("label") else "predictions"


def _describe(bound: Bound, value: float) -> str:
    column, name, side = bound.column, bound.name, _side(bound.column)
    if column in SIDES:
        return f"{name} {side} {_way(bound.value, value)} from {bound.value:,} to {value:,}"
    if median := _MEDIAN.fullmatch(column):
        return f"median {name} {median[2]} went from {bound.value:g} to {value:g} in the {side}"
    words = column.partition("_")[2].replace("_", " ")
    which = f"with their {words}" if column.endswith("_unknown") else words
    return f"the share of {name} {side} {which} went from {bound.value:.0%} to {value:.0%}"


def _sample_drift(before: pl.DataFrame, after: pl.DataFrame) -> Iterator[str]:
    old, new = before.height, after.height
    if abs(new - old) > _EMPTY_SHARE * old:
        yield f"samples {_way(old, new)} from {old:,} to {new:,}"
    for side in SIDES:
        was, now = (int((table[side] == 0).sum()) for table in (before, after))
        if abs(now / max(new, 1) - was / max(old, 1)) > _EMPTY_SHARE:
            yield f"samples without {side} {_way(was, now)} from {was:,} to {now:,} of {new:,}"


def _way(before: float, after: float) -> str:
    return "fell" if after < before else "rose"
