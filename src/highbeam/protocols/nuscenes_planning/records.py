"""The records: one for each protocol, sample and step. The protocol is the record's `class`."""

import numpy as np
import polars as pl

from highbeam.protocols.nuscenes_planning.drives import POSE, Floats, Ints
from highbeam.protocols.nuscenes_planning.obstacles import Obstacles, Traffic
from highbeam.protocols.nuscenes_planning.protocols import PROTOCOLS
from highbeam.protocols.nuscenes_planning.settings import STEPS

STRAIGHT = "straight_"
"""Starts the names of the columns that score driving straight on."""

_DIGEST_MODULUS = 2**31 - 1


def score_steps(name: str, traffic: Traffic, paths: Floats) -> pl.DataFrame:
    """The records of the predicted `paths` under one protocol.

    A step collides if the vehicle hits something at the predicted position, and nothing at the
    true one. A step that is not `valid` has no collision, and an L2 of 0 if it is `counted`.
    """
    protocol, drives = PROTOCOLS[name], traffic.drives
    counted = np.repeat(protocol.counted(drives), STEPS)
    valid = counted & (drives.steps.ravel() >= 0)
    obstacles = protocol.obstacles(traffic)
    truth = protocol.true_paths(drives)

    def hit(driven: Floats) -> Ints:
        return np.where(valid, _nearest(protocol.vehicle.hits(obstacles, driven), driven), -1)

    def l2(driven: Floats) -> Floats:
        distances = np.linalg.norm(driven - truth, axis=2).ravel()
        return np.select([valid, counted], [distances, 0.0], np.nan)

    excused, struck, straight = hit(truth) >= 0, hit(paths), drives.straight_paths()
    objects = traffic.labels.select(
        hit_category="category", hit_instance="track", hit_token="token"
    )
    return pl.DataFrame(
        {
            "class": pl.repeat(name, len(valid), eager=True),
            "sample": drives.frames["sample"].gather(np.repeat(drives.keys, STEPS)),
            "step": np.tile(np.arange(1, STEPS + 1), len(drives.keys)),
            "counted": counted,
            "valid": valid,
            "x": paths[..., 0].ravel(),
            "y": paths[..., 1].ravel(),
            "true_x": truth[..., 0].ravel(),
            "true_y": truth[..., 1].ravel(),
            "l2": l2(paths),
            "collides": (struck >= 0) & ~excused,
            "truth_hits": excused,
            **objects.select(pl.all().gather(pl.Series(struck).replace(-1, None))).to_dict(),
            f"{STRAIGHT}l2": l2(straight),
            f"{STRAIGHT}collides": (hit(straight) >= 0) & ~excused,
            "obstacles_digest": _digests(traffic, obstacles, len(valid)),
        },
        nan_to_null=True,
    )


def truth_rows(records: pl.LazyFrame) -> pl.LazyFrame:
    positions = pl.col("true_x", "true_y").round(4)
    return records.select("class", "sample", "step", "valid", positions, "obstacles_digest")


def collision_free(records: pl.LazyFrame) -> pl.LazyFrame:
    return records.filter("valid").select("class", "sample", "step", found=~pl.col("collides"))


def _nearest(hits: Obstacles, paths: Floats) -> Ints:
    """For each slot, the label whose centre is nearest among its hits, or -1."""
    positions = paths.reshape(-1, 2)
    order = np.argsort(np.linalg.norm(hits.centre - positions[hits.slot], axis=1), kind="stable")
    slots, first = np.unique(hits.slot[order], return_index=True)
    labels = np.full(len(positions), -1)
    labels[slots] = hits.label[order[first]]
    return labels


def _digests(traffic: Traffic, obstacles: Obstacles, slots: int) -> Ints:
    """Tells apart two truths that differ in a step's obstacles, whatever their order.

    It takes the labels' own numbers, since derived ones differ in their last digits by machine.
    Stored runs rely on it, so it must never change.
    """
    digest = np.zeros(traffic.labels.height, np.int64)
    for column in traffic.labels.select(*POSE, "length", "width", "height"):
        thousandths = np.round(1000 * column.to_numpy()).astype(np.int64)
        digest = (digest * 48271 + thousandths) % _DIGEST_MODULUS
    return np.bincount(obstacles.slot, digest[obstacles.label], slots).astype(np.int64)
