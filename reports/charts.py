"""Charts as plotly.js figures. They are plain JSON, because plotly's classes are slow to load."""

import html
import re
from collections.abc import Iterable, Sequence
from itertools import cycle
from typing import Any

from highbeam.schemas.display import Cell, Chart, Series

Json = dict[str, Any]

_TONES = {"good": "#1a7f4b", "warning": "#b7791f", "bad": "#d1342f", "neutral": "#a3adb8"}
_RESERVED = {
    "labels": "#8b96a3",
    "hits": _TONES["good"],
    "false positives": _TONES["bad"],
    "misses": "#2563eb",
    "ego": "#1c2530",
    "lost": _TONES["bad"],
    "gained": _TONES["good"],
    "baseline": "#8b96a3",
}
_PALETTE = [
    *("#2f6fb5", "#ee8a2b", "#3a9b5c", "#d6504c", "#8d67b8", "#8c5f4d"),
    *("#dd79b8", "#2ab0bf", "#a8a820", "#4b5563", "#9dc3e6", "#f3c27a"),
]
_GRID = "#e8ebef"
_DATE = re.compile(r"\d{4}-\d\d-\d\d")
_MOST_MARKS = 40
_MOST_WRITTEN_BARS = 12
_MOST_WRITTEN_CELLS = 500


class Colours:
    """Gives a series, such as a class, one colour in every chart of a page."""

    def __init__(self) -> None:
        self._given = dict(_RESERVED)

    def of(self, names: Sequence[str]) -> list[str]:
        taken = {self._given.get(name) for name in names}
        free = cycle([colour for colour in _PALETTE if colour not in taken] or _PALETTE)
        for name in names:
            if name not in self._given:
                self._given[name] = next(free)
        return [self._given[name] for name in names]


def is_wide(chart: Chart) -> bool:
    """Whether the chart needs the page's whole width."""
    count = len(_categories(chart.series))
    if chart.kind == "bar":
        return not _lies_down(chart) and (count > 12 or count * len(chart.series) > _MOST_MARKS)
    return chart.kind == "heatmap" and count > 6


def figure(chart: Chart, colours: Colours) -> Json:
    """The `data` and `layout` that draw `chart`."""
    layout = _layout(chart)
    if chart.kind == "heatmap":
        layout["height"] = max(360, 150 + 26 * len(chart.series))
        layout["xaxis"] |= {"type": "category", "showgrid": False, "dtick": 1}
        layout["yaxis"] |= {"type": "category", "showgrid": False, "autorange": "reversed"}
        return {"data": [_heatmap(chart.series)], "layout": layout}
    names = [series.name for series in chart.series]
    traces = [
        _trace(chart.kind, series, colour)
        for series, colour in zip(chart.series, colours.of(names), strict=True)
    ]
    if chart.kind == "bar":
        _arrange_bars(chart, traces, layout)
    elif chart.kind == "plan":
        layout["height"] = 520
        layout["yaxis"] |= {"scaleanchor": "x", "rangemode": "normal"}
    elif chart.kind == "radar":
        layout |= {"height": 440, "margin": {"l": 90, "r": 90, "t": 40, "b": 40}}
        layout["legend"] = {"orientation": "h", "y": -0.12}
        layout["polar"] = {"angularaxis": {"type": "category"}, "radialaxis": {"gridcolor": _GRID}}
    return {"data": traces, "layout": layout}


def _categories(series: Sequence[Series]) -> list[Cell]:
    return list(dict.fromkeys(x for each in series for x in each.x))


def _lies_down(chart: Chart) -> bool:
    """Whether bars run from left to right, because their names would not fit side by side."""
    names = [str(name) for name in _categories(chart.series)]
    crowded = len(names) * max(map(len, names), default=0) > 65
    return crowded and len(names) * len(chart.series) <= _MOST_MARKS


def _arrange_bars(chart: Chart, traces: list[Json], layout: Json) -> None:
    count = sum(len(series.x) for series in chart.series)
    layout["bargap"] = max(0.25, 1 - 0.15 * count)
    layout["xaxis"]["showgrid"] = False
    for trace in traces:
        if count <= _MOST_WRITTEN_BARS and "error_y" not in trace:
            (written,) = _written([trace["y"]], 3)
            trace |= {"texttemplate": written, "textposition": "outside", "cliponaxis": False}
    if _lies_down(chart):
        names = layout["xaxis"] | {"autorange": "reversed", "dtick": 1, "title": {}}
        layout |= {"xaxis": layout["yaxis"], "yaxis": names, "height": max(360, 90 + 17 * count)}
        layout["margin"]["r"] = 40
        for trace in traces:
            trace |= {"orientation": "h", "x": trace["y"], "y": trace["x"]}
            if "error_y" in trace:
                trace["error_x"] = trace.pop("error_y")


