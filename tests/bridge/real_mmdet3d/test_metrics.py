"""The registered metrics beside the stock ones, built from configs that differ as documented."""

import json
import pickle
import re
import subprocess
import sys
from copy import deepcopy
from pathlib import Path

import mmdet3d
import numpy as np
import pytest
import torch
from mmdet3d.evaluation.metrics import kitti_metric
from mmdet3d.structures import CameraInstance3DBoxes, LiDARInstance3DBoxes
from mmengine import Config, DefaultScope
from mmengine.evaluator import Evaluator
from mmengine.logging import MessageHub, MMLogger
from pyquaternion import Quaternion

from highbeam_bridge import InputError, Run, RunError
from highbeam_bridge.kitti import kitti_eval
from tools.timing.agreement import largest_difference
from tools.timing.kitti_baseline import load_evaluator

KITTI_CLASSES = ["Pedestrian", "Cyclist", "Car"]
CAMERA = [[721.5, 0, 609.6, 44.9], [0, 721.5, 172.9, 0.2], [0, 0, 1, 0], [0, 0, 0, 1]]


def build(folder, meta, **arguments):
    path = folder / f"{arguments['type']}.py"
    imports = "custom_imports = dict(imports=['highbeam_bridge.mmdet3d'])\n"
    path.write_text(f"{imports * ('Highbeam' in path.name)}val_evaluator = {arguments!r}")
    DefaultScope.get_instance(str(path), scope_name="mmdet3d")
    evaluator = Evaluator(Config.fromfile(path).val_evaluator)
    evaluator.dataset_meta = meta
    return evaluator


def validate(evaluator, predictions):
    samples = [
        {"sample_idx": index, "pred_instances": {}, "pred_instances_3d": found}
        for index, found in enumerate(deepcopy(predictions))
    ]
    evaluator.process(samples)
    return evaluator.evaluate(len(samples))


@pytest.fixture
def log(tmp_path):
    """What a runner sets up, during its third epoch."""
    MessageHub.get_instance(str(tmp_path)).update_info_dict({"epoch": 2, "iter": 299})
    return Path(MMLogger.get_instance(str(tmp_path), log_file=str(tmp_path / "train.log")).log_file)


def nuscenes_infos(infos, path):
    """The poses in the layout of 1.x, which holds them in float32."""

    def matrix(info, name):
        pose = Quaternion(info[f"{name}_rotation"]).transformation_matrix
        pose[:3, 3] = info[f"{name}_translation"]
        return pose.astype(np.float32).tolist()

    samples = [
        {
            "token": info["token"],
            "ego2global": matrix(info, "ego2global"),
            "lidar_points": {"lidar2ego": matrix(info, "lidar2ego")},
        }
        for info in infos["infos"]
    ]
    path.write_bytes(pickle.dumps({"data_list": samples}))
    return str(path)


def since_version_1(result):
    boxes = result["boxes_3d"].tensor[:, [0, 1, 2, 4, 3, 5, 6, 7, 8]]
    boxes[:, 6] = -boxes[:, 6] - np.pi / 2
    others = {key: result[key] for key in ("scores_3d", "labels_3d")}
    return {"bboxes_3d": LiDARInstance3DBoxes(boxes, box_dim=9), **others}


def test_nuscenes_equals_the_stock_metric(data, infos, results, classes, tmp_path, log):
    meta, predictions = {"classes": classes, "version": "v1.0-mini"}, map(since_version_1, results)
    predictions, files = list(predictions), str(tmp_path / "files")
    config = {"data_root": str(data / "nuscenes/mini_val"), "metric": "bbox"}
    config["ann_file"] = nuscenes_infos(infos, tmp_path / "infos.pkl")
    stock = build(tmp_path, meta, type="NuScenesMetric", jsonfile_prefix=files, **config)
    expected = validate(stock, predictions)
    assert expected["NuScenes metric/pred_instances_3d_NuScenes/NDS"] > 0.41
    official = (tmp_path / "files/pred_instances_3d").rename(tmp_path / "official")

    config["settings"] = {"operating_score": 0.45}
    ours = build(tmp_path, meta, type="HighbeamNuScenesMetric", **config)
    for name, prefix in (("epoch_3_iter_300", None), ("epoch_3_iter_300-2", files)):
        ours.metrics[0].jsonfile_prefix = prefix
        assert validate(ours, predictions) == pytest.approx(expected, abs=1e-9, nan_ok=True)
        run = tmp_path / "highbeam_runs" / name
        assert Run(run).read_json("run.json")["settings"]["operating_score"] == 0.45
        summary = json.loads((run / "metrics_summary.json").read_text())
        summary["meta"] = stock.metrics[0].modality  # A flat table has none.
        (run / "metrics_summary.json").write_text(json.dumps(summary))
        assert largest_difference(run, official) < 1e-9
    assert largest_difference(tmp_path / "files/pred_instances_3d", official) < 1e-9
    assert log.read_text().count("[class_without_labels]") == 1


