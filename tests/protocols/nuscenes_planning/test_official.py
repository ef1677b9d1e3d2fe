"""Against the results of UniAD's, VAD's and SparseDrive's own code on mini_val."""

import json
import shutil

import numpy as np
import polars as pl
import pytest

from highbeam import plugin
from highbeam.protocols.nuscenes_planning import NuScenesPlanning
from tests.plain_runs import run_plainly

KEYS = ["protocol", "sample", "step"]


@pytest.fixture(scope="module")
def planning(data):
    return data / "nuscenes" / "planning"


@pytest.fixture(scope="module")
def mini_val(data):
    return data / "nuscenes" / "mini_val"


@pytest.fixture(scope="module")
def planted(mini_val, planning, tmp_path_factory):
    """With synthetic obstacles on the true path."""
    root = tmp_path_factory.mktemp("planted")
    tables = shutil.copytree(
        mini_val / "v1.0-mini", root / "v1.0-mini", copy_function=shutil.copyfile
    )
    for name, rows in json.loads((planning / "planted" / "extra_rows.json").read_text()).items():
        path = tables / f"{name}.json"
        path.write_text(json.dumps(json.loads(path.read_text()) + rows))
    return root


@pytest.mark.parametrize(
    ("truth", "model"),
    [("mini_val", "agent_driver"), ("mini_val", "swerving"), ("planted", "agent_driver")],
)
def test_every_figure_and_every_step_agrees(truth, model, planning, request):
    folder = planning / "planted" if truth == "planted" else planning
    root = request.getfixturevalue(truth)
    run = run_plainly(NuScenesPlanning, root, planning / f"{model}.json", "mini_val")

    assert not run.failed
    official = json.loads((folder / f"{model}.expected.json").read_text())
    expected = {f"{p}/{name}": value for p, own in official.items() for name, value in own.items()}
    assert run.metrics.keys() == expected.keys()
    for name, value in expected.items():  # The references add up in single precision.
        assert run.metrics[name] == pytest.approx(value, abs=2e-5 if "l2" in name else 1e-7), name

    ours = run.records.rename({"class": "protocol"}).sort(KEYS)
    steps = pl.read_csv(folder / f"{model}.per_sample.csv").sort(KEYS)
    true = pl.read_csv(folder / "truth.csv").sort(KEYS)
    assert ours.select(*KEYS, "valid").rows() == steps.select(*KEYS, "valid").rows()
    ours, steps, true = (rows.filter(pl.col("valid") == 1) for rows in (ours, steps, true))
    assert ours["collides"].to_list() == steps["collides"].to_list()
    assert ours["truth_hits"].to_list() == true["truth_hits"].to_list()
    np.testing.assert_allclose(ours["l2"], steps["l2"], rtol=0, atol=2e-5)
    np.testing.assert_allclose(ours["true_x", "true_y"], true["x", "y"], rtol=0, atol=2e-5)


def test_the_benchmark_keeps_the_contract(planted, planning):
    metrics = plugin.check_contract(
        NuScenesPlanning, truth=planted, predictions=planning / "swerving.json", split="mini_val"
    )
    assert metrics["vad/collision_avg"] > 0.2
