"""The worst samples from above: both paths, the obstacles and the collision."""

from collections.abc import Callable, Iterator
from math import cos, pi, sin
from typing import Any

import numpy as np
import polars as pl

from highbeam import plugin
from highbeam.protocols.nuscenes_planning.drives import Floats
from highbeam.protocols.nuscenes_planning.obstacles import Traffic
from highbeam.protocols.nuscenes_planning.protocols import PROTOCOLS
from highbeam.protocols.nuscenes_planning.settings import (
    EGO_AHEAD_M,
    EGO_LENGTH_M,
    EGO_WIDTH_M,
    SECONDS_PER_STEP,
    STEPS,
)

_SHOWN, _SHOWN_OF_A_SCENE = 6, 2
_AROUND_M = 10
_NOTE = (
    "Each picture is one moment, under the protocol that it names: the obstacles that this "
    "protocol sees, and the vehicle as planned and as driven. uniad and vad round all outlines "
    "to cells of half a metre, so they can find a collision across a small gap."
)


def worst_samples(
    records: pl.DataFrame, samples: pl.DataFrame, revisit: Callable[[pl.DataFrame], Traffic]
) -> list[plugin.Section]:
    """A sample is drawn at its first collision, or else at its largest error."""
    moment = pl.col("step").sort_by(
        ~pl.col("collides"), -pl.col("l2") * ~pl.col("collides"), "step"
    )
    cases = (
        records.filter("valid")
        .group_by("class", "sample")
        .agg(pl.sum("collides"), pl.max("l2"), moment.first())
        .join(samples.select("sample", "scene", "manoeuvre"), "sample")
    )
    groups = {
        "Most collisions": _worst(cases.filter(pl.col("collides") > 0), "collides", "l2"),
        "Largest errors": _worst(cases, "l2"),
    }
    if not (shown := pl.concat(groups.values()).unique("sample", maintain_order=True)).height:
        return []
    traffic, numbers = revisit(shown), shown["sample"]

    def view(case: dict[str, Any]) -> plugin.TopView:
        steps = records.filter(pl.col("class") == case["class"], sample=case["sample"]).sort("step")
        return _view(case, steps, traffic, numbers.index_of(case["sample"]) or 0)

    return [
        plugin.Section(title, list(map(view, group.iter_rows(named=True))), _NOTE)
        for title, group in groups.items()
        if group.height
    ]


def _worst(cases: pl.DataFrame, *by: str) -> pl.DataFrame:
    """Few of each scene, since consecutive samples show the same event."""
    ranked = cases.sort(*by, "sample", "class", descending=True)
    ranked = ranked.unique("sample", keep="first", maintain_order=True)
    return ranked.filter(pl.int_range(pl.len()).over("scene") < _SHOWN_OF_A_SCENE).head(_SHOWN)


def _view(case: dict[str, Any], steps: pl.DataFrame, traffic: Traffic, key: int) -> plugin.TopView:
    protocol, at = PROTOCOLS[case["class"]], case["step"] - 1
    now, seconds = steps.row(at, named=True), case["step"] * SECONDS_PER_STEP
    paths = {
        "driven": steps.select("true_x", "true_y").to_numpy(),
        "planned": steps.select("x", "y").to_numpy(),
    }
    boxes = list(_obstacles(case["class"], traffic, key * STEPS + at, paths, now))
    for kind, path in paths.items():
        heading = protocol.vehicle.headings(path[None])[0, at]
        centre = path[at] + EGO_AHEAD_M * np.array([cos(heading), sin(heading)])
        size = np.array([EGO_LENGTH_M, EGO_WIDTH_M])
        boxes.append(_box(kind, centre, size, heading, f"the vehicle after {seconds} s"))
    outcome = f"hits {now['hit_category']}, and is" if now["collides"] else "is"
    return plugin.TopView(
        f"{case['class']}: {case['scene']}, {case['manoeuvre']}",
        boxes,
        f"After {seconds} s, the plan {outcome} {now['l2']:.2f} m off. Sample {case['sample']}.",
        trails=[_trail(kind, path) for kind, path in paths.items()],
    )


def _obstacles(
    name: str, traffic: Traffic, slot: int, paths: dict[str, Floats], now: dict[str, Any]
) -> Iterator[plugin.Box]:
    obstacles = PROTOCOLS[name].obstacles(traffic)
    points = np.nan_to_num(np.concatenate([[[0, 0]], *paths.values()]))
    for _, label, centre, heading, size in zip(
        *obstacles.take(obstacles.slot == slot), strict=True
    ):
        category, token = traffic.labels.select("category", "token").row(label)
        struck = now["collides"] and token == now["hit_token"]
        if struck or np.linalg.norm(points - centre, axis=1).min() < _AROUND_M:
            yield _box("struck" if struck else "obstacle", centre, size, heading, category)


def _box(kind: str, centre: Floats, size: Floats, heading: float, text: str) -> plugin.Box:
    length, width, from_forward = np.round([*size, heading - pi / 2], 3).tolist()
    return plugin.Box(kind, *_forward_left(centre), length, width, from_forward, text)


def _trail(kind: str, path: Floats) -> plugin.Trail:
    return plugin.Trail(
        [
            (kind, *_forward_left(point), f"after {step * SECONDS_PER_STEP} s")
            for step, point in enumerate([np.zeros(2), *path])
            if np.isfinite(point).all()
        ]
    )


def _forward_left(point: Floats) -> tuple[float, float]:
    return round(float(point[1]), 2), round(-float(point[0]), 2)
