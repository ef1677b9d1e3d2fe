"""The curves that the nuScenes devkit plots, under its file names, from its two JSON documents."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from io import BytesIO
from typing import Any, NamedTuple

import numpy as np

_ERRORS = {
    "trans_err": "Translation, m",
    "scale_err": "Scale, 1 - IoU",
    "orient_err": "Orientation, rad",
    "vel_err": "Velocity, m/s",
    "attr_err": "Attribute, 1 - accuracy",
}
_TRACKING_METRICS = (
    *("mota", "motp", "mt", "ml", "faf", "tp"),
    *("fp", "fn", "ids", "frag", "tid", "lgd"),
)


class _Chart(NamedTuple):
    """`lines` has the recalls and the values of each line, by its entry in the legend."""

    title: str
    quantity: str
    lines: Mapping[str, tuple[Any, Any]]


def of_detection(
    summary: Mapping[str, Any], details: Mapping[str, Any]
) -> Iterator[tuple[str, bytes]]:
    """The name and content of each PDF file."""
    aps, config = summary["label_aps"], summary["cfg"]
    curves = {}
    for key, curve in details.items():
        name, _, threshold = key.rpartition(":")
        curves[name, float(threshold)] = curve

    def precision(title: str, keys: Sequence[tuple[str, float]]) -> _Chart:
        lines = {
            f"{name} within {m:g} m: AP {aps[name][m]:.3f}": (
                curves[name, m]["recall"],
                curves[name, m]["precision"],
            )
            for name, m in keys
        }
        return _Chart(title, "Precision", lines)

    def errors(name: str) -> _Chart:
        """Each line ends at the recall that the class reaches."""
        curve, means = curves[name, config["dist_th_tp"]], summary["label_tp_errors"][name]
        end = np.flatnonzero(curve["confidence"]).max(initial=0) + 1
        lines = {
            f"{title}: {means[error]:.3f}": (curve["recall"][:end], curve[error][:end])
            for error, title in _ERRORS.items()
            if not math.isnan(means[error])
        }
        return _Chart(name, "Error", lines)

    by_class = {}
    for name in aps:
        by_class[f"{name}_pr"] = precision(name, [(name, m) for m in config["dist_ths"]])
        by_class[f"{name}_tp"] = errors(name)
    by_distance = {
        f"dist_pr_{m}": precision(f"Within {m:g} m", [(name, m) for name in aps])
        for m in config["dist_ths"]
    }
    return _files(by_class, by_distance)


def of_tracking(details: Mapping[str, Any]) -> Iterator[tuple[str, bytes]]:
    """The name and content of each PDF file."""
    charts = {
        metric: _Chart(
            metric.upper(),
            metric.upper(),
            {name: (curve["recall_hypo"], curve[metric]) for name, curve in details.items()},
        )
        for metric in _TRACKING_METRICS
    }
    return _files(charts, {})


def _files(
    summarised: Mapping[str, _Chart], others: Mapping[str, _Chart]
) -> Iterator[tuple[str, bytes]]:
    yield "summary.pdf", _draw(list(summarised.values()))
    for name, chart in {**summarised, **others}.items():
        yield f"{name}.pdf", _draw([chart])


def _draw(charts: Sequence[_Chart]) -> bytes:
    """Two charts to a row. A bare figure needs no display, and leaves pyplot's state alone."""
    columns, rows = min(len(charts), 2), math.ceil(len(charts) / 2)
    figure = import_module("matplotlib.figure").Figure(figsize=(7.5 * columns, 5 * rows))
    for index, chart in enumerate(charts, 1):
        axes = figure.add_subplot(rows, columns, index)
        for label, (recalls, values) in chart.lines.items():
            axes.plot(recalls, values, label=label)
        axes.set(title=chart.title, xlabel="Recall", ylabel=chart.quantity, xlim=(0, 1))
        axes.legend(loc="upper right", fontsize="small")
    content = BytesIO()
    figure.savefig(content, format="pdf")
    return content.getvalue()
