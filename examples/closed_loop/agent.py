"""Two route followers with the interface of leaderboard agents. They know nothing of faults."""

import cmath
import math
from typing import Any

import numpy as np

from highbeam.perturbations import Control

from . import world


class CautiousAgent:
    """Dead reckoning pulled towards GNSS, pure pursuit, and a brake for anything red."""

    cruise_m_s = 7.0
    lookahead_m = 6.0
    gnss_gain = 0.03

    def setup(self, path_to_conf_file: str) -> None:
        self._place = 0j

    def set_global_plan(self, global_plan_gps: Any, global_plan_world_coord: Any) -> None:
        degrees = [complex(point["lon"], point["lat"]) for point, _ in global_plan_gps]
        self._plan = np.array(degrees) * world.DEGREE_M

    def sensors(self) -> list[dict[str, str]]:
        return [
            {"type": "sensor.camera.rgb", "id": "front"},
            {"type": "sensor.other.gnss", "id": "gps"},
            {"type": "sensor.other.imu", "id": "imu"},
            {"type": "sensor.speedometer", "id": "speed"},
        ]

    def run_step(self, input_data: Any, timestamp: float) -> Control:
        latitude, longitude, _ = input_data["gps"][1]
        heading, speed = math.pi / 2 - input_data["imu"][1][-1], input_data["speed"][1]["speed"]
        self._place += cmath.rect(speed * world.TICK_S, heading)
        self._place += self.gnss_gain * (
            complex(longitude, latitude) * world.DEGREE_M - self._place
        )

        ahead = int(abs(self._plan - self._place).argmin() + self.lookahead_m / world.WAYPOINT_M)
        bearing = cmath.phase(self._plan[min(ahead, len(self._plan) - 1)] - self._place) - heading
        angle = math.atan(2 * world.WHEELBASE_M * math.sin(bearing) / self.lookahead_m)
        steer = min(max(-angle / world.MAX_STEER_RAD, -1.0), 1.0)
        if input_data["front"][1][..., 2].max() == 255:
            return Control(steer, brake=1.0)
        return Control(steer, throttle=min(max(self.cruise_m_s - speed, 0.0), 1.0))


class BriskAgent(CautiousAgent):
    cruise_m_s = 11.0
    lookahead_m = 5.0
    gnss_gain = 0.1
