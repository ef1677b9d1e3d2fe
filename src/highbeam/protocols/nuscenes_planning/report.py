"""A planning result as its metrics and tables. Every figure stands beside its protocol."""

import json
from collections.abc import Mapping, Sequence

import polars as pl

from highbeam import plugin
from highbeam.protocols.nuscenes_planning import scores

STRAIGHT_ON = "straight_on.json"

Metrics = Mapping[str, float | None]

_TITLES = {"l2": "L2, m", "collision": "Collision rate, %"}
_SHOWN_TIMES = {"l2": 1, "collision": 100}
_STRAIGHT_NOTE = "'Straight on' keeps the present speed and heading, and perceives nothing."


def finish(
    figures: Mapping[str, pl.DataFrame], samples: pl.DataFrame, protocols: Sequence[str]
) -> plugin.Scores:
    model = scores.sample_table(samples, figures.values())
    straight = scores.straight_on(model)
    metrics, of_straight = scores.summarise(model), scores.summarise(straight)
    headline = {
        label.format(name): f"{name}/{measure}_avg"
        for measure, label in (("l2", "L2 ({}), m"), ("collision", "Collision rate ({}), 0 to 1"))
        for name in protocols
    }
    by_slice = [_slice_table(name, model, straight) for name in protocols]
    return plugin.Scores(
        metrics,
        headline,
        tables=[_by_time(m, model, metrics, of_straight, protocols) for m in scores.MEASURES],
        sections=[
            plugin.Section("Slices", by_slice, f"Every figure of the model is in {plugin.SLICES}."),
        ],
        files={
            plugin.SLICES: scores.slice_rows(model),
            STRAIGHT_ON: json.dumps(of_straight, indent=2).encode(),
        },
    )


def _by_time(
    measure: str, table: pl.DataFrame, model: Metrics, straight: Metrics, protocols: Sequence[str]
) -> plugin.Table:
    rows = [
        [
            name,
            driver,
            *(_shown(metrics, name, measure, at) for at in scores.HORIZONS),
            table[f"{name}/l2_avg"].count(),
        ]
        for name in protocols
        for driver, metrics in (("model", model), ("straight on", straight))
    ]
    times = (f"{seconds} s" for seconds in scores.SECONDS)
    return plugin.Table(
        _TITLES[measure],
        ["protocol", "driver", *times, "average", "samples"],
        rows,
        note=f"Compare figures only within one protocol. {_STRAIGHT_NOTE}"
        if measure == "l2"
        else "The metrics themselves are fractions.",
    )


def _slice_table(name: str, model: pl.DataFrame, straight: pl.DataFrame) -> plugin.Table:
    rows, of_straight = [], scores.split(straight)
    for label, part in scores.split(model).items():
        both = scores.summarise(part), scores.summarise(of_straight[label])
        figures = (
            _shown(each, name, measure, "avg") for measure in scores.MEASURES for each in both
        )
        rows.append([label, part[f"{name}/l2_avg"].count(), *figures])
    return plugin.Table(
        f"By the {name} protocol",
        ["slice", "samples", "L2, m", "L2 straight on", "collisions, %", "collisions straight on"],
        rows,
        note="Averages over 1, 2 and 3 s. Speeds are in m/s.",
    )


def what_was_hit(records: pl.DataFrame, protocols: Sequence[str]) -> plugin.Section:
    counts = (
        records.filter("collides")
        .group_by("hit_category")
        .agg((pl.col("class") == name).sum().alias(name) for name in protocols)
        .sort(pl.sum_horizontal(protocols), "hit_category", descending=[True, False])
    )
    table = plugin.Table(
        "Colliding steps, by protocol",
        ["category", *protocols],
        counts.rows(),
        note="A step counts for the nearest object that it hits."
        if counts.height
        else "No step collides.",
    )
    return plugin.Section("What was hit", [table])


def _shown(metrics: Metrics, protocol: str, measure: str, at: str) -> float | None:
    value = metrics[f"{protocol}/{measure}_{at}"]
    return None if value is None else _SHOWN_TIMES[measure] * value
