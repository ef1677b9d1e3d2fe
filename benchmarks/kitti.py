"""KITTI val with real PointPillars results, against mmdet3d 1.4.0: `make benchmark-kitti`.

The baseline is `benchmarks.kitti_baseline`, as a direct port and with distant pairs rejected. It
scores the strict and the loose overlaps in one call, with a float32 IoU. highbeam scores one set,
and also checks the inputs and writes records and a report.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from benchmarks.measure import markdown, measure
from tests.kitti_files import BASELINE, from_mmdet3d, unpack

WORK = Path(".work/kitti")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", default=os.environ.get("HIGHBEAM_TEST_DATA", "../shared/data"))
    parser.add_argument("--frames", type=int, help="score only the first frames of val")
    arguments = parser.parse_args()
    data, split, run = Path(arguments.data), WORK / "split.txt", WORK / "run"
    frames = (data / "kitti/val.txt").read_text().split()[: arguments.frames]
    inputs = unpack(data, WORK) | {"split": split}
    split.write_text("\n".join(frames))

    flags = [f"--{name}={path}" for name, path in (inputs | {"output": run}).items()]
    ours = measure([sys.executable, "-m", "highbeam", "evaluate", "kitti", *flags, "--overwrite"])
    timings = [("highbeam, whole process", ours.seconds, ours.peak_bytes)]
    for pairs, flags in (("every pair", ["--every-pair"]), ("near pairs only", [])):
        theirs = measure([*BASELINE, *inputs.values(), *flags])
        baseline, name = json.loads(theirs.stdout), f"mmdet3d on the CPU, {pairs}"
        timings += [
            (f"{name}, after compiling", baseline["compiled_seconds"], theirs.peak_bytes),
            (f"{name}, whole process", theirs.seconds, theirs.peak_bytes),
        ]

    metrics = json.loads((run / "metrics.json").read_text())
    expected = from_mmdet3d(baseline["metrics"], "strict")
    rows = [
        (name, f"{seconds:.1f}", f"{seconds / ours.seconds:.1f}", f"{peak / 1e6:,.0f}")
        for name, seconds, peak in timings
    ]
    print(markdown([f"{len(frames):,} frames", "Seconds", "Times highbeam's", "Peak MB"], rows))
    gap = max(abs(metrics[name] - value) for name, value in expected.items())
    print(f"\nThe {len(expected)} figures that both report differ by at most {gap:.1e} points.")


if __name__ == "__main__":
    main()
