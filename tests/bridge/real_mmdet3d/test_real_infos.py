import json
import pickle
import runpy
from pathlib import Path

import mmdet3d
import pandas as pd
import pytest
from mmdet3d.structures import Det3DDataSample
from mmengine.structures import InstanceData

from highbeam_bridge import HighbeamWarning, evaluate
from highbeam_bridge.nuscenes import from_infos, from_results


def test_real_infos_lose_only_the_attribute_error_and_nds(data, infos, results, classes, tmp_path):
    options = {"classes": classes, "convention": "mmdet3d-0"}
    predictions = from_results(results, infos, tmp_path / "boxes.csv", **options)
    with pytest.warns(HighbeamWarning, match=r"no NDS\. Score against"):
        truth = from_infos(infos, tmp_path / "truth.csv", convention="mmdet3d-0")
    with pytest.warns(HighbeamWarning, match="no_label_attributes"):
        run = evaluate("nuscenes", truth=truth, predictions=predictions, output=tmp_path / "run")

    official = json.loads((data / "nuscenes/fastbev/expected/metrics_summary.json").read_text())
    summary = run.read_json("metrics_summary.json")
    assert summary["mean_dist_aps"] == pytest.approx(official["mean_dist_aps"], abs=1e-9)
    # The submission behind the official figures is rounded to six decimals.
    errors = {**official["tp_errors"], "attr_err": None}
    assert summary["tp_errors"] == pytest.approx(errors, abs=1e-6)
    assert (run.metrics["nds"], run.metrics["maae_2.0"], summary["nd_score"]) == (None,) * 3


def test_a_models_data_samples_give_the_table_that_its_saved_results_give(
    infos, results, classes, tmp_path
):
    def data_sample(index, result):
        found = {key.replace("boxes", "bboxes"): value for key, value in result.items()}
        metainfo = {"sample_idx": index}
        return Det3DDataSample(metainfo=metainfo, pred_instances_3d=InstanceData(**found))

    samples = [data_sample(*each) for each in enumerate(results)]
    for name, given in (("saved.csv", results), ("live.csv", samples)):
        from_results(given, infos, tmp_path / name, classes=classes, convention="mmdet3d-0")
    assert (tmp_path / "live.csv").read_text() == (tmp_path / "saved.csv").read_text()


@pytest.mark.filterwarnings("ignore::highbeam_bridge.HighbeamWarning")
def test_infos_that_mmdet3d_has_updated_give_the_same_labels(infos, classes, tmp_path):
    """Its own converter writes the layout of 1.1. Only its work on the images is left out."""
    tools = Path(mmdet3d.__file__).with_name(".mim") / "tools/dataset_converters"
    update = runpy.run_path(str(tools / "update_infos_to_v2.py"))["update_nuscenes_infos"]
    update.__globals__.update(NuScenes=dict, generate_nuscenes_camera_instances=lambda *_: {})
    (tmp_path / "infos.pkl").write_bytes(pickle.dumps(infos))
    update(str(tmp_path / "infos.pkl"), str(tmp_path))
    updated = pickle.loads((tmp_path / "infos.pkl").read_bytes())

    # The converter leaves the boxes as they are, here in the convention of 0.x.
    old, new = (
        pd.read_csv(from_infos(each, tmp_path / "truth.csv", convention="mmdet3d-0"))
        for each in (infos, updated)
    )
    scored = old[old["class"].isin(classes)].reset_index(drop=True)
    assert len(old) > len(scored) > 4000
    pd.testing.assert_frame_equal(new, scored, rtol=0, atol=1e-3)  # Its poses are float32.
