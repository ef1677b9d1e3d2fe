"""Builders of box tables for the tests of the `boxes` benchmark."""

import json

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX

CUBE = dict(zip(BOX, (0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0), strict=True))


def box(name="chair", sample="1", **changes):
    """A unit cube at the origin. Moved by x, its IoU with that cube is (1 - x) / (1 + x)."""
    return {"sample": sample, "class": name, **CUBE, "ignore": False, **changes}


def table(rows, scored=False):
    schema = {"sample": pl.String, "class": pl.String, **dict.fromkeys(BOX, pl.Float64)}
    schema |= {"ignore": pl.Boolean} | ({"score": pl.Float64} if scored else {})
    return pl.DataFrame(rows, schema=schema)


def crowded_rooms(seed, samples=12):
    """Synthetic truth and predictions in no order, full of ties, duplicates and ignore flags."""
    random = np.random.default_rng(seed)

    def draw(**more):
        return box(
            random.choice(["bed", "chair", "desk"]),
            str(random.integers(samples)),
            x=random.integers(4) * 0.23,
            y=random.integers(2) * 0.31,
            dz=random.choice([1.0, 1.37]),
            yaw=random.choice([0.0, 0.4]),
            ignore=bool(random.random() < 0.2),
            **more,
        )

    truth = [draw() for _ in range(8 * samples)]
    predictions = [draw(score=random.integers(6) / 5) for _ in range(16 * samples)]
    return table(truth), table(predictions, scored=True)


def arrays(rows, classes):
    """A table as `BoxEvaluator.update` takes it."""
    packed = {
        "boxes": rows.select(BOX).to_numpy(),
        "labels": np.array([classes.index(name) for name in rows["class"]], int),
        "sample": rows["sample"].cast(pl.Int64).to_numpy(),
    }
    optional = {"scores": "score", "ignore": "ignore"}
    return packed | {key: rows[name].to_numpy() for key, name in optional.items() if name in rows}


def expected_metrics(data, reference, interpolation):
    """What a reference evaluator gives for the indoor boxes, under this project's names."""
    results = json.loads((data / "boxes" / "expected.json").read_text())[reference]
    metrics = {}
    for threshold in ("0.25", "0.5"):
        by_class = results[f"{interpolation}@{threshold}"]
        metrics |= {f"AP/{name}@{threshold}": value for name, value in by_class.items()}
        metrics[f"mAP@{threshold}"] = np.mean(list(by_class.values()))
    return metrics
