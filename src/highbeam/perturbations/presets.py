"""The severities of Bench2Drive-Robust, by name."""

from __future__ import annotations

from collections.abc import Iterable

from .latency import Latency
from .sensors import FrameDrop, GpsNoise, Occlusion, SensorFault, SpeedNoise

PRESETS: dict[str, SensorFault | Latency] = {
    "burst_1s": FrameDrop(ticks=20),
    "burst_3s": FrameDrop(ticks=60),
    "occlusion_0.5": Occlusion(ratio=0.5),
    "occlusion_0.8": Occlusion(ratio=0.8),
    "gps_5m": GpsNoise(sd_m=5),
    "gps_15m": GpsNoise(sd_m=15),
    "speed_0.5": SpeedNoise(mean=0.5),
    "speed_0.2": SpeedNoise(mean=0.2),
    "latency_100ms": Latency(ms=100),
    "latency_200ms": Latency(ms=200),
    "latency_500ms": Latency(ms=500),
    "latency_measured": Latency(mode="measured"),
}


def resolve(faults: Iterable[str | SensorFault | Latency]) -> list[SensorFault | Latency]:
    """Faults, from themselves or their names. `clean` is none, and `a+b` is both."""
    resolved: list[SensorFault | Latency] = []
    for fault in faults:
        if isinstance(fault, str):
            resolved += [_preset(name.strip()) for name in fault.split("+") if name != "clean"]
        elif isinstance(fault, (SensorFault, Latency)):
            resolved.append(fault)
        else:
            raise TypeError(f"{fault!r} is neither a fault nor the name of one.")
    kinds = [fault.name for fault in resolved]
    if len(set(kinds)) < len(kinds):
        raise ValueError(f"Give each kind of fault once, not {resolved}.")
    return resolved


def _preset(name: str) -> SensorFault | Latency:
    if name not in PRESETS:
        raise ValueError(f"Unknown fault {name!r}. Choose from: clean, {', '.join(PRESETS)}.")
    return PRESETS[name]
