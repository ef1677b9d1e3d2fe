"""KITTI val with real PointPillars results, against mmdet3d 1.4.0: `make benchmark-kitti`.

The baseline is `tools.timing.kitti_baseline`, as a direct port and with distant pairs rejected. It
scores the strict and the loose overlaps in one call, with a float32 IoU. highbeam scores one set,
and also checks the inputs and writes records and a report. The bridge's `kitti_eval` takes the
baseline's place in the same script, so it scores both sets, and its time includes every start-up.
"""

import argparse
import json
import os
import sys
from pathlib import Path

from tests.kitti_files import BASELINE, unpack
from tools.timing.measure import markdown, measure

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
    bridge = ["env", "PYTHONPATH=bridge", f"HIGHBEAM_COMMAND={sys.executable} -m highbeam"]
    bridged = measure([*bridge, *BASELINE, *inputs.values(), "--bridge"])
    timings.append(("The bridge's kitti_eval, whole process", bridged.seconds, bridged.peak_bytes))
    for pairs, flags in (("every pair", ["--every-pair"]), ("near pairs only", [])):
        theirs = measure([*BASELINE, *inputs.values(), *flags])
        baseline, name = json.loads(theirs.stdout), f"mmdet3d on the CPU, {pairs}"
        timings += [
            (f"{name}, after compiling", baseline["compiled_seconds"], theirs.peak_bytes),
            (f"{name}, whole process", theirs.seconds, theirs.peak_bytes),
        ]

    metrics, expected = json.loads(bridged.stdout)["metrics"], baseline["metrics"]
    units = {"Seconds": 1.0, "Times highbeam's": ours.seconds, "The bridge's": bridged.seconds}
    rows = [
        (name, *(f"{seconds / unit:.1f}" for unit in units.values()), f"{peak / 1e6:,.0f}")
        for name, seconds, peak in timings
    ]
    print(markdown([f"{len(frames):,} frames", *units, "Peak MB"], rows))
    gap = max(abs(metrics[name] - value) for name, value in expected.items())
    print(f"\nThe {len(expected)} figures that both report differ by at most {gap:.1e} points.")


if __name__ == "__main__":
    main()
