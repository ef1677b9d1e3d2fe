"""Small logs, and those of the synthetic fleet."""

import numpy as np
import polars as pl

from examples import fleet
from tests.oriented_boxes import CUBE

DRIVES = fleet.DRIVES[:3]
IN_FRAMES = {"timestamp_unit": "ns", "truth_frame": "map", "prediction_frame": "ego"}
BY_DISTANCE = {"criterion": "center_distance", "thresholds": 0.15, "errors": True}


def at(timestamp, scene="a", **changes):
    return {"scene": scene, "timestamp": timestamp, "class": "car", **CUBE, **changes}


def seen(timestamp, **changes):
    return at(timestamp, score=1.0, **changes)


def pose(timestamp, x=0.0, yaw=0.0):
    return {"scene": "a", "timestamp": timestamp, "x": x, "y": 0.0, "z": 0.0, "yaw": yaw}


def predicted(scored, *columns):
    return scored.records.filter(kind="prediction").sort("sample", "row").select(columns).rows()


def logs(frame="ego"):
    found = (each.predictions() for each in DRIVES)
    if frame == "ego":
        found = map(fleet.Drive.seen_from_vehicle, DRIVES, found)
    labels, poses = (
        pl.concat(map(each, DRIVES)) for each in (fleet.Drive.labels, fleet.Drive.poses)
    )
    return labels, pl.concat(found), poses


def drive(step=100_000, start=1_767_000_000_000_000, scene="a", frames=40):
    """Four cars that move by 0.3 m a frame, with times in microseconds."""
    return pl.DataFrame(
        seen(start + n * step, scene=scene, x=10.0 * car + 0.3 * n, y=5.0 * car, car=car)
        for n in range(frames)
        for car in range(4)
    )


def clean_tables(compensated):
    """The same boxes with a `sample`, in the map's frame, paired by a plain loop."""
    labels, predictions = [], []
    for each in DRIVES:
        found = each.predictions()
        for (time,), own in each.labels().group_by("timestamp", maintain_order=True):
            nearest = min(found["timestamp"].unique(), key=lambda stamp, t=time: abs(stamp - t))
            ego = each.vehicle(np.array([time])).select(
                pl.col("x", "y", "z", "yaw").name.prefix("ego_")
            )
            sample, ahead_s = (
                pl.lit(f"{own['scene'][0]}/{time}"),
                compensated * (time - nearest) / 1e9,
            )
            labels.append(own.with_columns(sample=sample).join(ego, how="cross"))
            moved = (pl.col(k) + pl.col(f"v{k}") * ahead_s for k in "xy")
            frame = found.filter(timestamp=nearest).with_columns(*moved, sample=sample)
            predictions.append(frame.filter(~fleet.in_depot()))
    return (pl.concat(each).drop("timestamp") for each in (labels, predictions))
