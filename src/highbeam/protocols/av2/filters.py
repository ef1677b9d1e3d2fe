"""Which boxes are scored. The order is av2's: a prediction outside the region uses up a place."""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np
import polars as pl

from highbeam.plugin import Batch, Recogniser
from highbeam.protocols.av2 import checks
from highbeam.protocols.av2.matching import groups_of
from highbeam.protocols.av2.region import POSITION, Surroundings
from highbeam.protocols.av2.rotations import matrices
from highbeam.protocols.av2.settings import CLASSES, MOST_OF_A_CLASS, UNSCORED_CLASSES, Av2Settings

_X, _Y, _Z = map(pl.col, "xyz")
RANGE = (_X * _X + _Y * _Y + _Z * _Z).sqrt()


def filter_by_class(batch: Batch, _: Av2Settings) -> Batch:
    name = pl.col("class")
    named = pl.format("sample {}: '{}'", "sample", name)
    unknown = ~name.is_in([*CLASSES, *UNSCORED_CLASSES])
    batch = batch.noting(checks.UNKNOWN_CLASS.test(batch.predictions, unknown, named))
    return batch.keeping(name.is_in(CLASSES), name.is_in(CLASSES))


def recognise_mistakes(batch: Batch, settings: Av2Settings) -> Batch:
    """A model that sees 150 m is not at fault for being scored within 50 m."""
    return Recogniser(
        scored=("footprint", "height", "elevation", "direction"),
        reach_m=max(settings.max_range_m, Av2Settings.model_fields["max_range_m"].default),
        remedies=checks.REMEDIES,
    )(batch)


def filter_by_points(batch: Batch, _: Av2Settings) -> Batch:
    return batch.keeping(labels=pl.col("points") > 0)


def filter_by_range(batch: Batch, settings: Av2Settings) -> Batch:
    return batch.keeping(settings.max_range_m > RANGE, settings.max_range_m > RANGE)


def keep_the_best(batch: Batch, _: Av2Settings) -> Batch:
    """Of equal scores the first rows stay."""
    boxes = batch.predictions
    groups = groups_of(boxes, batch.samples)
    crowded = np.flatnonzero(np.bincount(groups)[groups] > MOST_OF_A_CLASS)
    ranked = crowded[np.lexsort((-boxes["score"].to_numpy()[crowded], groups[crowded]))]
    kept = np.ones(boxes.height, bool)
    later = ranked[MOST_OF_A_CLASS:]
    kept[later[groups[later] == groups[ranked[:-MOST_OF_A_CLASS]]]] = False
    return replace(batch, predictions=boxes.filter(kept))


def filter_by_region(batch: Batch, _: Av2Settings) -> Batch:
    """`batch.arrays` are the `Surroundings`. A label that is dropped excuses no prediction."""
    surroundings: Surroundings = batch.arrays
    sides, lost, maps = (batch.labels, batch.predictions), list[str](), []
    sweep_of = [groups_of(boxes, batch.samples) // len(CLASSES) for boxes in sides]
    inside = [np.zeros(boxes.height, bool) for boxes in sides]
    for sweeps in batch.samples.with_row_index("number").partition_by("scene"):
        if (log := sweeps["scene"][0]) not in surroundings.logs:
            lost += (f"log {log} has no map or no poses: sweep {t}" for t in sweeps["timestamp_ns"])
            continue
        region, poses = surroundings.of(log)
        on_road = region.holds(poses.select(POSITION).to_numpy().T)
        line = f"{surroundings.logs[log].map} covers {on_road.sum():,} of {len(on_road):,} poses"
        maps.append(
            checks.WRONG_MAP.found([line] if 2 * on_road.sum() < len(on_road) else [], examined=1)
        )
        unposed = sweeps.join(poses, "timestamp_ns", "anti", maintain_order="left")["timestamp_ns"]
        lost += (f"{surroundings.logs[log].poses} has no pose at {time}" for time in unposed)
        poses = sweeps.select("number", "timestamp_ns").join(poses, "timestamp_ns")
        turns, positions = matrices(poses)[:2], poses.select(POSITION).to_numpy().T
        pose_of = np.full(batch.samples.height, -1)
        pose_of[poses["number"]] = np.arange(poses.height)
        for boxes, sweep, marks in zip(sides, sweep_of, inside, strict=True):
            rows = np.flatnonzero(pose_of[sweep] >= 0)
            at = pose_of[sweep[rows]]
            marks[rows] = region.touches(boxes[rows], turns.take(at, -1), positions.take(at, -1))
    labels, predictions = map(pl.DataFrame.filter, sides, inside)
    finding = checks.NO_POSE.found(lost, examined=batch.samples.height)
    return replace(batch, labels=labels, predictions=predictions).noting(finding, *maps)


def steps(settings: Av2Settings) -> Mapping[str, Callable[[Batch, Av2Settings], Batch]]:
    return {
        "filter by class": filter_by_class,
        "recognise mistakes": recognise_mistakes,
        "filter by points": filter_by_points,
        "filter by range": filter_by_range,
        f"keep the best {MOST_OF_A_CLASS}": keep_the_best,
        **({"filter by region": filter_by_region} if settings.roi else {}),
    }
