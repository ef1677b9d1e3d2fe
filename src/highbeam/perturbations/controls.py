"""An agent's controls, in whatever form it returns them: an object, a mapping or a sequence."""

from __future__ import annotations

import copy
import sys
from dataclasses import dataclass
from typing import Any

import numpy as np

_PEDALS = ("steer", "throttle", "brake")
_CARLA_FIELDS = (*_PEDALS, "hand_brake", "reverse", "manual_gear_shift", "gear")


@dataclass
class Control:
    """Stands for `carla.VehicleControl` where there is no CARLA."""

    steer: float = 0.0
    throttle: float = 0.0
    brake: float = 0.0


def snapshot(control: Any) -> Any:
    """A copy, which stays as it is when the agent or the evaluator reuses the original."""
    if not _is_carlas(control):
        return copy.deepcopy(control)
    twin = type(control)()  # CARLA's class cannot be copied or pickled.
    for name in _CARLA_FIELDS:
        if hasattr(control, name):
            setattr(twin, name, getattr(control, name))
    return twin


def idle(like: Any) -> Any:
    """No steering, throttle or brake, in the form of `like`.

    Before the agent has answered, `like` is None. The form is then CARLA's if the process has
    loaded CARLA, and otherwise `Control`.
    """
    if like is None:
        return getattr(sys.modules.get("carla"), "VehicleControl", Control)()
    if _is_carlas(like):
        return type(like)()
    zeros = dict.fromkeys(_PEDALS, 0.0)
    if isinstance(like, dict):
        return {**like, **zeros}
    if isinstance(like, np.ndarray):
        return np.zeros_like(like)
    if type(like) in (tuple, list):
        return type(like)([0.0] * len(like))
    if hasattr(like, "_replace"):
        return like._replace(**zeros)
    control = snapshot(like)
    for name in _PEDALS:
        object.__setattr__(control, name, 0.0)  # It may be a frozen dataclass.
    return control


def _is_carlas(control: Any) -> bool:
    return type(control).__name__ == "VehicleControl"
