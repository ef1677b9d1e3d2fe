"""The faults of one route, between a simulator and a policy."""

from __future__ import annotations

import hashlib
import json
import os
import time
import warnings
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from .latency import Latency, Scheduler
from .presets import resolve
from .sensors import SensorFault


class Injector:
    """Applies `faults` to the `sensors` that an agent declares, going by their types.

    Each pair of a fault and a sensor has a random stream of its own, which only `seed`, `route`
    and the two names decide. Faults of one sensor apply in the order given. What was injected is
    kept in `events`, and written to `<log>/<route>.jsonl` as it happens.
    """

    def __init__(
        self,
        *faults: str | SensorFault | Latency,
        sensors: Iterable[Mapping[str, Any]],
        route: str,
        seed: int = 0,
        reading: str = "paper",
        log: str | os.PathLike[str] | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        check_reading(reading)
        resolved, declared = resolve(faults), list(sensors)
        self.events: list[dict[str, Any]] = []
        self._reading, self._tick = reading, 0
        self._scheduler: Scheduler | None = None
        self._streams: list[tuple[SensorFault, str, dict[str, Any], np.random.Generator]] = []
        for fault in resolved:
            if isinstance(fault, Latency):
                self._scheduler = Scheduler(fault, reading, clock) if fault.delays else None
                continue
            ids = [sensor["id"] for sensor in declared if sensor["type"] == fault.sensor_type]
            if not ids:
                warnings.warn(f"{fault} does nothing: no {fault.sensor_type}.", stacklevel=2)
            self._streams += [(fault, id_, {}, _random(seed, route, id_, fault)) for id_ in ids]
        self._log = None if log is None else Path(log, f"{quote(route, safe='')}.jsonl")
        if self._log:
            self._log.parent.mkdir(parents=True, exist_ok=True)
            header = {"route": route, "seed": int(seed), "reading": reading}
            self._log.write_text(json.dumps({**header, "faults": list(map(repr, resolved))}) + "\n")

    def step(self, policy: Callable[[Any, Any], Any], input_data: Any, timestamp: Any) -> Any:
        """One tick: `policy(input_data, timestamp)` under the faults, and the control to apply.

        `input_data` maps a sensor's id to `(frame, payload)`. It is left as it is, and frame
        numbers keep advancing.
        """
        tick, logged = self._tick, len(self.events)
        self._tick += 1
        seen = dict(input_data) if self._streams else input_data
        for fault, sensor, memory, random in self._streams:
            if sensor in seen:
                frame, payload = seen[sensor]
                payload, entry = fault.apply(payload, memory, random, self._reading)
                seen[sensor] = (frame, payload)
                if entry is not None:
                    self.events.append(
                        {"tick": tick, "fault": fault.name, "sensor": sensor, **entry}
                    )
        try:
            if self._scheduler is None:
                return policy(seen, timestamp)
            control, timing = self._scheduler.step(tick, lambda: policy(seen, timestamp))
            self.events.append({"tick": tick, "fault": Latency.name, **timing})
            return control
        finally:  # The tick on which an agent crashes is the one that its author wants to see.
            self._write(self.events[logged:])

    def _write(self, events: list[dict[str, Any]]) -> None:
        if self._log and events:
            with self._log.open("a") as log:
                log.writelines(json.dumps(event) + "\n" for event in events)


def check_reading(reading: str) -> None:
    if reading not in ("paper", "code"):
        raise ValueError(f"reading is {reading!r}, and must be 'paper' or 'code'.")


def _random(seed: int, route: str, sensor: str, fault: SensorFault) -> np.random.Generator:
    """The severity is no part of the key, so a stronger fault scales the same draws."""
    key = json.dumps([int(seed), route, sensor, fault.name]).encode()
    return np.random.default_rng(int.from_bytes(hashlib.sha256(key).digest(), "big"))
