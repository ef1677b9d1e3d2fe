"""Times every benchmark beside another release, and checks that their metrics agree.

    python -m tools.timing.releases OTHER_VENV/bin/python [--only kitti lyft] [--repeats 3]

The two take turns, and each time is the median of the whole commands. KITTI and mini_val score real
results. The other workloads are synthetic, of their benchmark's real size, and are written once
under `.work`.
"""

import argparse
import json
import os
import shutil
import sys
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX
from tests.driving import record, write_results
from tests.kitti_files import unpack
from tools.timing import keypoints, lyft, segmentation
from tools.timing.measure import Measured, markdown, measure
from tools.timing.workload import WORK, val_workload

ROOMS, LABELS, PROPOSALS, CLASSES = 5050, 8, 200, 10
"""The val split of SUN RGB-D."""
ROUTES, STEPS = 220, 1000
TOLERANCE = 1e-9

DATA = Path(os.environ.get("HIGHBEAM_TEST_DATA", "../shared/data")).absolute()

Inputs = Mapping[str, Path | str]


def val_inputs(*, prepared: bool, table: bool) -> Inputs:
    work = val_workload()
    return {
        "truth": work.prepared if prepared else work.truth,
        "split": work.split,
        "predictions": work.table() if table else work.predictions,
    }


def write_kitti(folder: Path) -> Inputs:
    return {**unpack(DATA, folder), "split": DATA / "kitti/val.txt"}


def write_rooms(folder: Path) -> Inputs:
    """Every proposal is a label of its room, blurred the more the lower it scores."""
    rng, count = np.random.default_rng(0), ROOMS * LABELS
    boxes = rng.uniform((-3, -3, 0, 0.4, 0.4, 0.4, -3), (3, 3, 1, 2, 2, 1.5, 3), (count, 7))
    names = {"sample": np.arange(count) // LABELS, "class": rng.integers(CLASSES, size=count)}
    truth = pl.DataFrame(names).hstack(pl.DataFrame(boxes, BOX))
    source = np.arange(count).repeat(PROPOSALS // LABELS)
    scores = rng.random(len(source))
    blur = rng.normal(0, 0.3 * (1.1 - scores[:, None]), (len(source), 7))
    proposals = pl.DataFrame(boxes[source] * np.exp(blur / 2), BOX).with_columns(score=scores)
    tables = {"truth": truth, "predictions": truth[source, :2].hstack(proposals)}
    for side, table in tables.items():
        table.write_csv(folder / f"{side}.csv", float_precision=5)
    return {side: folder / f"{side}.csv" for side in tables}


def write_drives(folder: Path) -> Inputs:
    """A result file and a trace for each route, as the leaderboard leaves them."""
    rng, results = np.random.default_rng(0), folder / "results"
    vectors = ("acceleration", "angular_velocity", "forward_vector", "right_vector")
    steps = {
        step: {name: rng.normal(0, 0.3, 3).tolist() for name in (*vectors, "location", "rotation")}
        for step in range(STEPS)
    }
    (folder / "trace.json").write_text(json.dumps(steps, indent=4))
    for route in range(ROUTES):
        drive = record(route, 100.0) if route % 3 else record(route, 50.0, status="Failed")
        write_results(results / f"{route}.json", drive)
        (results / drive["save_name"]).mkdir()
        shutil.copyfile(folder / "trace.json", results / drive["save_name"] / "metric_info.json")
    return {"predictions": results}


def _sized(write: Callable[[Path, int], tuple[Path, Path]], count: int) -> Callable[[Path], Inputs]:
    return lambda folder: dict(zip(("truth", "predictions"), write(folder, count), strict=True))


WORKLOADS: Mapping[str, Callable[[Path], Inputs]] = {
    "nuscenes/raw": lambda _: val_inputs(prepared=False, table=False),
    "nuscenes/prepared": lambda _: val_inputs(prepared=True, table=False),
    "nuscenes/parquet": lambda _: val_inputs(prepared=True, table=True),
    "nuscenes/mini_val": lambda _: {
        "truth": DATA / "nuscenes/mini_val",
        "split": "mini_val",
        "predictions": DATA / "nuscenes/fastbev/results_nusc.json",
    },
    "kitti": write_kitti,
    "boxes": write_rooms,
    "scannet": _sized(segmentation.write_scenes, segmentation.SCENES),
    "shapenetpart": _sized(segmentation.write_shapes, segmentation.SHAPES),
    "lyft": _sized(lyft.write_video, lyft.FRAMES),
    "keypoints": _sized(keypoints.write_data_set, keypoints.SCENES),
    "bench2drive": write_drives,
}


def input_flags(case: str) -> list[str]:
    """Writes the workload, unless it is there."""
    folder = WORK.resolve() / "releases" / case
    if not (listed := folder / "flags.txt").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        inputs = WORKLOADS[case](folder)
        listed.write_text("\n".join(f"--{name}={path}" for name, path in inputs.items()))
    return listed.read_text().splitlines()


def time_both(case: str, other_python: str, repeats: int) -> list[str]:
    benchmark, flags, output = case.split("/")[0], input_flags(case), WORK / "releases" / "run"
    theirs: list[Measured] = []
    ours: list[Measured] = []
    for _ in range(repeats):
        metrics = []
        for python, timings in ((other_python, theirs), (sys.executable, ours)):
            shutil.rmtree(output, ignore_errors=True)
            command = [python, "-m", "highbeam", "evaluate", benchmark, *flags]
            timings.append(measure([*command, "--output", output]))
            metrics.append(json.loads((output / "metrics.json").read_text()))
        _require_equal(case, *metrics)
    before, after = (median(each.seconds for each in side) for side in (theirs, ours))
    peaks = (f"{median(each.peak_bytes for each in side) / 1e9:.2f}" for side in (theirs, ours))
    return [case, f"{before:.1f}", f"{after:.1f}", f"{before / after:.2f}", *peaks]


def _require_equal(
    case: str, theirs: Mapping[str, float | None], ours: Mapping[str, float | None]
) -> None:
    for name, expected in theirs.items():
        pair = np.array([expected, ours[name]], float)  # Null becomes NaN.
        if not np.isclose(pair[0], pair[1], rtol=0, atol=TOLERANCE, equal_nan=True):
            raise SystemExit(f"{case}: {name} was {expected}, and is {ours[name]}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python", help="the Python in which the other release is installed")
    parser.add_argument("--only", nargs="+", choices=WORKLOADS, default=WORKLOADS)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    rows = [time_both(name, arguments.python, arguments.repeats) for name in arguments.only]
    header = ["Case", "Other, s", "This, s", "Times as fast", "Other, GB", "This, GB"]
    print(markdown(header, rows))
    print(f"\nEvery metric agrees within {TOLERANCE:g}.")


if __name__ == "__main__":
    main()