def _layout(chart: Chart) -> Json:
    def axis(title: str, **more: object) -> Json:
        style = {"gridcolor": _GRID, "zerolinecolor": "#b8c0c9", "automargin": True}
        return {"title": {"text": _literal(title), "standoff": 8}, **style, **more}

    words = [x for series in chart.series for x in series.x if isinstance(x, str)]
    # Left to guess, plotly would read an id such as 000123 as a number.
    x_axis = axis(chart.x_title, type="category" if words or chart.kind == "bar" else "linear")
    dated = chart.kind == "line" and bool(words) and all(map(_DATE.fullmatch, words))
    if dated:
        x_axis |= {"type": "date", "tickformat": "%b %-d", "hoverformat": "%Y-%m-%d"}
        if len(days := sorted(set(words))) <= 10:
            x_axis["tickvals"] = days
    beside = len(chart.series) > 5
    return {
        "height": 360,
        "margin": {"l": 50, "r": 15, "t": 15, "b": 45},
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": "#333d48"},
        "xaxis": x_axis,
        "yaxis": axis(chart.y_title, hoverformat=".4~f", rangemode="normal" if dated else "tozero"),
        "showlegend": dated or (len(chart.series) > 1 and chart.kind != "heatmap"),
        "legend": {} if beside else {"orientation": "h", "x": 0, "y": 1.02, "yanchor": "bottom"},
        "hovermode": "closest",
        "hoverlabel": {"namelength": -1},
    }


def _trace(kind: str, series: Series, colour: str) -> Json:
    x, y = _cells(series.x), _cells(series.y)
    tones = _TONES if kind == "bar" else _TONES | {"neutral": colour}
    marks = [tones[tone] for tone in series.tones] or colour
    trace: Json = {"name": _literal(series.name), "marker": {"color": marks}}
    if series.hover:
        trace["hovertext"] = _cells(series.hover)
    if series.low:
        trace["error_y"] = {
            "array": _gaps(series.high, series.y),
            "arrayminus": _gaps(series.y, series.low),
            "color": "#333d48" if kind == "bar" else colour,
            "thickness": 1.2,
        }
    if kind == "bar":
        return trace | {"type": "bar", "x": x, "y": y}
    trace["line"] = {"color": colour, "width": 1.8}
    if kind == "radar":
        closed = {"theta": x + x[:1], "r": y + y[:1]}
        return (
            trace | closed | {"type": "scatterpolar", "fill": "toself", "fillcolor": colour + "22"}
        )
    trace |= {"type": "scatter", "x": x, "y": y, "mode": "lines"}
    if kind == "plan":
        trace["line"]["width"] = 1.4
        if series.name in ("labels", "misses"):
            trace |= {"fill": "toself", "fillcolor": colour + "40", "hoveron": "points"}
        if len(x) == 1:
            trace |= {"mode": "markers", "marker": {"color": colour, "symbol": "cross", "size": 10}}
    elif len(x) <= _MOST_MARKS or series.tones:
        trace["mode"] = "lines+markers"
        symbols = ["x" if tone == "bad" else "circle" for tone in series.tones] or "circle"
        sizes = [12 if tone == "bad" else 6 for tone in series.tones] or 5
        trace["marker"] |= {"symbol": symbols, "size": sizes, "opacity": 1, "line": {"width": 0}}
    return trace


def _heatmap(rows: Sequence[Series]) -> Json:
    columns = _categories(rows)
    by_column = [dict(zip(row.x, row.y, strict=True)) for row in rows]
    values = [_cells(row.get(x) for x in columns) for row in by_column]
    known = [value for row in values for value in row if isinstance(value, int | float)]
    trace: Json = {
        "type": "heatmap",
        "x": _cells(columns),
        "y": _cells(row.name for row in rows),
        "z": values,
        "xgap": 2,
        "ygap": 2,
        "hoverongaps": False,
        "hovertemplate": "%{y}, %{x}: %{z}<extra></extra>",
        "colorscale": [[0, "#f1f6fb"], [0.5, "#7fb0dc"], [1, "#17497f"]],
        "colorbar": {"thickness": 10, "outlinewidth": 0},
    }
    if min(known, default=0) < 0:
        trace |= {"zmid": 0, "colorscale": [[0, "#c2410c"], [0.5, "#f7f7f7"], [1, "#17497f"]]}
    if len(rows) * len(columns) <= _MOST_WRITTEN_CELLS:
        trace |= {"text": _written(values, 2), "texttemplate": "%{text}"}
    return trace


def _written(rows: Sequence[Sequence[Cell]], decimals: int) -> list[list[str]]:
    """Numbers as text, without decimals if they are all whole."""
    whole = all(float(value or 0).is_integer() for row in rows for value in row)
    style = f",.{0 if whole else decimals}f"
    return [["" if value is None else format(value, style) for value in row] for row in rows]


def _gaps(above: Sequence[float | None], below: Sequence[float | None]) -> list[Cell]:
    pairs = zip(above, below, strict=True)
    return _cells(None if high is None or low is None else high - low for high, low in pairs)


def _cells(cells: Iterable[Cell]) -> list[Cell]:
    return [_cell(cell) for cell in cells]


def _cell(cell: Cell) -> Cell:
    if isinstance(cell, str):
        return _literal(cell)
    if cell is None or isinstance(cell, int):
        return cell
    return round(float(cell), 6) if abs(cell) < float("inf") else None


def _literal(text: str) -> str:
    """Plotly reads tags and entities in any text, links among them."""
    return html.escape(text, quote=False)
