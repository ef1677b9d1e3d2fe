"""For each benchmark, a function from a folder and the real files to a small run's inputs."""

from tests.driving import record, write_results
from tests.kitti_files import random_frames, write_frames
from tests.nights import Site
from tests.suites import mini_val
from tests.tracking_files import awkward_kitti, awkward_tables
from tools.timing import keypoints, lyft, segmentation


def pair(write, count):
    return lambda folder, _: dict(zip(("truth", "predictions"), write(folder, count), strict=True))


def drives(folder, _):
    write_results(folder / "results.json", record(1, 100.0), record(2, 50.0, status="Failed"))
    return {"predictions": folder / "results.json", "settings": {"routes": 2}}


INPUTS = {
    "nuscenes": lambda _, data: mini_val(data),
    "nuscenes-planning": lambda _, data: (
        mini_val(data) | {"predictions": data / "nuscenes/planning/swerving.json"}
    ),
    "nuscenes-tracking": lambda _, data: (
        mini_val(data) | {"predictions": data / "nuscenes/tracking/megvii_kalman/results.json"}
    ),
    "boxes": lambda folder, _: {
        "predictions": Site(folder).deliver(1, 70),
        "truth": folder / "truth.csv",
    },
    "kitti": lambda folder, _: write_frames(folder, *random_frames(0, 30)),
    "waymo": lambda _, data: {
        n: data / f"waymo/nuscenes_fastbev/{n}.bin" for n in ("truth", "predictions")
    },
    "av2": lambda _, data: {
        "truth": data / "av2/val",
        "predictions": data / "av2/predictions.feather",
    },
    "scannet": pair(segmentation.write_scenes, 2),
    "shapenetpart": pair(segmentation.write_shapes, 20),
    "lyft": pair(lyft.write_video, 4),
    "keypoints": pair(keypoints.write_data_set, 2),
    "bench2drive": drives,
    "tracks": lambda folder, _: awkward_tables(folder, 1, "iou_3d"),
    "kitti-tracking": lambda folder, _: awkward_kitti(folder, 1),
}
