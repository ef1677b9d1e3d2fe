"""The usual case of each benchmark. Those that are not real are synthetic, of the real size."""

import json
import os
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
import polars as pl

from highbeam.detection.box_tables import BOX
from highbeam.synthetic.waymo import make_frames, write_frames
from tests.driving import record, write_results
from tests.kitti_files import unpack
from tools.timing import keypoints, lyft, segmentation
from tools.timing.workload import WORK, val_workload

ROOMS, LABELS, PROPOSALS, CLASSES = 5050, 8, 200, 10
"""The val split of SUN RGB-D."""
ROUTES, STEPS = 220, 1000
WAYMO_FRAMES = 40_000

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


def write_waymo(folder: Path) -> Inputs:
    paths = {"truth": folder / "gt.bin", "predictions": folder / "predictions.bin"}
    write_frames(make_frames(WAYMO_FRAMES), str(paths["truth"]), str(paths["predictions"]))
    return paths


def _sized(write: Callable[[Path, int], tuple[Path, Path]], count: int) -> Callable[[Path], Inputs]:
    return lambda folder: dict(zip(("truth", "predictions"), write(folder, count), strict=True))


WORKLOADS: Mapping[str, Callable[[Path], Inputs]] = {
    "nuscenes/raw": lambda _: val_inputs(prepared=False, table=False),
    "nuscenes/again": lambda _: val_inputs(prepared=False, table=False),
    "nuscenes/prepared": lambda _: val_inputs(prepared=True, table=False),
    "nuscenes/parquet": lambda _: val_inputs(prepared=True, table=True),
    "nuscenes/mini_val": lambda _: {
        "truth": DATA / "nuscenes/mini_val",
        "split": "mini_val",
        "predictions": DATA / "nuscenes/fastbev/results_nusc.json",
    },
    "nuscenes-tracking": lambda _: {
        "truth": DATA / "nuscenes/mini_val",
        "split": "mini_val",
        "predictions": DATA / "nuscenes/tracking/megvii_kalman/results.json",
    },
    "kitti": write_kitti,
    "waymo": write_waymo,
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
