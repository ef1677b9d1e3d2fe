"""Whole runs: their files, their pictures, and comparisons between them."""

import json

import polars as pl
import pytest

import highbeam
from highbeam.protocols.nuscenes_planning import NuScenesPlanning
from highbeam.synthetic.planners import Planner, write_paths
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.world import World, make_scene
from tests.plain_runs import run_plainly
from tests.planned_drives import STEPS, Drive, Thing, northwards, score, tables_of, true_paths

WORLD = World([f"synthetic-{number}" for number in range(10)], 10, 40, frames_per_sample=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Has the tables, and the runs `good` and `worse`. The latter is on prepared truth."""
    folder = tmp_path_factory.mktemp("planning")
    write_tables(WORLD, str(folder / "truth" / "v1.0-mini"), {})
    highbeam.prepare("nuscenes-planning", truth=folder / "truth", output=folder / "prepared")
    for name, noise, truth in (("good", 0.1, "truth"), ("worse", 2.0, "prepared")):
        paths = folder / f"{name}.json"
        write_paths(Planner(noise), (make_scene(WORLD, n) for n in range(10)), str(paths))
        highbeam.evaluate(
            "nuscenes-planning", truth=folder / truth, predictions=paths, output=folder / name
        )
    return folder


def test_a_worse_planner_fails_a_gate_with_intervals_by_scene(folder, tmp_path):
    gates = [{"metric": "*/l2_avg", "max_regression": 0.1, "significant": True}]
    worse = highbeam.compare(folder / "good", folder / "worse", gates=gates, output=tmp_path)
    assert not worse.passed
    overall = worse.changes.filter(pl.col("slice").is_null(), metric="vad/l2_avg")
    assert overall.select("direction", "significant").rows() == [("worse", True)]
    assert "night" in worse.changes["slice"]
    assert highbeam.compare(folder / "worse", folder / "good", gates=gates, output=tmp_path).passed


def test_straight_on_scores_as_a_model_that_drives_so(folder, tmp_path):
    speeds = pl.read_parquet(folder / "good" / "samples.parquet").select("sample", "speed_m_s")
    paths = {sample: (STEPS * [0, speed / 2]).tolist() for sample, speed in speeds.rows()}
    (tmp_path / "p.json").write_text(json.dumps(paths))
    run = run_plainly(NuScenesPlanning, folder / "truth", tmp_path / "p.json")
    assert not run.failed
    assert json.loads((folder / "good" / "straight_on.json").read_text()) == run.metrics


def test_a_truth_with_another_obstacle_has_other_truth_rows(tmp_path):
    def rows(*things):
        drive = Drive(northwards(), things)
        run = score(tmp_path, tables_of(drive), true_paths(drive))
        return run.benchmark.truth_rows(run.records.lazy()).collect()

    one, other = Thing(8, 3), Thing(-9, 5)
    assert rows(one, other).equals(rows(other, one))
    assert not rows(one, other).equals(rows(one, other._replace(x=-9.01)))


def test_the_picture_of_a_collision_has_both_paths_and_what_was_struck(tmp_path):
    drive = Drive(northwards(), [Thing(8, 12, "vehicle.truck"), Thing(-4, 3), Thing(-14, 29)])
    run = score(tmp_path, tables_of(drive), true_paths(drive) | {"s-0": STEPS * [1.3, 2]})
    [view] = next(each for each in run.scores.sections if each.title == "Most collisions").items
    assert view.title.startswith("vad: ")
    assert "After 2.5 s, the plan hits vehicle.truck" in view.note
    placed = {box.kind: (box.forward_m, box.left_m, box.heading) for box in view.boxes}
    assert len(view.boxes) == 4
    assert placed == {
        "struck": (12, -8, 0),
        "obstacle": (3, 4, 0),
        "planned": (10.5, -6.5, 0),
        "driven": (10.5, 0, 0),
    }
    ends = [trail.points[-1][:3] for trail in view.trails]
    assert ends == [("driven", 12, 0), ("planned", 12, -7.8)]
