"""`kitti-tracking` beside TrackEval and motrics: `make benchmark-kitti-tracking`.

The input is copies of the 21 real training sequences with a real tracker's results. Each time is
that of a whole process. highbeam also checks the inputs, and writes its records and its report.
"""

import json
import os
import shutil
import sys
from pathlib import Path

import typer

from tests.tracking_files import REFERENCE, SEQUENCE_MAP, unpack
from tools.timing.measure import markdown, measure

WORK = Path(".work/kitti-tracking")


def workload(data: Path, copies: int) -> Path:
    real, folder = WORK / "real", WORK / f"copies-{copies}"
    shutil.rmtree(folder, ignore_errors=True)
    lines = unpack(data, real)["split"].read_text().splitlines()
    for side in ("label_02", "results"):
        (folder / side).mkdir(parents=True)
        for file in (real / side).iterdir():
            for copy in range(copies):
                shutil.copyfile(file, folder / side / f"{copy:02d}{file.name}")
    listed = (f"{copy:02d}{line}\n" for copy in range(copies) for line in lines)
    (folder / SEQUENCE_MAP).write_text("".join(listed))
    return folder


def main(*, copies: int = 20, data: Path | None = None) -> None:
    folder = workload(data or Path(os.environ.get("HIGHBEAM_TEST_DATA", "../shared/data")), copies)
    places = {"truth": "label_02", "predictions": "results", "split": SEQUENCE_MAP, "output": "run"}
    command = [sys.executable, "-m", "highbeam", "evaluate", "kitti-tracking", "--overwrite"]
    command += [f"--{flag}={folder / name}" for flag, name in places.items()]
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0)))]
    runs = {
        "TrackEval 1.3.0": measure([*REFERENCE, "trackeval", folder]),
        "motrics 0.3.0": measure([*REFERENCE, "motrics", folder]),
        "highbeam on one core": measure([*one_core, *command]),
        "highbeam": measure(command),
    }
    official = runs["TrackEval 1.3.0"]
    rows = [
        (name, f"{run.seconds:.1f}", f"{official.seconds / run.seconds:.1f}x", run.peak_bytes >> 20)
        for name, run in runs.items()
    ]
    print(markdown([f"{21 * copies:,} sequences", "Seconds", "Speed", "Peak MiB"], rows))

    (theirs,) = json.loads(official.stdout.splitlines()[-1])
    ours = json.loads((folder / "run/metrics.json").read_text())
    apart = max(
        abs(ours[f"{k}/{c}"] - v) for c, own in theirs.items() for k, v in own["all"].items()
    )
    print(f"\nThe largest difference from TrackEval is {apart:.1e}.")
    if not apart <= 1e-9:
        sys.exit("The figures disagree.")


if __name__ == "__main__":
    typer.run(main)
