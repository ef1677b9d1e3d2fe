"""Validates on two ranks in the working folder, and writes there how each of them ended."""

from pathlib import Path

import torch
from mmdet3d.structures import LiDARInstance3DBoxes

from highbeam_bridge import HighbeamError
from highbeam_bridge.mmdet3d import HighbeamNuScenesMetric


def validate(rank):
    store = Path("store").resolve().as_uri()
    torch.distributed.init_process_group("gloo", store, rank=rank, world_size=2)
    metric = HighbeamNuScenesMetric(data_root="data", ann_file="infos.pkl")
    metric.dataset_meta = {"classes": ["car"], "version": "v1.0-mini"}
    found = {"bboxes_3d": LiDARInstance3DBoxes([], box_dim=9), "scores_3d": torch.zeros(0)}
    found["labels_3d"] = torch.zeros(0, dtype=int)
    metric.process({}, [{"sample_idx": rank, "pred_instances": {}, "pred_instances_3d": found}])
    try:
        metric.evaluate(2)
    except HighbeamError as error:
        Path(f"rank{rank}").write_text(repr(error))


torch.multiprocessing.start_processes(validate, nprocs=2, start_method="fork")
