"""Runs Waymo's official operator, in its own environment: `python waymo_operator.py FRAMES.npz...`.

For each file it prints one line of JSON: the metrics under highbeam's names, and the `seconds`.
"""

import json
import os
import sys
import time
from itertools import product

os.environ |= {"NO_GCE_CHECK": "true", "TF_CPP_MIN_LOG_LEVEL": "3"}

import numpy as np
from waymo_open_dataset.metrics.ops import py_metrics_ops
from waymo_open_dataset.protos import breakdown_pb2, metrics_pb2

TYPES = ("vehicle", "pedestrian", "sign", "cyclist")


def configuration() -> bytes:
    config = metrics_pb2.Config(
        matcher_type="TYPE_HUNGARIAN",
        box_type="TYPE_3D",
        iou_thresholds=[0, 0.7, 0.5, 0.5, 0.5],
        score_cutoffs=[number / 100 for number in range(101)],
        breakdown_generator_ids=[
            breakdown_pb2.Breakdown.OBJECT_TYPE,
            breakdown_pb2.Breakdown.RANGE,
        ],
        difficulties=[metrics_pb2.Difficulty(levels=[1, 2])] * 2,
    )
    return bytes(config.SerializeToString())


def score(path: str) -> dict[str, float]:
    arrays = dict(np.load(path))
    arrays["ground_truth_speed"] = np.zeros((len(arrays["ground_truth_type"]), 2), np.float32)
    started = time.perf_counter()
    ap, aph, *_ = py_metrics_ops.detection_metrics(**arrays, config=configuration())
    figures = {"seconds": time.perf_counter() - started}
    groups = [*TYPES, *map("".join, product(TYPES, ("_0_30m", "_30_50m", "_50m_up")))]
    for number, (group, level) in enumerate(product(groups, (1, 2))):
        figures |= {
            f"ap_l{level}_{group}": float(ap[number]),
            f"aph_l{level}_{group}": float(aph[number]),
        }
    return figures


if __name__ == "__main__":
    for each in sys.argv[1:]:
        print(json.dumps(score(each)))
