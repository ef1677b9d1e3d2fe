"""The benchmarks, by name. Each is imported only when it is asked for."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from highbeam.schemas.errors import InputError, suggest

if TYPE_CHECKING:
    from highbeam.schemas.benchmark import Benchmark

BENCHMARKS = {
    "nuscenes": "highbeam.pipelines.nuscenes",
    "kitti": "highbeam.pipelines.kitti",
    "boxes": "highbeam.pipelines.boxes",
    "scannet": "highbeam.pipelines.scannet",
    "shapenetpart": "highbeam.pipelines.shapenetpart",
    "lyft": "highbeam.pipelines.lyft",
    "keypoints": "highbeam.pipelines.keypoints",
    "bench2drive": "highbeam.pipelines.bench2drive",
}


def find_benchmark(name: str) -> "Benchmark[Any]":
    if name not in BENCHMARKS:
        raise InputError(f"Unknown benchmark {name!r}. {suggest(name, BENCHMARKS)}")
    benchmark: Benchmark[Any] = import_module(BENCHMARKS[name]).BENCHMARK
    return benchmark