def test_a_partial_run_is_marked_at_every_validation(data, infos, results, classes, tmp_path, log):
    config = {"data_root": str(data / "nuscenes/mini_val"), "settings": {"missing_samples": "skip"}}
    config["ann_file"] = nuscenes_infos(infos, tmp_path / "infos.pkl")
    meta = {"classes": classes, "version": "v1.0-mini"}
    ours = build(tmp_path, meta, type="HighbeamNuScenesMetric", **config)
    for _ in range(2):
        logged = validate(ours, list(map(since_version_1, results[:5])))
        assert logged["NuScenes metric/pred_instances_3d_NuScenes/partial"] == 1
    assert log.read_text().count("highbeam's partial run is in") == 2


@pytest.fixture(scope="module")
def stock_kitti_eval():
    return load_evaluator(every_pair=False)


def kitti_infos(labels, path):
    names = sorted({name for frame in labels for name in frame["name"]})
    camera = {"height": 375, "width": 1242, "cam2img": CAMERA, "lidar2cam": np.eye(4).tolist()}

    def instances(frame):
        for row, name in enumerate(frame["name"]):
            own = {key: values[row].tolist() for key, values in frame.items()}
            box = [*own["location"], *own["dimensions"], own["rotation_y"]]
            yield {**own, "bbox_label": names.index(name), "bbox_3d": box}

    samples = [
        {"sample_idx": index, "images": {"CAM2": camera}, "instances": list(instances(frame))}
        for index, frame in enumerate(labels)
    ]
    categories = {name: label for label, name in enumerate(names)}
    path.write_bytes(pickle.dumps({"metainfo": {"categories": categories}, "data_list": samples}))
    return str(path)


def in_camera_frame(frame):
    boxes = np.column_stack([frame["location"], frame["dimensions"], frame["rotation_y"]])
    return {
        "bboxes_3d": CameraInstance3DBoxes(boxes),
        "scores_3d": torch.tensor(frame["score"], dtype=torch.float32),
        "labels_3d": torch.tensor([KITTI_CLASSES.index(name) for name in frame["name"]]),
    }


def test_kitti_equals_the_stock_metric(kitti_val, stock_kitti_eval, tmp_path, log, monkeypatch):
    monkeypatch.setattr(kitti_metric, "kitti_eval", stock_kitti_eval)
    labels, detections = (frames[:200] for frames in kitti_val)
    config = {"ann_file": kitti_infos(labels, tmp_path / "infos.pkl"), "metric": "bbox"}
    meta, predictions = {"classes": KITTI_CLASSES}, list(map(in_camera_frame, detections))
    expected = validate(build(tmp_path, meta, type="KittiMetric", **config), predictions)
    text = log.read_text().partition("Results of")[2]
    ours = build(tmp_path, meta, type="HighbeamKittiMetric", **config)
    assert validate(ours, predictions) == pytest.approx(expected, abs=1e-9)
    assert expected["Kitti metric/pred_instances_3d/KITTI/Car_3D_AP40_moderate_strict"] > 70
    assert log.read_text().count(text) == 2
    assert (tmp_path / "highbeam_runs/epoch_3_iter_300/run.json").is_file()


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_one_class_in_2d_has_the_stock_text(kitti_val, stock_kitti_eval):
    labels, detections = (frames[:50] for frames in kitti_val)
    flat = [{**frame, "dimensions": 0 * frame["dimensions"]} for frame in detections]
    text, figures = kitti_eval(labels, flat, "Car", ["bbox"])
    stock_text, expected = stock_kitti_eval(labels, flat, "Car", ["bbox"])
    assert (text, figures) == (stock_text, pytest.approx(expected, abs=1e-9))


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_unusable_values_score_as_in_the_stock_evaluator(kitti_val, stock_kitti_eval):
    labels, detections = (deepcopy(frames[:120]) for frames in kitti_val)
    faults = [("dimensions", value) for value in (-1, np.inf, np.nan)]
    faults += [("location", np.inf), ("rotation_y", np.nan), ("score", np.inf), ("bbox", np.inf)]
    for index, frame in enumerate(detections):
        key, factor = faults[index % len(faults)]
        if len(frame["name"]):
            frame[key].flat[index % frame[key][0].size] *= factor
    labels[0]["dimensions"][0, 1], labels[1]["truncated"][0] = -1, 2
    _, expected = stock_kitti_eval(labels, detections, KITTI_CLASSES, ["bbox", "bev", "3d"])
    assert kitti_eval(labels, detections, KITTI_CLASSES)[1] == pytest.approx(expected, abs=1e-9)


