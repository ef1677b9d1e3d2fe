"""Faults of sensors.

The random draws never depend on the payload, so every agent meets the same faults at the same
ticks. `reading` is "paper" or "code": the paper and its released code differ.
"""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

_CAMERA = "sensor.camera.rgb"


class SensorFault(ABC):
    """A fault of every sensor of one type."""

    name: ClassVar[str]
    sensor_type: ClassVar[str]

    @abstractmethod
    def apply(
        self, payload: Any, memory: dict[str, Any], random: np.random.Generator, reading: str
    ) -> tuple[Any, dict[str, Any] | None]:
        """What the agent gets in place of `payload`, and what to log, or None if that is nothing.

        It is called once a tick for each sensor, with that sensor's own `memory` and `random`.
        `payload` is never written to.
        """


@dataclass(frozen=True)
class FrameDrop(SensorFault):
    """A camera repeats its last valid frame in bursts, which an idle tick starts by `probability`.

    In the paper a burst lasts `ticks`. In the code it lasts its first tick and 2 to `ticks` more.
    The first frame of a route is always valid, because there is none to repeat.
    """

    ticks: int
    probability: float = 0.01

    name = "frame_drop"
    sensor_type = _CAMERA

    def __post_init__(self) -> None:
        require(self.ticks >= 2 and self.ticks % 1 == 0, self, "ticks is a whole number from 2")
        require(0 <= self.probability <= 1, self, "probability lies in 0 to 1")

    def apply(
        self, payload: Any, memory: dict[str, Any], random: np.random.Generator, reading: str
    ) -> tuple[Any, dict[str, Any] | None]:
        if memory and not memory["left"] and random.random() < self.probability:
            more = self.ticks - 1 if reading == "paper" else random.integers(2, self.ticks + 1)
            memory["left"] = memory["burst"] = 1 + int(more)
        if not memory.get("left"):
            # Copies, here and below, because agents draw on the images that they are given.
            memory.update(left=0, frame=np.array(payload))
            return payload, None
        memory["left"] -= 1
        return memory["frame"].copy(), {"burst_ticks": memory["burst"], "left": memory["left"]}


@dataclass(frozen=True)
class Occlusion(SensorFault):
    """A rectangle hides part of an (H, W, channels) image, and moves every `hold_ticks`.

    In the paper it is grey and covers `ratio` of the area. In the code it is black and spans
    `ratio` of each side. It lies wholly inside the image, and leaves the alpha channel alone.
    """

    ratio: float
    hold_ticks: int = 1

    name = "occlusion"
    sensor_type = _CAMERA

    def __post_init__(self) -> None:
        require(0 <= self.ratio <= 1, self, "ratio lies in 0 to 1")
        require(self.hold_ticks >= 1, self, "hold_ticks is at least 1")

    def apply(
        self, payload: Any, memory: dict[str, Any], random: np.random.Generator, reading: str
    ) -> tuple[Any, dict[str, Any] | None]:
        if memory.get("left", 0) <= 0:
            memory.update(left=self.hold_ticks, place=random.random(2))
        memory["left"] -= 1
        side, shade = (math.sqrt(self.ratio), 128) if reading == "paper" else (self.ratio, 0)
        image = np.array(payload)
        size = np.rint(np.multiply(image.shape[:2], side)).astype(int)
        top, left = (memory["place"] * (image.shape[:2] - size + 1)).astype(int).tolist()
        height, width = size.tolist()
        image[top : top + height, left : left + width, :3] = shade
        return image, {"top": top, "left": left, "height": height, "width": width}


@dataclass(frozen=True)
class GpsNoise(SensorFault):
    """Independent Gaussian errors to the north and the east of [lat, lon, alt], every tick.

    The paper's metres are those of CARLA's globe. The code takes a degree for 111 km.
    """

    sd_m: float

    name = "gps_noise"
    sensor_type = "sensor.other.gnss"

    def __post_init__(self) -> None:
        require(0 <= self.sd_m < math.inf, self, "sd_m is finite and not negative")

    def apply(
        self, payload: Any, memory: dict[str, Any], random: np.random.Generator, reading: str
    ) -> tuple[Any, dict[str, Any] | None]:
        degree_m = math.radians(6_378_137) if reading == "paper" else 111_000
        north_m, east_m = random.normal(0, self.sd_m, 2).tolist()
        fix = np.array(payload, dtype=np.float64)
        fix[:2] += north_m / degree_m, east_m / (degree_m * math.cos(math.radians(fix[0])))
        return fix, {"north_m": north_m, "east_m": east_m}


@dataclass(frozen=True)
class SpeedNoise(SensorFault):
    """The speed times a Gaussian factor, every tick. It is not clipped, in either reading."""

    mean: float
    sd: float = 0.2

    name = "speed_noise"
    sensor_type = "sensor.speedometer"

    def __post_init__(self) -> None:
        require(math.isfinite(self.mean), self, "mean is finite")
        require(0 <= self.sd < math.inf, self, "sd is finite and not negative")

    def apply(
        self, payload: Any, memory: dict[str, Any], random: np.random.Generator, reading: str
    ) -> tuple[Any, dict[str, Any] | None]:
        factor = float(random.normal(self.mean, self.sd))
        return {**payload, "speed": payload["speed"] * factor}, {"factor": factor}


def require(holds: bool, fault: object, rule: str) -> None:
    if not holds:
        raise ValueError(f"{fault!r} breaks the rule that {rule}.")
