"""mmdet3d's KITTI evaluator on the CPU. Its arguments are TRUTH RESULTS SPLIT.

It runs in the environment of `tools/make/kitti.mk`, and prints its metrics and times as JSON. The
evaluator is unchanged. Its CUDA IoU functions are compiled for the CPU from the installed source,
and called only for boxes near enough to touch. With `--every-pair` they are called for all pairs,
as the CUDA kernel calls them. With `--bridge`, highbeam's stand-in takes the evaluator's place.
"""

import json
import re
import sys
import time
from importlib import import_module
from importlib.metadata import distribution
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

_PACKAGE = "mmdet3d/evaluation/functional/kitti_utils"
_WARM_UP_FRAMES = 20


def load_evaluator(every_pair: bool) -> Any:
    """Imports the evaluator's folder alone, because the packages above it import PyTorch."""
    folder = Path(str(distribution("mmdet3d").locate_file(_PACKAGE)))
    package = sys.modules["kitti_utils"] = ModuleType("kitti_utils")
    package.__path__ = [str(folder)]
    kernel = sys.modules["kitti_utils.rotate_iou"] = ModuleType("kitti_utils.rotate_iou")
    source = (folder / "rotate_iou.py").read_text().partition("@cuda.jit(\n")[0]
    source = re.sub(r"@cuda\.jit\(.*\)", "@numba.njit(error_model='numpy')", source)
    exec(source.replace("cuda.local.array", "np.empty"), vars(kernel))
    pair_iou = kernel.devRotateIoUEval

    def all_pairs(boxes: Any, others: Any, criterion: int) -> Any:
        iou = np.zeros((len(boxes), len(others)), np.float32)
        for i in range(len(boxes)):
            for j in range(len(others)):
                reach = (boxes[i, 2] + boxes[i, 3] + others[j, 2] + others[j, 3]) / 2
                gap = max(abs(boxes[i, 0] - others[j, 0]), abs(boxes[i, 1] - others[j, 1]))
                if every_pair or gap < reach:
                    iou[i, j] = pair_iou(others[j], boxes[i], criterion)
        return iou

    compiled = import_module("numba").njit(all_pairs)
    vars(kernel)["rotate_iou_gpu_eval"] = lambda boxes, others, criterion: compiled(
        boxes.astype(np.float32, order="C"), others.astype(np.float32, order="C"), criterion
    )
    return import_module("kitti_utils.eval").kitti_eval


def read_frame(path: Path, numbers: int) -> dict[str, Any]:
    lines = [line.split() for line in path.read_text().splitlines()]
    values = np.array([line[1:] for line in lines], np.float64).reshape(-1, numbers)
    return {
        "name": np.array([line[0] for line in lines]),
        "truncated": values[:, 0],
        "occluded": values[:, 1],
        "alpha": values[:, 2],
        "bbox": values[:, 3:7],
        "dimensions": values[:, [9, 7, 8]],
        "location": values[:, 10:13],
        "rotation_y": values[:, 13],
        "score": values[:, -1],
    }


def main(truth: Path, results: Path, split: Path, *, every_pair: bool, bridge: bool) -> None:
    frames = split.read_text().split()
    kitti_eval = (
        import_module("highbeam_bridge.kitti").kitti_eval if bridge else load_evaluator(every_pair)
    )

    def evaluate(names: list[str]) -> Any:
        labels = [read_frame(truth / f"{name}.txt", 14) for name in names]
        detections = [read_frame(results / f"{name}.txt", 15) for name in names]
        classes = ["Car", "Pedestrian", "Cyclist"]
        return kitti_eval(labels, detections, classes, ["bbox", "bev", "3d"])[1]

    if not bridge:  # It has nothing to compile, and starts highbeam at every call.
        evaluate(frames[:_WARM_UP_FRAMES])
    started = time.perf_counter()
    metrics = evaluate(frames)
    json.dump({"metrics": metrics, "compiled_seconds": time.perf_counter() - started}, sys.stdout)


if __name__ == "__main__":
    paths, flags = map(Path, sys.argv[1:4]), sys.argv[4:]
    main(*paths, every_pair="--every-pair" in flags, bridge="--bridge" in flags)
