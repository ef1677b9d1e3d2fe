"""The devkit stand-in in this process. `tests/bridge` has what it shares with the bridge's."""

import json
import os
from importlib.metadata import version
from pathlib import Path

import pytest

import highbeam
from highbeam import devkit
from tools.timing.agreement import largest_difference


@pytest.mark.parametrize("model", ["fastbev", "pointpillars"])
def test_the_stand_in_called_as_mmdetection3d_calls_the_devkit(data, tmp_path, model):
    folder = data / "nuscenes"
    nusc = devkit.NuScenes(version="v1.0-mini", dataroot=str(folder / "mini_val"), verbose=False)
    summary = devkit.NuScenesEval(
        nusc,
        config=devkit.config_factory("detection_cvpr_2019"),
        result_path=str(folder / model / "results_nusc.json"),
        eval_set="mini_val",
        output_dir=str(tmp_path),
        verbose=False,
    ).main(render_curves=False)
    assert sorted(os.listdir(tmp_path)) == ["metrics_details.json", "metrics_summary.json"]
    assert largest_difference(tmp_path, folder / model / "expected") < 1e-9
    written = json.loads((tmp_path / "metrics_summary.json").read_text())
    assert summary["label_aps"]["car"][0.5] == written["label_aps"]["car"]["0.5"]


def evaluation(synthetic, config, **arguments):
    nusc = devkit.NuScenes("v1.0-synthetic", synthetic.truth)
    return devkit.DetectionEval(nusc, config, synthetic.baseline, "demo", **arguments)


def test_class_names_choose_the_classes_and_the_run_is_kept(synthetic, tmp_path):
    config = devkit.config_factory("detection_cvpr_2019")
    whole = evaluation(synthetic, config, run_dir=tmp_path).main()
    assert not highbeam.load_run(tmp_path).manifest.departures
    config.class_names = ["car", "pedestrian"]
    summary = evaluation(synthetic, config, run_dir=tmp_path).main()
    aps = whole["mean_dist_aps"]
    assert summary["mean_ap"] == pytest.approx((aps["car"] + aps["pedestrian"]) / 2)
    assert highbeam.load_run(tmp_path).metrics["nds"] == summary["nd_score"]


def test_its_errors_are_highbeams_own(synthetic):
    with pytest.raises(highbeam.InputError, match="use detection_cvpr_2019"):
        devkit.config_factory("cvpr_2019")
    with pytest.raises(highbeam.InputError, match="Keep that subclass"):
        evaluation(synthetic, devkit.config_factory("detection_cvpr_2019"), overlap_test=True)


def test_the_bridge_has_highbeams_version():
    source = (Path(__file__).parents[2] / "bridge/highbeam_bridge/command.py").read_text()
    assert f'VERSION = "{version("highbeam")}"' in source
