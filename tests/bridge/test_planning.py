"""The real paths of Agent-Driver, saved as each framework saves its own."""

import json
from pathlib import Path

import numpy as np
import pytest

from highbeam_bridge import InputError, evaluate
from highbeam_bridge.planning import from_sparsedrive, from_uniad, from_vad

AHEAD = np.array([[0.1 * step, 2.0 * step] for step in range(1, 7)])
INFOS = [{"token": "late", "timestamp": 2}, {"token": "early", "timestamp": 1}]


@pytest.fixture(scope="module")
def paths(data, infos):
    """In the order in which the frameworks go through the samples."""
    given = json.loads((data / "nuscenes/planning/agent_driver.json").read_text())
    in_time = sorted(infos["infos"], key=lambda info: info["timestamp"])
    return {info["token"]: np.array(given[info["token"]]) for info in in_time}


def as_uniad(token, path):
    return {"token": token, "planning_traj": (path * [-1, 1])[None]}


def as_vad(path, command):
    plans = np.full((3, 6, 2), 9.0)
    plans[command] = np.diff(path, axis=0, prepend=0)
    return {
        "pts_bbox": {"ego_fut_preds": plans, "ego_fut_cmd": np.eye(3)[command][None, None, None]}
    }


def as_sparsedrive(path):
    return {"img_bbox": {"final_planning": path}}


def test_each_framework_s_results_give_the_same_paths(paths, infos, tmp_path):
    shuffled = {"infos": infos["infos"][::-1]}
    uniad = {"bbox_results": [as_uniad(*each) for each in paths.items()]}
    vad = [as_vad(path, number % 3) for number, path in enumerate(paths.values())]
    by_token = {token: list(each["pts_bbox"].values()) for token, each in zip(paths, vad)}
    for written in (
        from_vad({"plan_results": by_token}, None, tmp_path / "named.json"),
        from_uniad(uniad, tmp_path / "uniad.json"),
        from_vad(vad, shuffled, tmp_path / "vad.json"),
        from_sparsedrive(
            list(map(as_sparsedrive, paths.values())), shuffled, tmp_path / "a/s.json"
        ),
    ):
        found = json.loads(Path(written).read_text())
        assert list(found) == list(paths)
        np.testing.assert_allclose(list(found.values()), list(paths.values()), atol=1e-12)


def test_converted_results_score_the_official_figures(paths, data, tmp_path):
    run = evaluate(
        "nuscenes-planning",
        truth=data / "nuscenes/mini_val",
        split="mini_val",
        predictions=from_uniad([as_uniad(*each) for each in paths.items()], tmp_path / "p.json"),
        output=tmp_path / "run",
    )
    official = json.loads((data / "nuscenes/planning/agent_driver.expected.json").read_text())
    assert run.metrics["uniad/l2_avg"] == pytest.approx(official["uniad"]["l2_avg"], abs=1e-5)
    assert not run.warnings


@pytest.mark.parametrize(
    ("results", "message"),
    [
        ("results.pkl", "Load the file yourself"),
        ({"results": {}}, "no bbox_results"),
        ([as_vad(AHEAD, 0)], "1 results for 2 infos"),
        ([as_vad(AHEAD, 0), as_sparsedrive(AHEAD)], r"results\[1\]: 'ego_fut_preds' is missing"),
        ([{"ego_fut_preds": [AHEAD] * 3, "ego_fut_cmd": [1, 1, 0]}] * 2, "not one of 3 plans"),
        ([{"ego_fut_preds": [AHEAD.T] * 3, "ego_fut_cmd": [1, 0, 0]}] * 2, r"shape \(2, 6\)"),
    ],
)
def test_results_that_do_not_fit_are_refused(results, message, tmp_path):
    with pytest.raises(InputError, match=message):
        from_vad(results, INFOS, tmp_path / "paths.json")
    assert not list(tmp_path.iterdir())


def test_a_sample_that_several_gpus_both_planned_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"results\[1\] repeats the sample a"):
        from_uniad([as_uniad("a", AHEAD)] * 2, tmp_path / "paths.json")
