import json
import os
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from highbeam_bridge import HighbeamWarning, InputError, QualityError, Run
from highbeam_bridge.devkit import (
    DetectionConfig,
    NuScenes,
    NuScenesEval,
    TrackingEval,
    config_factory,
)

OFFICIAL = "detection_cvpr_2019"


def test_fastbev_has_the_devkits_figures_on_python_38(data, tmp_path):
    assert (sys.version_info[:2], np.__version__[:4]) == ((3, 8), "1.23")
    folder = data / "nuscenes"
    evaluation = NuScenesEval(
        NuScenes(version="v1.0-mini", dataroot=str(folder / "mini_val"), verbose=False),
        config=config_factory(OFFICIAL),
        result_path=str(folder / "fastbev/results_nusc.json"),
        eval_set="mini_val",
        output_dir=str(tmp_path / "out"),
        verbose=False,
        run_dir=tmp_path / "run",
    )
    with pytest.warns(HighbeamWarning, match="class_without_labels"):
        summary = evaluation.main(render_curves=False)
    expected = json.loads((folder / "fastbev/expected/metrics_summary.json").read_text())
    assert round(summary["nd_score"], 6) == 0.416932
    assert summary["tp_errors"] == pytest.approx(expected["tp_errors"], abs=1e-9)
    assert config_factory(OFFICIAL) == DetectionConfig.deserialize(expected["cfg"])
    assert Run(tmp_path / "run").metrics["nds"] == summary["nd_score"]
    written = sorted(each.name for each in (tmp_path / "out").iterdir())
    assert written == ["metrics_details.json", "metrics_summary.json"]


def test_tracking_has_the_devkits_figures(data, tmp_path):
    folder = data / "nuscenes/tracking/fastbev_greedy"
    summary = TrackingEval(
        config=config_factory("tracking_nips_2019"),
        result_path=str(folder / "results.json"),
        eval_set="mini_val",
        output_dir=str(tmp_path),
        nusc_version="v1.0-mini",
        nusc_dataroot=str(data / "nuscenes/mini_val"),
    ).main(render_curves=False)
    expected = json.loads((folder / "expected/metrics_summary.json").read_text())
    for key in ("amota", "amotp", "ids"):
        assert summary[key] == pytest.approx(expected[key], abs=1e-7)
    assert (tmp_path / "metrics_details.json").exists()


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_no_box_scores_zero_and_part_of_a_split_is_partial_but_a_missing_sample_stops(
    data, tmp_path
):
    """mini_val has two of the scenes of val."""
    submission = json.loads((data / "nuscenes/fastbev/results_nusc.json").read_text())

    def summary(tokens):
        path = tmp_path / "results.json"
        path.write_text(json.dumps({**submission, "results": {token: [] for token in tokens}}))
        nusc = NuScenes("v1.0-mini", str(data / "nuscenes/mini_val"))
        return NuScenesEval(nusc, config_factory(OFFICIAL), str(path), "val").main()

    whole = summary(submission["results"])
    assert (whole["nd_score"], whole["partial"]) == (0, True)
    with pytest.raises(QualityError, match="missing_samples"):
        summary(list(submission["results"])[1:])


def test_class_names_follow_the_ranges_until_they_are_set():
    config = config_factory(OFFICIAL)
    config.class_range = {"car": 80, "bus": 80}
    assert config.class_names == ["car", "bus"]
    config.class_names = ("cars",)
    with pytest.raises(InputError, match="class_names has 'cars'"):
        NuScenesEval(NuScenes(), config, "results.json", "val").main()


def test_the_distance_is_in_the_ground_plane():
    boxes = (SimpleNamespace(translation=centre) for centre in ([0, 0, 0], [3, 4, 9]))
    assert config_factory(OFFICIAL).dist_fcn_callable(*boxes) == 5


def test_bevformers_arguments_are_taken_but_for_a_filter_that_is_its_own():
    arguments = NuScenes(), config_factory(OFFICIAL), "results.json", "val"
    evaluation = NuScenesEval(*arguments, overlap_test=False, data_infos=[{"token": "a"}])
    assert evaluation.data_infos == [{"token": "a"}]
    with pytest.raises(InputError, match="Keep that subclass"):
        NuScenesEval(*arguments, overlap_test=True)


def eval_boxes(**by_sample):
    """What the devkit's `EvalBoxes` has, with one car at each given x."""
    car = {"size": (2, 4, 2), "rotation": (1, 0, 0, 0), "velocity": (0, 0), "detection_score": 0.5}
    car.update(detection_name="car", attribute_name="vehicle.moving", num_pts=0)
    boxes = {
        token: [
            SimpleNamespace(translation=(x, 0, 0), ego_translation=(x, 0, 0), **car) for x in xs
        ]
        for token, xs in by_sample.items()
    }
    return SimpleNamespace(boxes=boxes, sample_tokens=list(boxes))


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_boxes_that_are_set_are_scored_without_any_filter_and_render_is_called(tmp_path):
    class Custom(NuScenesEval):
        def render(self, metrics, md_list):
            self.rendered = metrics.serialize()["mean_ap"], os.path.isdir(self.plot_dir)

    config = config_factory(OFFICIAL)
    config.class_range = {"car": 50}
    evaluation = Custom(NuScenes(), config, "unused.json", "val", str(tmp_path))
    evaluation.gt_boxes = eval_boxes(a=[10, 90], b=[], c=[])
    for label in evaluation.gt_boxes.boxes["a"]:
        label.attribute_name, label.velocity = "", (np.nan, np.nan)
    evaluation.pred_boxes = eval_boxes(a=[10.7, 90.7], b=[])
    summary = evaluation.main()
    assert evaluation.rendered == (pytest.approx(0.75), True)
    assert summary["nd_score"] == pytest.approx((5 * 0.75 + 0.3 + 1 + 1) / 10)
    assert summary["cfg"] == config.serialize()


@pytest.mark.parametrize("name", ["evaluate", "tracks_gt", "tracks_pred"])
def test_tracks_that_could_only_be_ignored_are_refused_with_a_remedy(name):
    arguments = config_factory("tracking_nips_2019"), "results.json", "val", None, "v1.0", "data"
    with pytest.raises(InputError, match=f"Custom has its own `{name}`.*flat tables"):
        type("Custom", (TrackingEval,), {name: list})(*arguments).main()
