"""The exports, read back by the real libraries from local stores."""

import os
import subprocess
import sys

import pytest

import highbeam
from highbeam.schemas.flat_names import flatten
from tests.nights import CARS

os.environ |= {"MLFLOW_DISABLE_TELEMETRY": "true", "DO_NOT_TRACK": "true"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    found = (
        CARS.head(95).with_columns(score=0.9).vstack(CARS.head(1).with_columns(y=9.0, score=0.5))
    )
    folder, settings = tmp_path_factory.mktemp("run"), {"errors": True, "missing_samples": "empty"}
    return highbeam.evaluate(
        "boxes", truth=CARS, predictions=found, output=folder, name="v2", settings=settings
    )


def test_flat_names_are_safe_and_stay_apart():
    flat = flatten(
        [("mAP@0.5", 1.0), ("a=b/../c d", 2.0), ("a b", None), ("a_b", 3.0), ("x" * 300, 4.0)]
    )
    assert list(flat)[:2] == ["mAP_at_0.5", "a_b/_/c_d"]
    assert list(flat.values()) == [1, 2, 3, 4]
    assert "a_b" not in flat
    assert max(map(len, flat)) < 250


@pytest.mark.exports
def test_mlflow(run, tmp_path, command, monkeypatch):
    import mlflow

    monkeypatch.chdir(tmp_path)
    assert run.metrics["mAVE"] is None
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    assert command("export", run.path, "--to", "mlflow", "--output", uri).status == 0
    client = mlflow.MlflowClient(uri)
    (logged,) = client.search_runs(["0"])
    assert (logged.info.run_name, logged.info.status) == ("v2", "FINISHED")
    assert logged.data.tags["highbeam.partial"] == "false"
    assert logged.data.metrics == run.flat_metrics()
    assert logged.data.params["criterion"] == '"iou_3d"'
    assert "report.html" in [each.path for each in client.list_artifacts(logged.info.run_id)]
    for name, value in run.flat_metrics(slices=True).items():
        client.log_metric(logged.info.run_id, name, value)


@pytest.mark.exports
def test_mlflow_marks_a_partial_run(tmp_path, command, monkeypatch):
    import mlflow

    monkeypatch.chdir(tmp_path)
    inputs = {"truth": CARS, "predictions": CARS.head(60).with_columns(score=0.9)}
    highbeam.evaluate("boxes", **inputs, output="half", settings={"missing_samples": "skip"})
    uri = f"sqlite:///{tmp_path}/mlflow.db"
    assert command("export", "half", "--to", "mlflow", "--output", uri).status == 0
    (logged,) = mlflow.MlflowClient(uri).search_runs(["0"])
    assert logged.info.run_name == "half (partial)"
    assert (logged.data.tags["highbeam.partial"], logged.data.metrics["partial"]) == ("true", 1)


@pytest.mark.exports
def test_rerun(run, tmp_path, command):
    path = tmp_path / "run.rrd"
    assert command("export", run.path, "--to", "rerun", "--output", path).status == 0
    assert command("export", run.path, "--to", "rerun", "--output", path).status == 2

    def rerun(*words):
        home = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
        return subprocess.run(
            [sys.executable, "-m", "rerun", *words],
            env=home,
            capture_output=True,
            text=True,
            check=True,
        ).stdout

    rerun("analytics", "disable")
    rerun("rrd", "verify", str(path))
    printed = rerun("rrd", "print", str(path))
    for entity, scenes in {"/found": 10, "/missed": 3, "/false_positive": 1}.items():
        assert (
            sum(f"{entity} " in line and "Boxes3D" in line for line in printed.splitlines())
            == scenes
        )
