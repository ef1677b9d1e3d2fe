"""A toy simulator: a kinematic bicycle on a winding lane, and a pedestrian who steps out.

Places are complex numbers, east + north * 1j, in metres from where the equator meets Greenwich.
"""

import cmath
import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from highbeam.perturbations import Control

TICK_S = 0.05
DEGREE_M = math.radians(6_378_137)
WHEELBASE_M = 2.9
MAX_STEER_RAD = 0.6
THROTTLE_M_S2 = 3.0
BRAKE_M_S2 = 8.0
WAYPOINT_M = 0.25
_LENGTH_M = 100
_CROSSING_S = 3.0


@dataclass(frozen=True)
class Route:
    """`margin_s` is how long a driver may take to start braking for the pedestrian."""

    id: int
    town: str
    waypoints: NDArray[np.complex128]
    crossing_m: float
    margin_s: float


def make_routes(count: int) -> list[Route]:
    random, along = np.random.default_rng(0), np.arange(0, _LENGTH_M, WAYPOINT_M)
    routes = []
    for number, margin_s in enumerate(np.geomspace(0.05, 1.0, count)):
        town, bend = ("Hills", 0.7) if number % 2 else ("Plains", 0.3)
        heading = bend * np.sin(along / random.uniform(10, 18))
        waypoints = np.cumsum(WAYPOINT_M * np.exp(1j * heading))
        routes.append(Route(number, town, waypoints, random.uniform(45, 75), margin_s))
    return routes


def to_gnss(place: complex) -> NDArray[np.float64]:
    return np.array([place.imag / DEGREE_M, place.real / DEGREE_M, 0.0])


class World:
    """One drive of a route."""

    def __init__(self, route: Route) -> None:
        self.route, self.frame, self.collided = route, 0, False
        self.place, self.heading, self.speed = 0j, 0.0, 0.0
        self.progress_m = self.offset_m = 0.0
        self._stepped_out_s: float | None = None

    @property
    def time_s(self) -> float:
        return self.frame * TICK_S

    def observe(self) -> dict[str, Any]:
        """The payloads, by sensor type. The pedestrian is a red patch in a BGRA image."""
        image = np.full((12, 16, 4), 60, np.uint8)
        if self._crossing:
            image[7:10, 12:14, :3] = (0, 0, 255)
        return {
            "sensor.camera.rgb": image,
            "sensor.other.gnss": to_gnss(self.place),
            "sensor.other.imu": np.array([0, 0, 0, 0, 0, 0, math.pi / 2 - self.heading]),
            "sensor.speedometer": {"speed": self.speed},
        }

    def advance(self, control: Control) -> None:
        """One tick. As in CARLA, a positive `steer` turns right."""
        push = THROTTLE_M_S2 * control.throttle - BRAKE_M_S2 * control.brake
        self.speed = max(self.speed + push * TICK_S, 0.0)
        step_m = self.speed * TICK_S
        self.heading -= step_m * math.tan(MAX_STEER_RAD * control.steer) / WHEELBASE_M
        self.place += cmath.rect(step_m, self.heading)
        self.frame += 1

        distances = abs(self.route.waypoints - self.place)
        self.offset_m = float(distances.min())
        self.progress_m = max(self.progress_m, int(distances.argmin()) * WAYPOINT_M)
        gap_m = self.route.crossing_m - self.progress_m
        needed_m = self.speed**2 / (2 * BRAKE_M_S2) + self.speed * self.route.margin_s
        if self._stepped_out_s is None and gap_m < needed_m + step_m:
            self._stepped_out_s = self.time_s
        self.collided |= self._crossing and gap_m <= 0

    @property
    def _crossing(self) -> bool:
        return self._stepped_out_s is not None and self.time_s < self._stepped_out_s + _CROSSING_S
