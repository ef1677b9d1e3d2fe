"""Deployment faults for driving agents: dropped frames, occlusion, sensor noise and latency.

This folder stands alone, so that it can be copied to the old Python of a CARLA agent. It imports
only NumPy and itself, and keeps to the syntax of Python 3.7.
"""

from .agents import perturb
from .controls import Control
from .injector import Injector
from .latency import Latency
from .presets import PRESETS
from .sensors import FrameDrop, GpsNoise, Occlusion, SpeedNoise

__all__ = [
    "PRESETS",
    "Control",
    "FrameDrop",
    "GpsNoise",
    "Injector",
    "Latency",
    "Occlusion",
    "SpeedNoise",
    "perturb",
]
