"""Synthetic detectors, which find a world's labels with noise and make errors of known kinds."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes.settings import CATEGORY_MAP, CLASS_RANGE_M, STILL_AND_MOVING
from highbeam.storage import files
from highbeam.synthetic.world import KINDS, SHARES, SIZES_M, Scene, quaternions

_CLASSES = list(CLASS_RANGE_M)
_CLASS_OF_KIND = np.array(
    [_CLASSES.index(CATEGORY_MAP[k]) if CATEGORY_MAP.get(k) in _CLASSES else -1 for k in KINDS]
)
_ALONE_M = 9.0
"""Errors are planted only this far from other labels, so that their kind is beyond doubt."""


@dataclass(frozen=True)
class Model:
    """`clutter` fills each sample with weak guesses, up to that many boxes."""

    recall: float = 0.9
    night_recall: float = 0.85
    noise_m: float = 0.25
    error_rate: float = 0.1
    clutter: int = 0
    seed: int = 0


def predict(model: Model, scene: Scene) -> pl.DataFrame:
    """A scene's boxes, with the fields of a submission, their `frame` and any `planted` error."""
    rng = np.random.default_rng([model.seed, scene.number, 2])
    boxes = _sightings(rng, model, scene)
    boxes = pl.concat([boxes, _clutter(rng, model, scene, boxes)]).sort(
        "frame", maintain_order=True
    )
    count, classes = boxes.height, boxes["class"].to_numpy()
    velocity = boxes["velocity"].to_numpy() + rng.normal(0, 2 * model.noise_m, (count, 2))
    attributes = [side for name in _CLASSES for side in STILL_AND_MOVING.get(name, ("", ""))]
    moving = np.linalg.norm(velocity, axis=1) > 1
    yaw = boxes["yaw"].to_numpy() + rng.normal(0, model.noise_m / 2, count)
    return boxes.select(
        "frame",
        "planted",
        sample_token=scene.samples["sample"].gather(boxes["frame"]),
        translation="translation",
        size=pl.Series(boxes["size"].to_numpy() * rng.lognormal(0, model.noise_m / 3, (count, 3))),
        rotation=pl.Series(quaternions(yaw, rng.normal(0, 0.01, count))),
        velocity=pl.Series(velocity),
        detection_name=pl.Series(_CLASSES).gather(classes),
        # Half precision, as many real models give, so scores tie.
        detection_score=pl.Series(boxes["score"].to_numpy().astype(np.float16).astype(np.float64)),
        attribute_name=pl.Series(attributes).gather(2 * classes + moving),
    )


def write_submission(model: Model, scenes: Iterable[Scene], path: str) -> None:
    write_lists(((each, predict(model, each).drop("frame", "planted")) for each in scenes), path)


def write_lists(scenes: Iterable[tuple[Scene, pl.DataFrame]], path: str) -> None:
    """A submission, from each scene's boxes."""
    with files.create(path) as stream:
        separator = '{"meta":{"synthetic":true},"results":{'
        for scene, boxes in scenes:
            lists = boxes.partition_by("sample_token", as_dict=True)
            for sample in scene.samples["sample"]:
                listed = lists.get((sample,), boxes.clear()).write_json()
                stream.write(f'{separator}"{sample}":{listed}'.encode())
                separator = ","
        stream.write(b"}}")


def flat_table(boxes: pl.DataFrame) -> pl.DataFrame:
    """The result of `predict`, with the columns of a flat table."""
    vectors = {
        "translation": ("x", "y", "z"),
        "size": ("width", "length", "height"),
        "rotation": ("qw", "qx", "qy", "qz"),
        "velocity": ("vx", "vy"),
    }
    return boxes.select(
        pl.col("sample_token").alias("sample"),
        pl.col("detection_name").alias("class"),
        *(
            pl.col(vector).arr.get(index).alias(name)
            for vector, names in vectors.items()
            for index, name in enumerate(names)
        ),
        attribute="attribute_name",
        score="detection_score",
    )


