"""Bags as tables of boxes and of poses, in batches, so that a bag of any length fits in memory."""

from array import array
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Literal

import polars as pl

from highbeam.formats.foreign.request import Request, choose
from highbeam.formats.foreign.ros.bags import Bag, find_bags, frame_name, open_bag, time_ns
from highbeam.formats.foreign.ros.frames import ODOMETRY, TF, Frames, is_static
from highbeam.formats.foreign.ros.objects import MESSAGE_TYPES, with_velocities
from highbeam.formats.foreign.rows import CENTRE, QUATERNION, SIZE, Row
from highbeam.formats.trajectories import Pose
from highbeam.schemas.errors import InputError

_ROWS_AT_ONCE = 20_000
_PLACEMENT = (*CENTRE, *QUATERNION)
_TIME = pl.col("timestamp").cast(pl.Datetime("ns", "UTC"))

_WORLD_FRAMES = ("earth", "world", "map", "odom")
"""By the conventions of ROS, these are never a vehicle's."""


def read_bags(request: Request) -> Iterator[tuple[Literal["boxes", "poses"], pl.DataFrame]]:
    """Each bag is a scene. All of them must agree on their topics and frames."""
    first: tuple[str, str] | None = None
    stamps: dict[int, str] = {}
    for name, path in find_bags(request.path).items():
        with open_bag(path) as bag:
            drive = _Drive.plan(bag, request.scene or name, request)
            if not bag.has_definitions():
                request.say(
                    "A bag does not define its messages. They were read as those of ROS 2 Humble, "
                    "vision_msgs 4 and autoware_perception_msgs."
                )
            if drive.frame is not None:
                first = first or (path, drive.describe())
                if drive.describe() != first[1]:
                    raise InputError(
                        f"The bags differ. {first[0]}: {first[1]} {path}: {drive.describe()}"
                    )
                request.say(drive.describe())
            yield from (("boxes", batch) for batch in drive.boxes(stamps))
            yield from (("poses", batch) for batch in drive.poses())


