import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from mmdet3d.evaluation import WaymoMetric
from mmdet3d.structures import LiDARInstance3DBoxes

from highbeam_bridge.mmdet3d import HighbeamWaymoMetric
from highbeam_bridge.waymo import encode_frame


def test_it_logs_what_the_stock_metric_reads_from_the_tools_text(tmp_path, monkeypatch):
    boxes = np.array([[10, 0, 1, 4, 2, 2, 0.3], [20, 5, 1, 1, 1, 2, 0], [9, 9, 1, 1, 1, 2, 0]])
    (truth := tmp_path / "gt.bin").write_bytes(
        encode_frame("a", 7, boxes, [1, 2, 2], points=[9, 9, 2])
    )
    found = {
        "bboxes_3d": LiDARInstance3DBoxes(torch.tensor(boxes[:2]), origin=(0.5, 0.5, 0.5)),
        "scores_3d": torch.tensor([0.9, 0.8]),
        "labels_3d": torch.tensor([0, 1]),
    }
    metric = HighbeamWaymoMetric(waymo_bin_file=str(truth), run_dir=tmp_path / "runs")
    metric.dataset_meta = {"classes": ["Car", "Pedestrian", "Cyclist"]}
    metric.process(
        {}, [{"pred_instances_3d": found, "sample_idx": 0, "context_name": "a", "timestamp": 7}]
    )

    logged = metric.evaluate(1)

    (text,) = tmp_path.glob("runs/*/waymo_metrics.txt")
    monkeypatch.setattr(subprocess, "check_output", lambda *_, **__: text.read_bytes())
    stock = WaymoMetric(waymo_bin_file=str(truth)).waymo_evaluate("unused", "mAP")
    assert logged == pytest.approx({f"Waymo metric/{k}": v for k, v in stock.items()}, abs=1e-6)
    assert (stock["Vehicle/L1 mAPH"], stock["Pedestrian/L2 mAP"]) == pytest.approx((1, 0.5))


def test_the_camera_only_metric_is_left_to_the_stock_one(monkeypatch):
    monkeypatch.setattr(WaymoMetric, "waymo_evaluate", lambda _, path, metric, __: {metric: path})
    metric = HighbeamWaymoMetric(waymo_bin_file="gt.bin", metric=["mAP", "LET_mAP"])
    assert metric.waymo_evaluate("results", metric="LET_mAP") == {"LET_mAP": "results"}


def test_it_works_in_the_oldest_mmdet3d_and_mmengine(tmp_path):
    path = [Path(sys.prefix, "oldest"), *filter(None, [os.environ.get("PYTHONPATH")])]
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))}
    script = Path(__file__).with_name("oldest_versions.py")
    subprocess.run([sys.executable, script], cwd=tmp_path, env=environment, check=True, timeout=600)
    logged = json.loads((tmp_path / "logged.json").read_text())
    assert logged == {"with idx2metainfo": 0.5, "with the stock file": 0.5}
