"""Validates on Waymo with mmdet3d 1.1.0 and mmengine 0.7.1, and writes the APs to `logged.json`."""

import json
import pickle
from importlib import import_module
from pathlib import Path

import mmcv
import mmdet
import mmengine
import torch

from highbeam_bridge.waymo import encode_frame

# That release refuses newer versions of these two, although its metrics use nothing that changed.
mmcv.__version__, mmdet.__version__ = "2.0.1", "3.0.0"
mmdet3d, metrics = import_module("mmdet3d"), import_module("highbeam_bridge.mmdet3d")
assert (mmdet3d.__version__, mmengine.__version__) == ("1.1.0", "0.7.1")

BOXES = [[10, 0, 1, 4, 2, 2, 0.3], [20, 5, 1, 4, 2, 2, 0]]
Path("gt.bin").write_bytes(encode_frame("a", 7, BOXES, "Vehicle", points=9))
Path("infos.pkl").write_bytes(pickle.dumps({"data_list": [{"sample_idx": 1000000}]}))
Path("frames.json").write_text(json.dumps({"1000000": {"contextname": "a", "timestamp": 7}}))


def validate(**arguments):
    metric = metrics.HighbeamWaymoMetric(
        ann_file="infos.pkl", waymo_bin_file="gt.bin", data_root="unused", **arguments
    )
    metric.dataset_meta = {"classes": ["Car"]}
    boxes = mmdet3d.structures.LiDARInstance3DBoxes(BOXES[:1], origin=(0.5, 0.5, 0.5))
    found = {"bboxes_3d": boxes, "scores_3d": torch.ones(1), "labels_3d": torch.zeros(1, dtype=int)}
    metric.process({}, [{"sample_idx": 0, "pred_instances": {}, "pred_instances_3d": found}])
    return metric.evaluate(1)["Kitti metric/Vehicle/L1 mAPH"]


def write_without_tensorflow(self, results, pklfile_prefix, submission_prefix, classes):
    Path(f"{pklfile_prefix}.bin").write_bytes(encode_frame("a", 7, BOXES[:1], "Vehicle"))
    return results, None


logged = {"with idx2metainfo": validate(convert_kitti_format=False, idx2metainfo="frames.json")}
metrics.WaymoMetric.format_results = write_without_tensorflow
logged["with the stock file"] = validate()
Path("logged.json").write_text(json.dumps(logged))
