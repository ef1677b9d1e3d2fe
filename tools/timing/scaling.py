"""Times one benchmark on synthetic data, at its real size and at ten times that."""

import argparse
import shutil
import sys
from collections.abc import Callable
from pathlib import Path

from tools.timing.measure import markdown, measure

Write = Callable[[Path, int], tuple[Path, Path]]
"""Writes so many samples into a folder, and returns the truth and the predictions."""


def time_scaling(benchmark: str, write: Write, real_size: int, unit: str) -> None:
    parser = argparse.ArgumentParser(description=sys.modules["__main__"].__doc__)
    parser.add_argument("--scale", type=float, default=1.0, help="shrinks every size, for a trial")
    scale, folder, rows = parser.parse_args().scale, Path(".work", benchmark), []
    for count in (max(1, round(real_size * times * scale)) for times in (1, 10)):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        truth, predictions = write(folder, count)
        paths = [f"--truth={truth}", f"--predictions={predictions}", f"--output={folder / 'run'}"]
        seconds, peak, _ = measure(
            [sys.executable, "-m", "highbeam", "evaluate", benchmark, *paths]
        )
        each = 1000 * seconds / count
        rows.append([benchmark, f"{count:,}", f"{seconds:.1f}", f"{each:.1f}", f"{peak / 1e9:.2f}"])
    shutil.rmtree(folder)
    header = ["Benchmark", f"{unit.capitalize()}s", "Seconds", f"ms a {unit}", "Peak memory (GB)"]
    print(markdown(header, rows))
