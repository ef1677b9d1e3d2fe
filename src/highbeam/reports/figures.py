"""Charts as PDF and SVG for a paper, drawn by matplotlib. Several runs' charts are overlaid."""

import io
from collections.abc import Mapping, Sequence
from dataclasses import replace
from math import ceil
from textwrap import fill
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from highbeam.schemas.display import Chart, Series, printable

_REQUIRED = {
    "text.usetex": False,  # With the next, a user's text stays text.
    "text.parse_math": False,
    "axes.formatter.use_mathtext": False,
    "pdf.fonttype": 42,  # Publishers refuse the default, which is Type 3.
    "svg.fonttype": "none",
    "svg.hashsalt": "highbeam",
    "font.size": 8,
}
_UNDATED = {"pdf": {"CreationDate": None}, "svg": {"Date": None}}
_DASHES = ("-", "--", "-.", ":")
_COLOURS, _MOST_MARKS, _MOST_TICKS, _LETTERS_PER_INCH = 10, 15, 30, 15
_LONGEST_LABEL = 30
_ONE_COLUMN_IN, _TWO_COLUMNS_IN, _MOST_ACROSS = 3.4, 7.0, 4


def draw_figure(
    by_run: Mapping[str, Chart], runs: Sequence[str], caveats: Sequence[str]
) -> dict[str, bytes]:
    """By file ending. A run has the colour of its place among all the `runs`, in every figure."""
    chart, overlaid = next(iter(by_run.values())), len(runs) > 1
    panels = _panels(by_run) if overlaid else {"": chart.series}
    styles = list(runs) if overlaid else [each.name for each in chart.series]
    down = ceil(len(panels) / _MOST_ACROSS) if chart.kind != "heatmap" else len(panels)
    across = ceil(len(panels) / down)
    legend = chart.kind != "heatmap" and len(styles) > 1
    wide = across > 1 or chart.kind == "heatmap" or len(styles) > _MOST_ACROSS
    tall = 2.4 if chart.kind != "heatmap" else 1.2 + 0.18 * len(chart.series)
    height = 0.6 + down * (1.7 if across > 2 else tall) + 0.05 * len(runs)
    size = _TWO_COLUMNS_IN if wide else _ONE_COLUMN_IN, height
    with matplotlib.rc_context(_REQUIRED):
        figure = Figure(size, layout="constrained")
        grid = figure.subplots(down, across, sharey=chart.kind != "heatmap", squeeze=False)
        handles: dict[str, Any] = {}
        everything = [each for series in panels.values() for each in series]
        for axes, (title, series) in zip(grid.flat, panels.items(), strict=False):
            handles |= _DRAW[chart.kind](axes, series, everything, styles)
            axes.set_title(
                fill(printable(title), int(_LETTERS_PER_INCH * size[0] / across)), fontsize="medium"
            )
            axes.set_xlabel(printable(chart.x_title))
        for axes in grid.flat[len(panels) :]:
            axes.remove()
        for axes in grid[:, 0]:
            axes.set_ylabel(fill(printable(chart.y_title), 30))
        figure.suptitle(fill(printable(chart.title), int(_LETTERS_PER_INCH * size[0])))
        if legend:
            names = [name for name in styles if name in handles]
            beside = not overlaid and len(names) > _MOST_ACROSS
            labels = [fill(printable(name), _LONGEST_LABEL) for name in names]
            each_in = (6 + min(max(map(len, names)), _LONGEST_LABEL)) / _LETTERS_PER_INCH
            figure.legend(
                [handles[name] for name in names],
                labels,
                loc="outside right upper" if beside else "outside lower center",
                ncols=1 if beside else max(int(size[0] / each_in), 1),
                frameon=False,
            )
        figure.draw_without_rendering()  # Lays it out once, before the footnote goes below it.
        figure.set_layout_engine("none")
        for each in figure.legends:  # It would follow the lower edge, down to the footnote.
            each.set_bbox_to_anchor((0, 0, 1, 1), figure.transFigure)
        if footnote := " ".join(filter(None, [chart.note, _daggers(everything), *caveats])):
            lines = fill(printable(footnote), int(_LETTERS_PER_INCH * size[0]))
            figure.text(0.01, -0.01, lines, fontsize="small", verticalalignment="top")
        return {ending: _saved(figure, ending) for ending in _UNDATED}


def _panels(by_run: Mapping[str, Chart]) -> dict[str, Sequence[Series]]:
    """One for each series, such as a class, in which the runs are the series."""
    if next(iter(by_run.values())).kind == "heatmap":
        return {run: chart.series for run, chart in by_run.items()}
    panels: dict[str, list[Series]] = {}
    for run, chart in by_run.items():
        for series in chart.series:
            panels.setdefault(series.name, []).append(replace(series, name=run))
    is_bare = len(panels) == 1 and next(iter(by_run.values())).kind == "bar"
    return {"" if is_bare else name: series for name, series in panels.items()}


