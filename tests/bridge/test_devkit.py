import json
import sys
from types import SimpleNamespace

import numpy as np
import pytest

from highbeam_bridge import HighbeamWarning, InputError, Run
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


@pytest.mark.parametrize("name", ["evaluate", "gt_boxes", "pred_boxes"])
def test_what_could_only_be_ignored_is_refused_with_a_remedy(name):
    arguments, remedy = (NuScenes(), config_factory(OFFICIAL), "results.json", "val"), "Call main"
    with pytest.raises(AttributeError, match=remedy):
        getattr(NuScenesEval(*arguments), name)
    with pytest.raises(InputError, match=remedy):
        setattr(NuScenesEval(*arguments), name, [])
    with pytest.raises(InputError, match=f"Custom overrides `{name}`.*{remedy}"):
        type("Custom", (NuScenesEval,), {name: list})(*arguments).main()
