"""`av2` beside the official evaluator, on a synthetic split of val's size: `make benchmark-av2`.

av2 would take a quarter of an hour for all the logs, so it gets the first few, and the two are
compared by the time for a sweep. Each time is that of a whole process. av2's start, as measured on
one log of two sweeps, is taken off its time, because a whole split would spread that thin.
"""

import json
import os
import sys
from pathlib import Path

import typer

from highbeam.synthetic.av2 import write_workload
from tools.timing.measure import Measured, markdown, measure

WORK, SWEEPS_A_LOG = Path(".work/av2-workload"), 157


def workload(logs: int, sweeps: int = SWEEPS_A_LOG) -> Path:
    if not ((folder := WORK / f"{logs}x{sweeps}") / "written").exists():
        write_workload(folder, logs, sweeps)
        (folder / "written").touch()
    return folder


def run_av2(folder: Path) -> Measured:
    workers = len(os.sched_getaffinity(0))
    return measure([".work/av2/bin/python", "tools/timing/run_av2.py", folder, workers, "{}"])


def run_highbeam(folder: Path) -> Measured:
    places = {"truth": "val", "predictions": "predictions.feather", "output": "run"}
    flags = (f"--{flag}={folder / name}" for flag, name in places.items())
    return measure([sys.executable, "-m", "highbeam", "evaluate", "av2", "--overwrite", *flags])


def main(*, logs: int = 150, official_logs: int = 6) -> None:
    few, whole, tiny = workload(official_logs), workload(logs), workload(1, 2)
    start = min(run_av2(tiny).seconds for _ in range(2))  # The first run compiles its modules.
    official, ours = run_av2(few), run_highbeam(whole)
    runs = {
        "av2 0.3.6": (official_logs * SWEEPS_A_LOG, official.seconds - start, official.peak_bytes),
        "highbeam": (logs * SWEEPS_A_LOG, ours.seconds, ours.peak_bytes),
    }
    rows = [
        (name, f"{sweeps:,}", f"{seconds:.1f}", f"{1000 * seconds / sweeps:.2f}", peak >> 20)
        for name, (sweeps, seconds, peak) in runs.items()
    ]
    print(markdown(["", "Sweeps", "Seconds", "Milliseconds a sweep", "Peak MiB"], rows))
    theirs, own = (seconds / sweeps for sweeps, seconds, _ in runs.values())
    print(f"\nhighbeam is {theirs / own:.1f} times as fast for a sweep.")

    run_highbeam(few)
    metrics = json.loads((few / "run/metrics.json").read_text())
    apart = max(abs(metrics[name] - value) for name, value in json.loads(official.stdout).items())
    print(f"On the first {official_logs} logs, the largest difference from av2 is {apart:.1e}.")
    if not apart <= 1e-9:
        sys.exit("The figures disagree.")


if __name__ == "__main__":
    typer.run(main)
