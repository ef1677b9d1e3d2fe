"""Where a chart's marks lie, in percent of its area.

The page draws them with plain HTML and SVG, so text keeps its size on any screen.
"""

import datetime
import re
from collections.abc import Iterable, Sequence
from itertools import cycle, groupby
from math import ceil, floor, isfinite, log10
from typing import Any, NamedTuple, TypeGuard

from highbeam.schemas.display import Cell, Chart, Series

_COLOURS = 12
"""The style sheet has so many, as `c0` and so on."""
_RESERVED = {"lost": "bad", "missed": "bad", "gained": "good", "baseline": "neutral"}
_ALIKE = {"bad": "c3", "good": "c2", "neutral": "c9"}
_SIGNS = {"bad": " ✗", "good": " ✓", "warning": " ?"}
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_MARKS, _MOST_TICKS = 40, 5
_ABOVE = 104.0
"""Where an event is marked: clear of the axis, so that it is not read as a value."""


class Colours:
    """Gives a series, such as a class, one colour in every chart of a page."""

    def __init__(self) -> None:
        self._given = dict(_RESERVED)

    def of(self, names: Sequence[str]) -> list[str]:
        """Within a chart no two look alike, though a name may have to change its colour for it."""
        known: dict[str, str] = {}
        for name in sorted(self._given.keys() & names, key=lambda n: (n not in _RESERVED, n)):
            known.setdefault(_ALIKE.get(self._given[name], self._given[name]), name)
        palette = [f"c{n}" for n in range(_COLOURS)]
        free = cycle([colour for colour in palette if colour not in known] or palette)
        colours = [self._given[n] if n in known.values() else next(free) for n in names]
        self._given = dict(zip(names, colours, strict=True)) | self._given
        return colours


class Axis(NamedTuple):
    low: float
    high: float
    ticks: Sequence[tuple[float, str]]

    @classmethod
    def over(cls, values: Iterable[float | None], *, from_zero: bool = True) -> "Axis":
        """With ends and ticks at round numbers."""
        known = [*filter(_is_number, values), *[0.0] * from_zero]
        low, high = min(known, default=0.0), max(known, default=0.0)
        rough = ((high - low) or abs(high) / 10 or 1) / _MOST_TICKS
        power = 10.0 ** floor(log10(rough))
        step = next(power * each for each in (1, 2, 5, 10) if power * each >= rough * (1 - 1e-9))
        first = floor(low / step + 1e-9)
        last = max(ceil(high / step - 1e-9), first + 1)
        ticks = [(n * step, f"{round(n * step, 12):,.10g}") for n in range(first, last + 1)]
        return cls(first * step, last * step, ticks)

    def at(self, value: float) -> float:
        return round(100 * (float(value) - self.low) / (self.high - self.low), 2)


def lines(chart: Chart, colours: Colours) -> dict[str, Any]:
    """Each series has its `paths`, and its `points` as x, y, their text and their tone."""
    names = _categories(chart.series)
    place, x_axis = _x_axis(names)
    dated = bool(names) and all(isinstance(x, str) and _DATE.fullmatch(x) for x in names)
    y_axis = Axis.over(
        (y for s in chart.series for y in (*s.y, *s.low, *s.high)), from_zero=not dated
    )
    drawn = []
    for series, colour in zip(chart.series, _colours(chart, colours), strict=True):
        points, whiskers = list[tuple[float, float, str, str] | None](), list[tuple[float, ...]]()
        for n, x in enumerate(series.x):
            words = [f"{chart.x_title} {_short(x)}".strip(), *filter(None, series.hover[n : n + 1])]
            if x in place and series.marks_faults:
                points += [(x_axis.at(place[x]), _ABOVE, ", ".join(words), "bad"), None]
                whiskers.append((x_axis.at(place[x]), 0, _ABOVE))
                continue
            if x not in place or not _is_number(y := series.y[n]):
                points.append(None)
                continue
            text = ", ".join([words[0], f"{chart.y_title} {_short(y)}", *words[1:]])
            tone = series.tones[n] if series.tones else ""
            points.append((x_axis.at(place[x]), y_axis.at(y), text, tone))
            if span := _interval(series, n, y_axis):
                whiskers.append((x_axis.at(place[x]), *span))
        runs = (list(run) for known, run in groupby(points, bool) if known)
        drawn.append(
            {
                "name": series.name,
                "colour": colour,
                "paths": [" ".join(f"{p[0]},{p[1]}" for p in run if p) for run in runs],
                "points": [point for point in points if point],
                "whiskers": whiskers,
                "marked": sum(map(bool, points)) <= _MOST_MARKS or any(p and p[3] for p in points),
                "events": series.marks_faults,
            }
        )
    return {"x": x_axis, "y": y_axis, "series": drawn}