@dataclass(frozen=True)
class _Drive:
    """`frame` is that of the boxes as they are written. It is None if nothing tells."""

    bag: Bag
    scene: str
    request: Request
    topic: str
    frames: Frames
    frame: str | None
    vehicle: str | None
    map: str | None

    @classmethod
    def plan(cls, bag: Bag, scene: str, request: Request) -> "_Drive":
        what = "topic of Detection3DArray, DetectedObjects or TrackedObjects messages"
        topics = bag.topics(MESSAGE_TYPES)
        topic = choose(topics, request.topic, place=bag.path, what=what, flag="--topic")
        recorded = _first_frame(bag, topic)
        frame = vehicle = request.frame or recorded
        if not request.poses:
            frames = Frames.survey(bag, None) if request.frame else Frames(bag, None, {}, Counter())
            return cls(bag, scene, request, topic, frames, frame, vehicle, None)

        if not vehicle or (vehicle in _WORLD_FRAMES and not request.frame):
            raise InputError(
                f"{bag.path} has its boxes in the frame {recorded!r}, so which frame is the "
                "vehicle's is not known. Name it with --frame, as in --frame base_link."
            )
        sources = [each for each in bag.topics([TF, ODOMETRY]) if not is_static(each)]
        what = "topic of transforms or odometry"
        source = choose(sources, request.pose_topic, place=bag.path, what=what, flag="--pose-topic")
        frames = Frames.survey(bag, source)
        maps, asked = frames.maps(vehicle), request.map_frame
        if recorded in maps:  # Boxes that are in a map's frame stay there.
            if asked not in (None, recorded):
                raise InputError(
                    f"{bag.path} has its boxes in the frame {recorded!r}, where they stay, so the "
                    f"poses cannot be in {asked!r}. Leave out --map-frame."
                )
            frame, maps = recorded, [recorded]
        what = f"frame in which {vehicle!r} moves"
        chosen = choose(maps, asked, place=f"{bag.path}, {source}", what=what, flag="--map-frame")
        return cls(bag, scene, request, topic, frames, frame, vehicle, chosen)

    def describe(self) -> str:
        kind = self.bag.topics(MESSAGE_TYPES)[self.topic]
        boxes = f"The boxes are those of {self.topic} ({kind}), in the frame {self.frame!r}."
        if self.map is None:
            return boxes
        setting = "map" if self.frame == self.map else "ego"
        return (
            f"{boxes} The poses are those of {self.vehicle!r} in {self.map!r}, so the boxes' "
            f"frame is `{setting}` in the settings."
        )

    def boxes(self, stamps: dict[int, str]) -> Iterator[pl.DataFrame]:
        """A message without boxes gives a row with only its scene and time.

        `stamps` has the bag of each time so far, where several bags make one scene.
        """
        kind = MESSAGE_TYPES[self.bag.topics(MESSAGE_TYPES)[self.topic]]
        schema: dict[str, type[pl.DataType]] = {"timestamp": pl.Int64}
        schema |= dict.fromkeys(("frame", "track", "class"), pl.String)
        schema |= dict.fromkeys((*CENTRE, *SIZE, *QUATERNION, *kind.numbers), pl.Float64)
        rows: list[Row] = []
        times = array("q")
        for place, message in self.bag.messages(self.topic):
            times.append(time := time_ns(message.header))
            if self.request.scene and stamps.setdefault(time, self.bag.path) != self.bag.path:
                raise InputError(
                    f"{place} has the stamp {time} ns, as a message of {stamps[time]} does, and "
                    "both would become one frame. Leave out --scene, or one of the bags."
                )
            found = kind.boxes(place, message, self.request.notes) or [{}]
            if len(rows) >= _ROWS_AT_ONCE:
                yield self._finished(pl.DataFrame(rows, schema))
                rows = []
            rows += [box | {"timestamp": time} for box in found]
        for repeat in (~pl.Series(times).is_first_distinct()).arg_true().head(1):
            raise InputError(
                f"{self.bag.path}, {self.topic}: messages {times.index(times[repeat]) + 1} and "
                f"{repeat + 1} both have the stamp {times[repeat]} ns, and would become one frame. "
                "Give each message the time of its measurement."
            )
        yield self._finished(pl.DataFrame(rows, schema))

    def poses(self) -> Iterator[pl.DataFrame]:
        if self.vehicle is None or self.map is None:
            return
        count = 0
        for times, pose in self.frames.poses(self.frames.routes(self.vehicle)[self.map]):
            count += len(times)
            table = pl.DataFrame(pose.values(), _PLACEMENT, orient="row")
            yield self._timed(table.with_columns(timestamp=times))
        if not count:
            raise InputError(
                f"{self.bag.path}: the transforms from {self.vehicle!r} to {self.map!r} share no "
                "time, so they give no pose."
            )

    def _finished(self, boxes: pl.DataFrame) -> pl.DataFrame:
        for recorded in boxes["frame"].drop_nulls().unique(maintain_order=True):
            if recorded != self.frame:
                own = (boxes["frame"] == recorded).fill_null(False).to_numpy()
                values = boxes.select(_PLACEMENT).to_numpy(writable=True)
                values[own] = Pose.of(values[own]).then(self._mounting(recorded)).values()
                boxes = boxes.with_columns(
                    pl.DataFrame(values, _PLACEMENT, orient="row").fill_nan(None)
                )
        return self._timed(with_velocities(boxes.drop("frame")))

    def _mounting(self, recorded: str) -> Pose:
        """From a frame in which boxes were recorded to the one in which they are written."""
        route = self.frames.routes(recorded).get(self.frame or "")
        if self.request.frame and route and not self.frames.moves(route):
            return self.frames.along(route)
        remedy = (
            f"and /tf_static does not link that to {self.frame!r}"
            if self.request.frame
            else f"and in {self.frame!r}. Name the one frame for all of them with --frame"
        )
        raise InputError(f"{self.bag.path}, {self.topic} has boxes in {recorded!r}, {remedy}.")

    def _timed(self, rows: pl.DataFrame) -> pl.DataFrame:
        return rows.select(pl.lit(self.scene).alias("scene"), _TIME, pl.exclude("timestamp"))


def _first_frame(bag: Bag, topic: str) -> str | None:
    """The frame of the first box, or of the last message if there is no box."""
    kind, frame = MESSAGE_TYPES[bag.topics(MESSAGE_TYPES)[topic]], None
    with closing(bag.messages(topic)) as messages:
        for place, message in messages:
            for box in kind.boxes(place, message, Counter()):
                return str(box["frame"])
            frame = frame_name(message.header.frame_id) or frame
    return frame
