"""Wall time and peak memory of a whole process tree."""

import subprocess
import tempfile
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

_SECONDS_BETWEEN_SAMPLES = 0.05
# Listing children reads all of /proc. At every sample, that takes a tenth of a core from the run.
_SAMPLES_BETWEEN_LISTINGS = 10


class Measured(NamedTuple):
    seconds: float
    peak_bytes: int
    stdout: str


def measure(command: Sequence[object]) -> Measured:
    """Runs `command`. Memory is the largest sum of resident sizes, so shared pages count twice."""
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        started, peak = time.perf_counter(), 0
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr)
        root = psutil.Process(process.pid)
        while process.poll() is None:
            tree = [root, *root.children(recursive=True)]
            for _ in range(_SAMPLES_BETWEEN_LISTINGS):
                peak = max(peak, sum(map(_resident_bytes, tree)))
                with suppress(subprocess.TimeoutExpired):
                    process.wait(_SECONDS_BETWEEN_SAMPLES)
        seconds = time.perf_counter() - started
        stdout.seek(0)
        stderr.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} ended with {process.returncode}:\n{stderr.read()[-4000:]}")
        return Measured(seconds, peak, stdout.read())


def _resident_bytes(process: psutil.Process) -> int:
    try:
        return int(process.memory_info().rss)
    except psutil.NoSuchProcess:
        return 0


def markdown(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)
