"""Writes the logs of a synthetic fleet, as they might be recorded.

    python -m examples.fleet FOLDER

Labels are at 2 Hz in the map's frame, under the team's own names. Each drive has a ROS bag, with
two models' predictions at about 10 Hz in the vehicle's frame, and poses at 100 Hz. Nobody labelled
the depot, or a drive's first and last half second. The second model misses many cyclists.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

SECOND = 1_000_000_000
START_NS = 1_767_225_600_123_456_789
SIZES_M = {"car": (4.5, 1.9, 1.6), "cyclist": (1.8, 0.6, 1.7), "pedestrian": (0.7, 0.7, 1.8)}
SPEED, TURN_RATE = 10.0, 0.1
DEPOT = {"x": 1000.0, "y": 2020.0, "length": 40.0, "width": 16.0, "yaw": 0.0}


@dataclass(frozen=True)
class Drive:
    """The vehicle follows a bend from (1000, 2000), and every object a straight line."""

    number: int
    seconds: int = 6
    objects: int = 20

    def vehicle(self, times_ns: np.ndarray) -> pl.DataFrame:
        heading = TURN_RATE * self._since_start(times_ns)
        radius = SPEED / TURN_RATE
        return pl.DataFrame(
            {
                "scene": f"drive-{self.number:03d}",
                "timestamp": times_ns,
                "x": 1000 + radius * np.sin(heading),
                "y": 2000 + radius * (1 - np.cos(heading)),
                "z": 35.0,
                "yaw": heading,
            }
        )

    def boxes(self, times_ns: np.ndarray) -> pl.DataFrame:
        """Every object at every time, in the map's frame."""
        random, count = np.random.default_rng(self.number), self.objects
        kinds = np.resize(list(SIZES_M), count)
        heading, speed = random.uniform(-np.pi, np.pi, count), random.uniform(0, 4, count)
        objects = pl.DataFrame(
            {
                "track": np.arange(count),
                "class": kinds,
                "x": random.uniform(980, 1080, count),
                "y": random.uniform(1970, 2040, count),
                "z": 35.9,
                **dict(
                    zip(
                        ("length", "width", "height"),
                        np.array([*map(SIZES_M.get, kinds)]).T,
                        strict=True,
                    )
                ),
                "yaw": heading,
                "vx": speed * np.cos(heading),
                "vy": speed * np.sin(heading),
            }
        )
        frames = self.vehicle(times_ns).select("scene", "timestamp", t=self._since_start(times_ns))
        rows = frames.join(objects, how="cross", maintain_order="left_right")
        return rows.with_columns(pl.col(k) + pl.col(f"v{k}") * pl.col("t") for k in "xy").drop("t")

    def times(self, hertz: int, margin_s: float = 0) -> np.ndarray:
        first, last = (round(each * SECOND) for each in (margin_s, self.seconds - margin_s))
        return START_NS + self.number * 3600 * SECOND + np.arange(first, last + 1, SECOND // hertz)

    def poses(self) -> pl.DataFrame:
        return self.vehicle(self.times(100))

    def labels(self) -> pl.DataFrame:
        return self.boxes(self.times(2, margin_s=0.5)).filter(~in_depot())

    def predictions(self, *, retrained: bool = False) -> pl.DataFrame:
        """In the map's frame. Both models draw the same noise."""
        random, ticks = np.random.default_rng([self.number, 1]), self.times(10, margin_s=0.1)
        rows = self.boxes(ticks + random.integers(-SECOND // 25, SECOND // 25, len(ticks)))
        x, y = random.normal(0, 0.05, (2, rows.height))
        rows = rows.with_columns(pl.col("x") + x, pl.col("y") + y, score=random.beta(5, 2, len(x)))
        recall = np.where((rows["class"] == "cyclist").to_numpy() & retrained, 0.6, 0.95)
        return rows.filter(random.random(rows.height) < recall)

    def seen_from_vehicle(self, boxes: pl.DataFrame) -> pl.DataFrame:
        """Boxes of the map's frame, each in the vehicle's frame at its own time."""
        pose = self.vehicle(boxes["timestamp"].to_numpy())
        cos, sin = pose["yaw"].cos(), pose["yaw"].sin()
        east, north = boxes["x"] - pose["x"], boxes["y"] - pose["y"]
        return boxes.with_columns(
            x=east * cos + north * sin,
            y=north * cos - east * sin,
            z=boxes["z"] - pose["z"],
            yaw=boxes["yaw"] - pose["yaw"],
            vx=boxes["vx"] * cos + boxes["vy"] * sin,
            vy=boxes["vy"] * cos - boxes["vx"] * sin,
        )

    def _since_start(self, times_ns: np.ndarray) -> np.ndarray:
        return np.asarray((times_ns - self.times(1)[0]) / SECOND)


DRIVES = [Drive(number) for number in range(10)]


def in_depot() -> pl.Expr:
    east, north = (pl.col(axis) - DEPOT[axis] for axis in "xy")
    return (east.abs() < DEPOT["length"] / 2) & (north.abs() < DEPOT["width"] / 2)


def as_the_team_writes(labels: pl.DataFrame) -> pl.DataFrame:
    return labels.select(
        drive="scene",
        stamp_ns="timestamp",
        label="class",
        center=pl.struct("x", "y", "z"),
        extent=pl.concat_list("length", "width", "height"),
        heading="yaw",
    )


def record(drive: Drive, folder: Path) -> None:
    """Writes the drive's bag, with Autoware's messages. Only this needs the extra `ros`."""
    from examples.bags import detected_objects, transform, write_bag

    poses = drive.poses().rows(named=True)
    topics = {"/tf": [transform(each["timestamp"], "map", "base_link", each) for each in poses]}
    for name, retrained in (("old", False), ("new", True)):
        found = drive.seen_from_vehicle(drive.predictions(retrained=retrained))
        frames = found.rows_by_key("timestamp", named=True).items()
        topics[f"/{name}/objects"] = [
            detected_objects(time, "base_link", boxes) for time, boxes in frames
        ]
    write_bag(folder / poses[0]["scene"], topics)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    labels = pl.concat(drive.labels() for drive in DRIVES)
    as_the_team_writes(labels).write_parquet(folder / "labels.parquet")
    pl.DataFrame([DEPOT]).write_csv(folder / "zones.csv")
    for drive in DRIVES:
        record(drive, folder / "bags")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