def bars(chart: Chart, colours: Colours) -> dict[str, Any]:
    """They lie down, so that any name fits. Each has its `span` and perhaps an `interval`."""
    values = [y for series in chart.series for y in (*series.y, *series.low, *series.high)]
    axis, of_series = Axis.over(values), _colours(chart, colours)
    groups: dict[Cell, list[dict[str, Any]]] = {name: [] for name in _categories(chart.series)}
    for key, (series, colour) in enumerate(zip(chart.series, of_series, strict=True)):
        for n, (x, y) in enumerate(zip(series.x, series.y, strict=True)):
            groups[x].append(
                {
                    "key": key,
                    "colour": series.tones[n] if series.tones else colour,
                    "span": sorted([axis.at(0), axis.at(y if _is_number(y) else 0)]),
                    "interval": _interval(series, n, axis),
                    "text": _written(y, values, 3)
                    + _SIGNS.get("".join(series.tones[n : n + 1]), ""),
                    "hover": ", ".join([series.name, *series.hover[n : n + 1]]),
                }
            )
    legend = [{"name": s.name, "colour": c} for s, c in zip(chart.series, of_series, strict=True)]
    return {"zero": axis.at(0), "groups": groups, "series": legend}


def heatmap(chart: Chart) -> dict[str, Any]:
    """Each cell has its text, and its strength from -1 to 1."""
    columns, values = _categories(chart.series), [y for row in chart.series for y in row.y]
    largest = max((abs(y) for y in values if y and _is_number(y)), default=1)
    rows = []
    for row in chart.series:
        by_column = dict(zip(row.x, row.y, strict=True))
        cells = [y if _is_number(y := by_column.get(x)) else None for x in columns]
        rows.append(
            (row.name, [(_written(y, values, 2), round((y or 0) / largest, 2)) for y in cells])
        )
    return {"columns": columns, "rows": rows}


def _x_axis(names: Sequence[Cell]) -> tuple[dict[Cell, float], Axis]:
    """Numbers and dates lie by their value. Any other text, such as 000123, lies in its order."""
    if not any(isinstance(name, str) for name in names):
        numbers: dict[Cell, float] = {x: float(x) for x in names if _is_number(x)}
        return numbers, Axis.over(numbers.values(), from_zero=False)
    place: dict[Cell, float] = {name: number for number, name in enumerate(names)}
    if all(_DATE.fullmatch(str(name)) for name in names):
        place = {x: datetime.date.fromisoformat(str(x)).toordinal() for x in sorted(names, key=str)}
    low, high = min(place.values()), max(place.values())
    ticks: list[tuple[float, str]] = []
    for name, at in place.items():
        if not ticks or at - ticks[-1][0] >= (high - low) / (_MOST_TICKS - 1):
            ticks.append((at, str(name)[5:] if _DATE.fullmatch(str(name)) else str(name)))
    margin = (high - low) / 20 or 1
    return place, Axis(low - margin, high + margin, ticks)


def _categories(series: Sequence[Series]) -> list[Cell]:
    return list(dict.fromkeys(x for each in series for x in each.x))


def _colours(chart: Chart, colours: Colours) -> list[str]:
    return colours.of([series.name for series in chart.series])


def _interval(series: Series, number: int, axis: Axis) -> list[float] | None:
    ends = [*series.low[number : number + 1], *series.high[number : number + 1]]
    known = [axis.at(end) for end in ends if _is_number(end)]
    return known if len(known) == 2 else None


def _is_number(value: Any) -> TypeGuard[float]:
    return value is not None and isfinite(value)


def _short(value: Cell) -> str:
    return str(value) if value is None or isinstance(value, str) else f"{value:z.4g}"


def _written(value: float | None, among: Sequence[float | None], decimals: int) -> str:
    """Without decimals if all the values are whole."""
    whole = all(float(each or 0).is_integer() for each in among if _is_number(each))
    return f"{value:z,.{0 if whole else decimals}f}" if _is_number(value) else "-"
