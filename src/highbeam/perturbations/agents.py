"""The wrapper for agents of the CARLA leaderboard."""

from __future__ import annotations

import hashlib
import os
import re
import warnings
from collections.abc import Collection
from typing import Any

from .injector import Injector, check_reading
from .latency import Latency
from .presets import resolve
from .sensors import SensorFault


def perturb(
    agent: type[Any],
    *faults: str | SensorFault | Latency,
    seed: int = 0,
    reading: str = "paper",
    spare: Collection[str] = (),
    log: str | os.PathLike[str] | None = None,
) -> type[Any]:
    """A subclass of `agent` whose `run_step` suffers `faults`, except on the sensor ids `spare`.

    The route's name is the one that Bench2Drive appends to the argument of `setup`. Under other
    evaluators it is a digest of the plan given to `set_global_plan`. From its first step on, an
    instance has the route's `Injector` as `fault_injector`.
    """
    if not isinstance(agent, type):
        raise TypeError(f"perturb takes the agent's class, not {agent!r}. Or use an Injector.")
    if hasattr(agent, "fault_injector"):
        raise TypeError(f"{agent.__name__} is perturbed already. Give all its faults in one call.")
    # The evaluator would turn a later error into a failed route, and go on to the next one.
    resolved = resolve(faults)
    check_reading(reading)
    spared = {spare} if isinstance(spare, str) else set(spare)

    class Perturbed(agent):  # type: ignore[misc]
        fault_injector: Injector | None = None
        __name = __plan = ""

        def setup(self, *args: Any, **kwargs: Any) -> Any:
            # The evaluator appends every route to the same text, so the last one is this one.
            names = re.findall(r"RouteScenario_[^_+/]+_rep\d+", repr((args, kwargs)))
            self.__name, self.fault_injector = names[-1] if names else "", None
            return super().setup(*args, **kwargs)

        def set_global_plan(self, global_plan_gps: Any, *args: Any, **kwargs: Any) -> Any:
            places = repr([point[0] for point in global_plan_gps]).encode()
            self.__plan = f"plan_{hashlib.sha256(places).hexdigest()[:16]}"
            return super().set_global_plan(global_plan_gps, *args, **kwargs)

        def run_step(self, input_data: Any, timestamp: Any, *args: Any, **kwargs: Any) -> Any:
            if self.fault_injector is None:
                route = self.__name or self.__plan
                if resolved and not route:
                    warnings.warn("The route has no name, so all are seeded alike.", stacklevel=2)
                self.fault_injector = Injector(
                    *resolved,
                    sensors=[each for each in self.sensors() if each["id"] not in spared],
                    route=route or "unnamed",
                    seed=seed,
                    reading=reading,
                    log=log,
                )
            policy = super().run_step
            return self.fault_injector.step(
                lambda seen, now: policy(seen, now, *args, **kwargs), input_data, timestamp
            )

    Perturbed.__name__ = Perturbed.__qualname__ = f"Perturbed{agent.__name__}"
    return Perturbed
