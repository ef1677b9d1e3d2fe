"""Writes a synthetic warehouse fleet: its labels, and the predictions of two models.

    python -m examples.warehouse FOLDER

The second model places pallets better, and misses most occluded pedestrians within 10 m.
"""

import sys
from pathlib import Path

import numpy as np
import polars as pl

SHIFTS, FRAMES, OBJECTS = 24, 10, 12
SIZES_M = {
    "worker": (0.6, 0.6, 1.8),
    "visitor": (0.6, 0.6, 1.7),
    "pallet": (1.2, 0.8, 1.0),
    "forklift": (3.0, 1.2, 2.2),
}


def labels() -> pl.DataFrame:
    random, count = np.random.default_rng(0), SHIFTS * FRAMES * OBJECTS
    frame, kind = np.arange(count) // OBJECTS, random.choice(list(SIZES_M), count)
    sizes = np.array([SIZES_M[name] for name in kind])
    return pl.DataFrame(
        {
            "sample": [f"frame-{number:03d}" for number in frame],
            "scene": [f"shift-{number:02d}" for number in frame // FRAMES],
            "class": kind,
            "x": random.uniform(1, 30, count),
            "y": random.uniform(-6, 6, count),
            "z": sizes[:, 2] / 2,
            **dict(zip(("length", "width", "height"), sizes.T, strict=True)),
            "yaw": random.uniform(-np.pi, np.pi, count),
            "occlusion": random.choice(["none", "heavy"], count, p=[0.75, 0.25]),
        }
    )


def predictions(truth: pl.DataFrame, *, retrained: bool) -> pl.DataFrame:
    """Both models draw the same noise, so they differ only as they are meant to."""
    random, count = np.random.default_rng(1), truth.height
    x, y, kind = (truth[name].to_numpy() for name in ("x", "y", "class"))
    at_risk = np.isin(kind, ["worker", "visitor"]) & (np.hypot(x, y) < 10)
    at_risk &= (truth["occlusion"] == "heavy").to_numpy()
    seen = random.random(count) < np.where(at_risk & retrained, 0.3, 0.95)
    noise = random.normal(0, 1, (2, count)) * np.where(
        (kind == "pallet") & (not retrained), 0.3, 0.1
    )
    found = truth.drop("scene", "occlusion").with_columns(
        x=x + noise[0], y=y + noise[1], score=random.beta(5, 2, count)
    )
    ghosts = found.with_columns(y=-pl.col("y"), score=random.beta(2, 5, count)).gather_every(3)
    return pl.concat([found.filter(seen), ghosts])


def main(folder: Path) -> None:
    truth = labels()
    tables = {
        "labels": truth,
        "old": predictions(truth, retrained=False),
        "new": predictions(truth, retrained=True),
    }
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.write_csv(folder / f"{name}.csv", float_precision=3)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
