"""Truth that has no attributes or no velocities."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import highbeam
from highbeam.protocols.nuscenes import NuScenes
from tests.plain_runs import run_plainly

CAR = {"class": "car", "x": 9, "y": 0, "z": 0, "width": 2, "length": 4, "height": 2, "yaw": 0}
ATTRIBUTE, VELOCITY = {"attribute": "vehicle.parked"}, {"vx": 0, "vy": 0}
SETTINGS = {"class_range": {"car": 50}, "frame": "ego"}


def tables(folder, label, prediction):
    for name, more in (("truth.csv", label), ("boxes.csv", {**prediction, "score": 1})):
        rows = [{"sample": f"s{n}", "scene": f"d{n}", **CAR, **more} for n in range(10)]
        pl.DataFrame(rows).write_csv(folder / name)
    return folder / "truth.csv", folder / "boxes.csv"


@pytest.mark.parametrize(
    ("label", "prediction", "settings", "error", "check"),
    [
        (VELOCITY, ATTRIBUTE | VELOCITY, {}, "aae", "no_label_attributes"),
        (VELOCITY | {"attribute": None}, ATTRIBUTE | VELOCITY, {}, "aae", "no_label_attributes"),
        (VELOCITY, VELOCITY, {"attributes": "from_speed"}, "aae", "no_label_attributes"),
        (ATTRIBUTE, ATTRIBUTE | VELOCITY, {}, "ave", "no_label_velocities"),
    ],
)
def test_a_value_that_only_the_predictions_have_leaves_its_error_and_nds_null(
    tmp_path, label, prediction, settings, error, check
):
    run = run_plainly(NuScenes, *tables(tmp_path, label, prediction), **SETTINGS, **settings)
    null = {name for name, value in run.metrics.items() if value is None}
    assert null == {f"{error}_2.0_car", f"m{error}_2.0", "nds"}
    assert "NDS need them" in run.findings[check].check.remedy
    assert json.loads(run.scores.files["metrics_summary.json"])["nd_score"] is None


def test_without_predicted_values_nds_is_known_whatever_the_truth_lacks(tmp_path):
    bare = run_plainly(NuScenes, *tables(tmp_path, {}, {}), **SETTINGS)
    whole = run_plainly(NuScenes, *tables(tmp_path, ATTRIBUTE | VELOCITY, {}), **SETTINGS)
    assert bare.metrics["nds"] == whole.metrics["nds"] == pytest.approx(0.8)


def test_on_the_devkits_tables_its_figure_stands(synthetic, tmp_path):
    shutil.copytree(synthetic.truth, tmp_path / "truth")
    path = Path(tmp_path, "truth/v1.0-synthetic/sample_annotation.json")
    path.write_text(
        json.dumps([row | {"attribute_tokens": []} for row in json.loads(path.read_text())])
    )
    metrics = run_plainly(NuScenes, tmp_path / "truth", synthetic.baseline, "demo").metrics
    assert metrics["maae_2.0"] == 1
    assert metrics["nds"] > 0


def test_no_gate_passes_on_a_null_nds(tmp_path):
    truth, predictions = tables(tmp_path, VELOCITY, ATTRIBUTE | VELOCITY)
    run = highbeam.evaluate(
        "nuscenes", truth=truth, predictions=predictions, output=tmp_path / "run", settings=SETTINGS
    )
    assert run.slices().filter(metric="nds")["value"].is_null().all()
    (tmp_path / "gates.yaml").write_text("gates: [{metric: nds, max_regression: 0.01}]")
    comparison = highbeam.compare(run, run, output=tmp_path / "c", gates=tmp_path / "gates.yaml")
    assert not comparison.passed