def _daggers(series: Sequence[Series]) -> str:
    """What the bars that are marked as warnings say."""
    marked = (zip(each.hover, each.tones, strict=False) for each in series)
    notes = sorted({note for pairs in marked for note, tone in pairs if tone == "warning"})
    return f"† {'; '.join(notes)}." if notes else ""


def _lines(
    axes: Any, series: Sequence[Series], everything: Sequence[Series], styles: Sequence[str]
) -> dict[str, Any]:
    named = any(isinstance(x, str) for each in everything for x in each.x)
    places, handles = _name_ticks(axes, everything) if named else {}, {}
    for each in series:
        number = styles.index(each.name)
        (handles[each.name],) = axes.plot(
            _numbers([places[x] for x in each.x] if named else each.x),
            _numbers([None] * len(each.x) if each.marks_faults else each.y),
            color=f"C{number % _COLOURS}",
            linestyle=_DASHES[(number + number // _COLOURS) % len(_DASHES)],
            linewidth=1.1,
            marker="." if len(each.x) <= _MOST_MARKS else "",
        )
    # Every panel spans the same range, so that a short curve looks short.
    for each in (each for each in everything if not (named or each.marks_faults)):
        axes.update_datalim(np.column_stack([_numbers(each.x), _numbers(each.y)]))
    axes.grid(alpha=0.3)
    return handles


def _bars(
    axes: Any, series: Sequence[Series], everything: Sequence[Series], styles: Sequence[str]
) -> dict[str, Any]:
    places, width, handles = _name_ticks(axes, everything), 0.8 / len(styles), {}
    for each in series:
        number = styles.index(each.name)
        at = _numbers([places[x] for x in each.x]) + (number + 0.5) * width - 0.4
        handles[each.name] = axes.bar(at, _numbers(each.y), width, color=f"C{number % _COLOURS}")
        for unknown in at[np.isnan(_numbers(each.y))]:  # No bar would be taken for a zero.
            axes.text(unknown, 0, "n/a", rotation=90, ha="center", va="bottom", fontsize="x-small")
        for x, y, tone in zip(at, each.y, each.tones, strict=False):
            if tone == "warning" and y is not None:
                axes.text(x, y, "†", ha="center", va="bottom")
    axes.margins(y=0.1)
    axes.set_xlim(-0.6, len(places) - 0.4)
    axes.grid(alpha=0.3, axis="y")
    axes.set_axisbelow(True)
    return handles


def _heat(
    axes: Any, series: Sequence[Series], everything: Sequence[Series], _: Sequence[str]
) -> dict[str, Any]:
    places = _name_ticks(axes, everything)
    cells = np.full((len(series), len(places)), np.nan)
    for row, each in zip(cells, series, strict=True):
        row[[places[x] for x in each.x]] = _numbers(each.y)
    largest = max((abs(y) for each in everything for y in each.y if y), default=1)
    axes.pcolormesh(
        range(len(places)),
        range(len(series)),
        np.abs(cells),
        cmap="Blues",
        vmin=0,
        vmax=1.8 * largest,  # Black text stays legible.
    )
    for (row, column), value in np.ndenumerate(cells):
        text = "n/a" if np.isnan(value) else f"{value:z.2f}"
        axes.text(column, row, text, ha="center", va="center")
    axes.set_yticks(range(len(series)), [printable(each.name) for each in series])
    axes.set(xlim=(-0.5, len(places) - 0.5), ylim=(len(series) - 0.5, -0.5))
    return {}


_DRAW = {"line": _lines, "bar": _bars, "heatmap": _heat}


def _name_ticks(axes: Any, series: Sequence[Series]) -> dict[object, int]:
    """Lays the values of x out in their order, and gives the place of each."""
    names = list(dict.fromkeys(x for each in series for x in each.x))
    shown = range(0, len(names), ceil(len(names) / _MOST_TICKS) or 1)
    labels = [printable(str(names[number])) for number in shown]
    slanted = {"rotation": 35, "ha": "right", "rotation_mode": "anchor"}
    inches = axes.get_position().width * axes.figure.get_figwidth()
    crowded = len(labels) * max(map(len, labels), default=0) > _LETTERS_PER_INCH * inches
    axes.set_xticks(shown, labels, **slanted if crowded else {})
    return {name: number for number, name in enumerate(names)}


def _numbers(values: Sequence[Any]) -> Any:
    """None becomes NaN, which matplotlib leaves out."""
    return np.array(values, dtype=np.float64)


def _saved(figure: Figure, ending: str) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=ending, metadata=_UNDATED[ending], bbox_inches="tight")
    return file.getvalue()
