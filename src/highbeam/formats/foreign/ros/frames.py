"""A bag's frames of reference: how they are linked, and where one lies in another over time."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from highbeam.formats.foreign.ros.bags import Bag, frame_name, time_ns
from highbeam.formats.foreign.ros.objects import xyz, xyzw
from highbeam.formats.foreign.rows import CENTRE, QUATERNION, require_sound
from highbeam.formats.trajectories import Pose, Trajectory
from highbeam.schemas.errors import InputError

TF, ODOMETRY = "tf2_msgs/msg/TFMessage", "nav_msgs/msg/Odometry"

_POSES_AT_ONCE = 20_000

Values = tuple[float, ...]
"""`CENTRE`, then `QUATERNION`."""


class Link(NamedTuple):
    parent: str
    child: str


class Step(NamedTuple):
    """`upward` is from the link's child to its parent."""

    link: Link
    upward: bool


def is_static(topic: str) -> bool:
    return topic.rpartition("/")[2] == "tf_static"


@dataclass(frozen=True)
class Frames:
    """The links of `/tf_static`, and the `moving` ones of `topic` with their numbers of poses."""

    bag: Bag
    topic: str | None
    static: dict[Link, set[Values]]
    moving: Counter[Link]

    @classmethod
    def survey(cls, bag: Bag, topic: str | None) -> "Frames":
        static: dict[Link, set[Values]] = {}
        for fixed in filter(is_static, bag.topics([TF])):
            for _, link, _, values in _transforms(bag, fixed):
                static.setdefault(link, set()).add(values)
        moving = Counter(link for _, link, _, _ in (_transforms(bag, topic) if topic else ()))
        return cls(bag, topic, static, moving)

    def routes(self, start: str) -> dict[str, list[Step]]:
        """The steps from `start` to each frame that is linked to it."""
        found: dict[str, list[Step]] = {start: []}
        for here in (reached := [start]):
            for link in dict.fromkeys([*self.static, *self.moving]):
                if here in link and Step(link, here == link.parent) not in found[here][-1:]:
                    there = link.parent if here == link.child else link.child
                    if there in found:
                        raise InputError(
                            f"{self.bag.path} links the frames {start!r} and {there!r} in two ways."
                        )
                    found[there] = [*found[here], Step(link, here == link.child)]
                    reached.append(there)
        return found

    def moves(self, route: Sequence[Step]) -> bool:
        return any(step.link in self.moving for step in route)

    def maps(self, vehicle: str) -> list[str]:
        """The frames in which the vehicle moves. A wheel or another vehicle is none of them."""
        return [
            frame
            for frame, route in self.routes(vehicle).items()
            if self.moves(route)
            and route[-1].upward
            and all(step.upward for step in route if step.link in self.moving)
        ]

    def along(self, route: Sequence[Step], moving: dict[Link, Pose] | None = None) -> Pose:
        """The pose of the route's first frame in its last."""
        pose = Pose.of((0, 0, 0, 0, 0, 0, 1))
        for link, upward in route:
            own = moving[link] if moving and link in moving else self._static(link)
            pose = pose.then(own if upward else own.inverse())
        return pose

    def poses(self, route: Sequence[Step]) -> Iterator[tuple[NDArray[np.int64], Pose]]:
        """Batches of times and poses, at the times of the route's most frequent link.

        As in tf, other moving links are interpolated, and never extrapolated. Nor are they
        interpolated across a dropout.
        """
        waiting: dict[Link, dict[int, Values]] = {
            s.link: {} for s in route if s.link in self.moving
        }
        lead, count = max(waiting, key=self.moving.__getitem__), 0
        for place, link, time, values in _transforms(self.bag, self.topic or ""):
            if link in waiting:
                require_sound(place, dict(zip((*CENTRE, *QUATERNION), values, strict=True)))
                waiting[link].setdefault(time, values)  # tf too ignores a second pose for a time.
                if (count := count + 1) % _POSES_AT_ONCE == 0:
                    yield from self._settle(route, waiting, lead)
        yield from self._settle(route, waiting, lead)

    def _settle(
        self, route: Sequence[Step], waiting: dict[Link, dict[int, Values]], lead: Link
    ) -> Iterator[tuple[NDArray[np.int64], Pose]]:
        """The poses that every link has reached. What later ones do not need is forgotten."""
        if not all(waiting.values()):
            return
        first, last = max(map(min, waiting.values())), min(map(max, waiting.values()))
        times = np.array(sorted(time for time in waiting[lead] if first <= time <= last))
        for link in waiting.keys() - {lead} if len(times) else ():
            times = times[~_in_dropout(_in_order(waiting[link]), times)]
        if len(times):
            at = {link: _in_order(known).at(times) for link, known in waiting.items()}
            yield times, self.along(route, at)
        for link, known in waiting.items():
            before = max((time for time in known if time <= last), default=last)
            kept = last + 1 if link == lead else before
            waiting[link] = {time: values for time, values in known.items() if time >= kept}

    def _static(self, link: Link) -> Pose:
        place = f"{self.bag.path}, the static transform from {link.child!r} to {link.parent!r}"
        values, *others = self.static[link]
        if others:
            raise InputError(f"{place} changes within the bag, from {values} to {others[0]}.")
        require_sound(place, dict(zip((*CENTRE, *QUATERNION), values, strict=True)))
        return Pose.of(values)


def _transforms(bag: Bag, topic: str) -> Iterator[tuple[str, Link, int, Values]]:
    for place, message in bag.messages(topic):
        if hasattr(message, "transforms"):
            stated = [
                (each, each.transform.translation, each.transform.rotation)
                for each in message.transforms
            ]
        else:
            stated = [(message, message.pose.pose.position, message.pose.pose.orientation)]
        for each, shift, turn in stated:
            link = Link(frame_name(each.header.frame_id), frame_name(each.child_frame_id))
            yield place, link, time_ns(each.header), (*xyz(shift), *xyzw(turn))


def _in_order(known: dict[int, Values]) -> Trajectory:
    stamps = sorted(known)
    return Trajectory(np.array(stamps), np.array([known[stamp] for stamp in stamps]))


def _in_dropout(link: Trajectory, times: NDArray[np.int64]) -> NDArray[np.bool_]:
    """A link that is the same after a silence has lost nothing."""
    before, after = link.around(times)
    return np.asarray(
        link.is_silent(times) & (link.values[after] != link.values[before]).any(axis=1)
    )
