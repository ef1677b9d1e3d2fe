"""Latency between an observation and the control that answers it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from .controls import idle, snapshot
from .sensors import require

TICK_MS = 50
WARM_UP_TICKS = 20


@dataclass(frozen=True)
class Latency:
    """When a control takes effect. A delay is rounded up to whole ticks of 50 ms.

    - `immediate`: at once, as in the plain benchmark.
    - `fixed`: `ms` late. In the paper the policy runs every tick, into a FIFO. In the code it waits
      20 ticks and then runs once a delay, so each control is also held for that long.
    - `measured`: late by the policy's own running time plus `ms`. The policy is busy until then,
      and does not see the ticks in between.
    """

    ms: float = 0
    mode: str = "fixed"

    name = "latency"

    def __post_init__(self) -> None:
        modes = ("immediate", "fixed", "measured")
        require(self.mode in modes, self, "mode is immediate, fixed or measured")
        require(0 <= self.ms < math.inf, self, "ms is finite and not negative")
        require(self.mode != "immediate" or not self.ms, self, "an immediate control has ms=0")

    @property
    def delays(self) -> bool:
        return self.mode == "measured" or self.ms > 0


class Scheduler:
    """Decides, on one route, when the policy runs and which of its controls is in force."""

    def __init__(self, latency: Latency, reading: str, clock: Callable[[], float]) -> None:
        self._latency, self._clock = latency, clock
        held = latency.mode == "fixed" and reading == "code"
        self._pipelined = latency.mode == "fixed" and not held
        self._free_at = WARM_UP_TICKS if held else 0
        self._waiting: deque[tuple[int, int, Any]] = deque()
        self._decided_at: int | None = None
        self._control: Any = None

    def step(self, tick: int, policy: Callable[[], Any]) -> tuple[Any, dict[str, Any]]:
        """The control for `tick`, and what to log. It is idle until the first one arrives."""
        entry: dict[str, Any] = {"policy_ran": tick >= self._free_at}
        if entry["policy_ran"]:
            started, delay_ms = self._clock(), self._latency.ms
            control = snapshot(policy())
            if self._latency.mode == "measured":
                entry["inference_ms"] = round((self._clock() - started) * 1000, 3)
                delay_ms += entry["inference_ms"]
            due = tick + math.ceil(delay_ms / TICK_MS)
            self._waiting.append((due, tick, control))
            if not self._pipelined:
                self._free_at = due
            if self._control is None:
                self._control = idle(like=control)
        while self._waiting and self._waiting[0][0] <= tick:
            _, self._decided_at, self._control = self._waiting.popleft()
        entry["decided_at"] = self._decided_at
        return idle(like=None) if self._control is None else snapshot(self._control), entry
