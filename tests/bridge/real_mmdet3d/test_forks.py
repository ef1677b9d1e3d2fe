"""Subclasses of the kind that BEVFormer and UniAD have, on the devkit and on the stand-in."""

import json
import os

import pytest
from nuscenes import NuScenes
from nuscenes.eval.common import loaders
from nuscenes.eval.common.config import config_factory
from nuscenes.eval.detection import evaluate as devkit
from nuscenes.eval.detection.data_classes import DetectionBox

from highbeam_bridge import HighbeamWarning
from highbeam_bridge.devkit import NuScenesEval, TrackingEval
from tools.timing.agreement import largest_difference

pytestmark = pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")


@pytest.fixture(scope="module")
def arguments(data, tmp_path_factory):
    """Fast-BEV's 20 best boxes of each sample, with scores that are rounded so that many tie."""
    submission = json.loads((data / "nuscenes/fastbev/results_nusc.json").read_text())
    for boxes in submission["results"].values():
        boxes[:] = sorted(boxes, key=lambda box: -box["detection_score"])[:20]
        for box in boxes:
            box["detection_score"] = round(box["detection_score"], 1)
    submission["results"] = dict(reversed(submission["results"].items()))
    path = tmp_path_factory.mktemp("forks") / "results.json"
    path.write_text(json.dumps(submission))
    nusc = NuScenes("v1.0-mini", str(data / "nuscenes/mini_val"), verbose=False)
    return nusc, config_factory("detection_cvpr_2019"), str(path), "mini_val"


def fork_of(base):
    class Custom(base):
        def __init__(self, nusc, config, result_path, eval_set, output_dir, overlap_test):
            self.nusc, self.cfg, self.verbose = nusc, config, False
            self.output_dir, self.plot_dir = output_dir, os.path.join(output_dir, "plots")
            os.makedirs(self.plot_dir)
            self.pred_boxes, self.meta = loaders.load_prediction(result_path, 500, DetectionBox)
            self.gt_boxes = loaders.load_gt(nusc, eval_set, DetectionBox)
            for side in (self.pred_boxes, self.gt_boxes):
                for own in loaders.add_center_dist(nusc, side).boxes.values():
                    own[:] = [box for box in own if box.ego_translation[0] > 0 or not overlap_test]

        evaluate = devkit.DetectionEval.evaluate

        def render(self, metrics, md_list):
            self.rendered = metrics.get_label_ap("car", 2.0), md_list["car", 2.0].max_recall

    return Custom


def test_a_fork_has_its_own_figures_with_its_evaluate_and_without(arguments, tmp_path):
    def run(kind, name):
        evaluation = kind(*arguments, str(tmp_path / name), overlap_test=True)
        evaluation.main()
        assert largest_difference(tmp_path / name, tmp_path / "stock") < 1e-9
        return evaluation.rendered

    expected, custom = run(fork_of(devkit.NuScenesEval), "stock"), fork_of(NuScenesEval)
    with pytest.warns(HighbeamWarning, match="add the line `del Custom.evaluate`"):
        assert run(custom, "slow") == expected
    del custom.evaluate
    assert run(custom, "fast") == pytest.approx(expected, abs=1e-9)
    assert os.listdir(tmp_path / "fast/plots") == []
    assert (tmp_path / "fast/report.html").exists()


def test_boxes_that_are_read_and_changed_are_scored_and_plotted_as_in_the_devkit(
    arguments, tmp_path
):
    for name, kind in (("stock", devkit.NuScenesEval), ("ours", NuScenesEval)):
        evaluation = kind(*arguments, str(tmp_path / name), verbose=False)
        for own in evaluation.gt_boxes.boxes.values():
            own[:] = [box for box in own if box.num_pts > 5]
        evaluation.main(render_curves=True)
    assert largest_difference(tmp_path / "ours", tmp_path / "stock") < 1e-9
    assert set(os.listdir(tmp_path / "ours/plots")) == set(os.listdir(tmp_path / "stock/plots"))
    assert (tmp_path / "ours/plots/car_tp.pdf").read_bytes().startswith(b"%PDF")


def test_the_devkit_takes_over_for_a_size_that_only_it_takes(arguments, tmp_path):
    nusc, config, path, split = arguments
    with open(path) as file:
        submission = json.load(file)
    next(iter(submission["results"].values()))[0]["size"][0] = float("inf")
    (tmp_path / "results.json").write_text(json.dumps(submission))
    given = nusc, config, str(tmp_path / "results.json"), split
    devkit.NuScenesEval(*given, str(tmp_path / "stock"), False).main(render_curves=False)
    with pytest.warns(HighbeamWarning, match="the devkit takes over"):
        NuScenesEval(*given, str(tmp_path / "ours"), False).main(render_curves=False)
    assert largest_difference(tmp_path / "ours", tmp_path / "stock") == 0


def test_tracking_plots_its_curves_and_gives_a_subclass_the_devkits_objects(data, tmp_path):
    class Custom(TrackingEval):
        def render(self, md_list):
            super().render(md_list)
            self.recalls = len(md_list["car"].recall_hypo)

    results, root = (
        data / "nuscenes/tracking/fastbev_greedy/results.json",
        data / "nuscenes/mini_val",
    )
    config = config_factory("tracking_nips_2019")
    evaluation = Custom(config, str(results), "mini_val", str(tmp_path), "v1.0-mini", str(root))
    evaluation.main()
    assert evaluation.recalls == 40
    assert {"summary.pdf", "mota.pdf", "lgd.pdf"} <= set(os.listdir(tmp_path / "plots"))