def test_the_stock_metric_takes_over_where_highbeam_gives_no_result(
    kitti_val, stock_kitti_eval, fake_command, tmp_path, log, monkeypatch
):
    fake_command("print('highbeam: The reason.', file=sys.stderr); sys.exit(3)")
    monkeypatch.setattr(kitti_metric, "kitti_eval", stock_kitti_eval)
    labels, detections = (frames[:50] for frames in kitti_val)
    config = {"ann_file": kitti_infos(labels, tmp_path / "infos.pkl"), "metric": "bbox"}
    meta, predictions = {"classes": KITTI_CLASSES}, list(map(in_camera_frame, detections))
    expected = validate(build(tmp_path, meta, type="KittiMetric", **config), predictions)
    ours = build(tmp_path, meta, type="HighbeamKittiMetric", **config)
    assert [validate(ours, predictions) for _ in range(2)] == [expected] * 2
    assert log.read_text().count("the stock metric takes over. The reason.") == 2


@pytest.mark.parametrize("page", ["README.md", "docs/frameworks.md"])
def test_the_documented_config_changes_validation_and_testing(page, tmp_path):
    text = (Path(__file__).parents[3] / page).read_text()
    base = Path(mmdet3d.__file__).with_name(".mim") / "configs/_base_/datasets/nus-3d.py"
    lines = re.search("(?s)custom_imports = .*?(?=```)", text)[0]
    (tmp_path / "config.py").write_text(f"_base_ = {str(base)!r}\n{lines}")
    config = Config.fromfile(tmp_path / "config.py")
    assert {config.val_evaluator.type, config.test_evaluator.type} == {"HighbeamNuScenesMetric"}


def test_a_missing_highbeam_fails_before_training(tmp_path, monkeypatch):
    monkeypatch.setenv("HIGHBEAM_COMMAND", str(tmp_path / "highbeam"))
    with pytest.raises(RunError, match="uv tool install"):
        build(tmp_path, {}, type="HighbeamKittiMetric", ann_file="infos.pkl")


def test_a_range_that_the_stock_filter_would_not_see_is_refused(tmp_path):
    config = {"data_root": "data", "ann_file": "infos.pkl", "settings": {"class_range.car": 80}}
    with pytest.raises(InputError, match="comes from eval_version"):
        build(tmp_path, {}, type="HighbeamNuScenesMetric", **config)


def test_a_failure_reaches_every_rank_with_its_reason(infos, fake_command, tmp_path, monkeypatch):
    fake_command("print('highbeam: The reason.', file=sys.stderr); sys.exit(2)")
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    nuscenes_infos(infos, tmp_path / "infos.pkl")
    script = Path(__file__).with_name("two_ranks.py")
    subprocess.run([sys.executable, script], cwd=tmp_path, check=True, timeout=300)
    endings = [(tmp_path / f"rank{rank}").read_text() for rank in (0, 1)]
    assert endings == ["InputError('The reason.')"] * 2
