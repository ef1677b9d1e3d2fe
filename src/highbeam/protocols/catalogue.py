"""The benchmarks, by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from highbeam.schemas.errors import InputError, suggest

if TYPE_CHECKING:
    from highbeam.schemas.benchmark import Benchmark

BENCHMARKS = {
    "nuscenes": "highbeam.protocols.nuscenes",
    "nuscenes-tracking": "highbeam.protocols.nuscenes_tracking",
    "kitti": "highbeam.protocols.kitti",
    "waymo": "highbeam.protocols.waymo",
    "boxes": "highbeam.protocols.boxes",
    "scannet": "highbeam.protocols.scannet",
    "shapenetpart": "highbeam.protocols.shapenetpart",
    "lyft": "highbeam.protocols.lyft",
    "keypoints": "highbeam.protocols.keypoints",
    "bench2drive": "highbeam.protocols.bench2drive",
}


def find_benchmark(name: str) -> "Benchmark[Any]":
    if name not in BENCHMARKS:
        raise InputError(f"Unknown benchmark {name!r}. {suggest(name, BENCHMARKS)}")
    benchmark: Benchmark[Any] = import_module(BENCHMARKS[name]).BENCHMARK
    return benchmark
