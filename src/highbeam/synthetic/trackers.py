"""A synthetic tracker, which follows a world's labels with gaps, switches and false tracks."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes.settings import CATEGORY_MAP
from highbeam.protocols.nuscenes_tracking.settings import CLASSES
from highbeam.synthetic.models import write_lists
from highbeam.synthetic.world import Scene


@dataclass(frozen=True)
class Tracker:
    """The rates are per box. `ghosts` is the mean number of weaker tracks beside each object."""

    recall: float = 0.85
    switch_rate: float = 0.03
    noise_m: float = 0.4
    ghosts: float = 0.5
    seed: int = 0


def track(tracker: Tracker, scene: Scene) -> pl.DataFrame:
    """A scene's boxes, with the fields of a submission."""
    rng = np.random.default_rng([tracker.seed, scene.number, 3])
    labels = scene.labels.with_columns(pl.col("category").replace(CATEGORY_MAP))
    objects = labels.filter(pl.col("category").is_in(CLASSES)).partition_by("instance")
    followed = [(each, n > 0) for each in objects for n in range(1 + rng.poisson(tracker.ghosts))]
    boxes = pl.concat(
        each.with_columns(follower=number, ghost=ghost)
        for number, (each, ghost) in enumerate(followed)
    )
    count, follower, ghost = boxes.height, boxes["follower"].to_numpy(), boxes["ghost"].to_numpy()
    new_id = rng.random(count) < np.where(ghost, 0.25, tracker.switch_rate)
    ids = np.cumsum(new_id | (np.diff(follower, prepend=-1) > 0))
    aside = rng.normal(0, 3, (ids[-1] + 1, 3))[ids] * ghost[:, None]
    offset = (aside + rng.normal(0, tracker.noise_m, (count, 3))) * [1, 1, 0]
    level = np.where(ghost, rng.beta(1.5, 6, ids[-1] + 1)[ids], rng.beta(5, 3, ids[-1] + 1)[ids])
    return boxes.select(
        "size",
        "rotation",
        "velocity",
        sample_token="sample",
        translation=pl.Series(boxes["translation"].to_numpy() + offset),
        tracking_id=pl.Series(ids).cast(pl.String),
        tracking_name="category",
        tracking_score=pl.Series(np.clip(level + rng.normal(0, 0.05, count), 0.01, 1)),
    ).filter(rng.random(count) < tracker.recall)


def write_tracks(tracker: Tracker, scenes: Iterable[Scene], path: str) -> None:
    write_lists(((scene, track(tracker, scene)) for scene in scenes), path)
