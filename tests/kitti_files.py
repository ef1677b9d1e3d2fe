"""KITTI inputs for tests and benchmarks: single lines, synthetic frames and the real files."""

import re
import tarfile
from pathlib import Path

import numpy as np

from highbeam.protocols.kitti.settings import RESULT_NUMBERS, TYPES, metric_name

BASELINE = [
    Path(__file__).parent.parent / ".work/mmdet3d/bin/python",
    "-m",
    "tools.timing.kitti_baseline",
]
_SIZES = {"Pedestrian": (1.8, 0.6, 0.8), "Cyclist": (1.7, 0.6, 1.8)}


def line(kind="Car", **changes):
    """An easy object, 100 px square. With a `score` it is a result."""
    usual = (0, 0, 0, 100, 100, 200, 200, *_SIZES.get(kind, (1.5, 1.6, 4)), 0, 1.5, 20, 0)
    values = dict(zip(RESULT_NUMBERS, usual, strict=False)) | changes
    return " ".join([kind, *map(str, values.values())])


def write_frames(folder, labels, results):
    """Writes a list of lines a frame, and gives the `truth` and `predictions` folders."""
    folders = {"truth": folder / "label_2", "predictions": folder / "results"}
    for target, frames in zip(folders.values(), (labels, results), strict=True):
        target.mkdir(parents=True, exist_ok=True)
        for number, lines in enumerate(frames):
            (target / f"{number:06}.txt").write_text("".join(f"{each}\n" for each in lines))
    return folders


def random_frames(seed, count):
    """Synthetic crowds, with tied scores and overlaps, and heights on the difficulty limits."""
    rng = np.random.default_rng(seed)

    def crowd(size, kinds, height, scored):
        for _ in range(size):
            left, bottom = 4 * rng.integers(5), height + rng.choice([-1, 0, 0, 1, 5])
            x, z, ry, alpha = rng.normal([0, 20, 0, 0], [0.15, 0.1, 0.1, 1])
            limits = {"occlusion": rng.choice([0, 0, 0, 1, 2, 3])}
            limits["truncation"] = rng.choice([0, 0, 0, 0.15, 0.3, 0.6])
            place = {"x1": left, "x2": left + 40, "y1": 0, "y2": bottom, "x": x, "z": z, "ry": ry}
            extra = {"score": rng.integers(-5, 20) / 10} if scored else limits
            yield line(str(rng.choice(kinds)), alpha=alpha, **place, **extra)

    labels, results = [], []
    for height in rng.choice([25, 40, 60], count):
        labels.append(list(crowd(rng.integers(1, 8), [*TYPES, *TYPES[:3] * 2], height, False)))
        results.append(list(crowd(rng.integers(12), [*TYPES[:3] * 3, "Van"], height, True)))
    return labels, results


def unpack(data, folder, results="results"):
    """The real labels and PointPillars results, as the `truth` and `predictions` folders."""
    for archive, target in (("label_2", folder), (f"pointpillars/{results}", folder / results)):
        with tarfile.open(data / f"kitti/{archive}.tar.gz") as packed:
            for member in packed:
                path = target / member.name
                if member.isfile() and not path.exists():
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_bytes(packed.extractfile(member).read())
    return {"truth": folder / "label_2", "predictions": folder / results / "data"}


def from_mmdet3d(metrics, overlaps):
    """mmdet3d's figures for one set of overlaps, under highbeam's names."""
    found = (re.fullmatch(rf"KITTI/(\w+)_(\w+)_AP(\d+)_(\w+)_{overlaps}", key) for key in metrics)
    return {
        metric_name(m[1], m[2].lower().replace("2d", "image"), m[4], f"R{m[3]}"): metrics[m[0]]
        for m in found
        if m
    }