def _sightings(rng: np.random.Generator, model: Model, scene: Scene) -> pl.DataFrame:
    """The labels that the model finds, and its planted errors."""
    classes = dict(zip(KINDS, _CLASS_OF_KIND.tolist(), strict=True))
    labels = scene.labels.with_columns(
        pl.col("category").replace_strict(classes).alias("class"), alone=pl.Series(_alone(scene))
    ).filter(pl.col("class") >= 0)
    count, range_m = labels.height, labels["range_m"].to_numpy()
    recall = model.night_recall if scene.night else model.recall
    seen = rng.random(count) < recall * np.exp(-((range_m / 110) ** 2))
    plantable = (labels["alone"] & (labels["lidar_points"] > 0)).to_numpy()
    errs = plantable & (rng.random(count) < model.error_rate)
    kinds = ["badly_placed", "wrong_class", "duplicate", "background", "both"]
    planted = np.where(errs, rng.choice(kinds, count), "")
    score = np.clip(rng.normal(0.8 - range_m / 120, 0.15), 0.05, 1)

    def boxes(rows: np.ndarray, kind: str | None, shift_m: np.ndarray | float) -> pl.DataFrame:
        chosen, angle = labels.filter(rows), rng.uniform(-np.pi, np.pi, count)
        offset = np.column_stack([np.cos(angle), np.sin(angle), np.zeros(count)])
        offset = (offset * np.reshape(shift_m, (-1, 1)))[rows]
        return chosen.select(
            "frame",
            (pl.col("class") + (kind in ("wrong_class", "both"))) % len(_CLASSES),
            "size",
            "yaw",
            "velocity",
            translation=pl.Series(chosen["translation"].to_numpy() + offset),
            score=pl.Series(score[rows] * (1 if kind is None else 0.7)),
            planted=pl.lit(kind, pl.String),
        )

    noise_m = np.where(errs, 0.1, np.abs(rng.normal(0, model.noise_m * (0.5 + range_m / 25))))
    shifts_m = dict(zip(kinds, (3.0, 0.3, 0.5, 4.5, 3.0), strict=True))
    return pl.concat(
        [
            boxes(np.where(errs, planted == "duplicate", seen), None, noise_m),
            *(boxes(planted == kind, kind, shift_m) for kind, shift_m in shifts_m.items()),
        ]
    )


def _alone(scene: Scene) -> np.ndarray:
    xy, frames = scene.labels["translation"].to_numpy()[:, :2], scene.labels["frame"].to_numpy()
    alone = np.zeros(len(xy), bool)
    for frame in np.unique(frames):
        own = xy[frames == frame]
        alone[frames == frame] = (np.linalg.norm(own[:, None] - own, axis=2) < _ALONE_M).sum(1) == 1
    return alone


def _clutter(
    rng: np.random.Generator, model: Model, scene: Scene, boxes: pl.DataFrame
) -> pl.DataFrame:
    """Half of the guesses lie around the model's other boxes, and half anywhere in range."""
    held = np.bincount(boxes["frame"].to_numpy(), minlength=scene.samples.height)
    frame = np.repeat(np.arange(len(held)), np.maximum(model.clutter - held, 0))
    count, scored = len(frame), SHARES * (_CLASS_OF_KIND >= 0)
    kind = rng.choice(len(KINDS), count, p=scored / scored.sum())
    xy = scene.samples["ego"].to_numpy()[frame] + rng.uniform(-51.2, 51.2, (count, 2))
    around = (held[frame] > 0) & (rng.random(count) < 0.5)
    anchors = (held.cumsum() - held)[frame[around]] + rng.integers(held[frame[around]])
    centres = boxes.sort("frame", maintain_order=True)["translation"].to_numpy()[anchors, :2]
    xy[around] = centres + rng.normal(0, 3, (len(anchors), 2))
    return pl.DataFrame(
        {
            "frame": frame,
            "class": _CLASS_OF_KIND[kind],
            "size": SIZES_M[kind],
            "yaw": rng.uniform(-np.pi, np.pi, count),
            "velocity": np.zeros((count, 2)),
            "translation": np.column_stack([xy, rng.normal(SIZES_M[kind, 2] / 2, 0.1)]),
            "score": 0.01 + 0.4 * rng.beta(1, 8, count),
        }
    ).with_columns(planted=pl.lit(None, pl.String))
