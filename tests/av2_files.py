"""Small splits of Argoverse 2: by hand, and with every awkward case that we know of."""

import numpy as np
import polars as pl

from highbeam.protocols.av2 import Av2
from highbeam.synthetic.av2 import write_log
from tests.plain_runs import run_plainly

NS = 315_966_253_660_357_001
"""A float would round it."""
LEVEL = {"qw": 1.0, "qx": 0.0, "qy": 0.0, "qz": 0.0}
SQUARE = [(-200, -200), (200, -200), (200, 200), (-200, 200)]


def box(x, y=0.0, z=0.0, *, log="a", sweep=0, category="BUS", size=(2, 2, 2), **more):
    sizes = dict(zip(("length_m", "width_m", "height_m"), map(float, size), strict=True))
    centre = {"tx_m": float(x), "ty_m": float(y), "tz_m": float(z)}
    named = {"log_id": log, "timestamp_ns": NS + sweep, "category": category}
    return named | centre | sizes | LEVEL | more


def label(*centre, points=5, **more):
    return box(*centre, num_interior_pts=points, **more)


def found(*centre, score=0.5, **more):
    return box(*centre, score=score, **more)


def write_split(folder, labels, predictions, areas=(SQUARE,), pose=None):
    """Each log has poses for 20 sweeps. `pose` changes some of their columns."""
    poses = {"timestamp_ns": NS + np.arange(20), **LEVEL, "tx_m": 0.0, "ty_m": 0.0, "tz_m": 0.0}
    for (log,), rows in pl.DataFrame(labels).partition_by("log_id", as_dict=True).items():
        write_log(
            folder / "val" / log, rows.drop("log_id"), pl.DataFrame(poses | (pose or {})), areas
        )
    pl.DataFrame(predictions).write_ipc(folder / "predictions.feather")


def score(folder, **settings):
    return run_plainly(Av2, folder / "val", folder / "predictions.feather", **settings)


def write_awkward(folder, seed):
    """Crowds, tilted boxes and poses, long quaternions, boxes on every limit, and rows in no order.

    Centres lie on a lattice, so that distances tie and meet the thresholds exactly. Scores tie
    across sweeps but not within one, where av2's order is undefined. The logs' names sort
    differently as text and as numbers.
    """
    random, labels, predictions = np.random.default_rng(seed), [], []
    names = ["BUS", "DOG", "PEDESTRIAN", "REGULAR_VEHICLE", "ANIMAL"]

    def turn(tilt):
        numbers = random.normal(0, [1, tilt, tilt, 1]) * random.choice([1, 0.1, 7])
        return dict(zip(LEVEL, numbers, strict=True))

    def shape():
        return {"size": random.uniform(0.3, 9, 3), **turn(0.3)}

    for log in ("10b", "9a", "9b", "e2"):
        for sweep in range(12):
            scores, boxes = iter(random.permutation(400) / 400), []
            centres = [*random.integers([-60, -60, -2], [60, 60, 3], (24, 3)) / 2, (150, 0, 0)]
            for centre in [*centres, (49.5, 0, 8), (30, 40, 0), (0, 0, 0), (0, 1, 0)]:
                own = {"log": log, "sweep": sweep, "category": str(random.choice(names))}
                if sweep != 3:
                    labels.append(label(*centre, points=int(random.integers(4)), **own, **shape()))
                for _ in range(random.integers(3)):
                    off = random.choice([0, 0, 0, 0.25, 0.5, -0.5, 1, 2, -4], 3)
                    boxes.append(found(*(centre + off), **own, **shape()))
            for centre in random.normal(0, [50, 50, 1], (130 * (sweep % 4 == 1), 3)):
                boxes.append(found(*centre, log=log, sweep=sweep, category="DOG", **shape()))
            boxes.append(
                found(1, log=log, sweep=sweep, category=str(random.choice(["SIGN", "bus"])))
            )
            predictions += [each | {"score": next(scores)} for each in boxes if sweep != 5]
        labels.append(label(2, log=log, category="STROLLER"))

    # The rings cross themselves, and the vehicle drives off their grid.
    areas = [random.uniform(-25, 25, (7, 2)) / n + random.uniform(-12, 12, 2) for n in (1, 3, 20)]
    pose = pl.DataFrame([turn(0.05) for _ in range(20)]).to_dict()
    pose |= {name: random.uniform(-15, 15, 20) + 1000 for name in ("tx_m", "ty_m")}
    labels, predictions = (random.permutation(each).tolist() for each in (labels, predictions))
    write_split(folder, labels, predictions, [area + 1000 for area in areas], pose)
