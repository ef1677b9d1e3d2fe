"""No gate passes a model because of what it lost."""

import datetime
from importlib.metadata import EntryPoint
from math import nan

import polars as pl
import pytest

import highbeam
from highbeam.pipelines.compare.judging import judge_run
from highbeam.pipelines.nightly import run_nightly
from highbeam.protocols import catalogue
from highbeam.schemas.gates import Gate
from tests.driving import record, write_results
from tests.keypoint_scenes import write_data_set
from tests.nights import CARS, METRIC, Site

pytestmark = pytest.mark.filterwarnings("ignore::highbeam.HighbeamWarning")

SIZES = {"Car": "1.5 1.6 3.9", "Cyclist": "1.7 0.6 1.8"}


def kitti_folder(folder, classes, frames=4, score=""):
    folder.mkdir()
    lines = (
        f"{name} 0 0 0.1 {200 * n} 100 {200 * n + 99} 200 {SIZES[name]} {6 * n} 1.6 20 0.1 {score}"
        for n, name in enumerate(classes)
    )
    text = "\n".join(lines)
    for frame in range(frames):
        (folder / f"{frame:06}.txt").write_text(text)
    return folder


def outcomes(run, metric):
    return {each.metric: each.outcome for each in judge_run(run, [Gate(metric=metric, min=1e-3)])}


def test_a_pattern_fails_a_lost_class_and_skips_an_unlabelled_one(tmp_path):
    run = highbeam.evaluate(
        "kitti",
        truth=kitti_folder(tmp_path / "truth", SIZES),
        predictions=kitti_folder(tmp_path / "found", ["Car"], score=0.3),
        output=tmp_path / "run",
    )
    judged = outcomes(run, "*_3d/moderate_R40")
    assert judged["Car_3d/moderate_R40"] == "passed"
    assert judged["Cyclist_3d/moderate_R40"] == "failed"
    assert "Pedestrian_3d/moderate_R40" not in judged
    gates = [{"metric": "*_3d/moderate_R40", "min": 1}]
    assert not highbeam.compare(run.path, run.path, output=tmp_path / "c", gates=gates).passed


def test_the_official_zero_of_a_class_without_labels_is_no_evidence(data, tmp_path):
    ghosts = {"name": "ghosts", "where": "kind = 'prediction'", "take": "count", "better": "lower"}
    run = highbeam.evaluate(
        "nuscenes",
        truth=data / "nuscenes/mini_val",
        split="mini_val",
        predictions=data / "nuscenes/fastbev/results_nusc.json",
        settings={"metrics": [ghosts]},
        output=tmp_path / "run",
    )
    assert run.metrics["map_trailer"] == 0
    judged = outcomes(run, "map_*")
    assert (len(judged), set(judged.values())) == (7, {"passed"})
    gates = [{"metric": name, "max_regression": 0.1} for name in ("map_trailer", "ghosts/trailer")]
    official, own = highbeam.compare(run.path, run.path, output=tmp_path / "c", gates=gates).gates
    assert (official.outcome, own.outcome) == ("failed", "passed")
    assert "no label of its class" in official.reason


@pytest.mark.parametrize(("accept", "outcome"), [([], "failed"), (["missing_samples"], "passed")])
def test_a_mean_over_the_routes_present_needs_every_route(tmp_path, accept, outcome):
    run = highbeam.evaluate(
        "bench2drive",
        predictions=write_results(tmp_path / "a.json", *map(record, range(19))),
        settings={"routes": 20, "accept": accept},
        output=tmp_path / "run",
    )
    assert outcomes(run, "success_rate*") == {
        "success_rate": "passed",
        "success_rate_present": outcome,
    }


def test_a_lost_repetition_or_a_crash_cannot_flatter_a_driver(tmp_path):
    def judged(name, metric, *more):
        speed = {"min_speed_infractions": ["Average speed is 90.00% of the surrounding traffic's"]}
        drives = [record(route, **speed) for route in range(2)]
        run = highbeam.evaluate(
            "bench2drive",
            predictions=write_results(tmp_path / f"{name}.json", *drives, *more),
            settings={"routes": len({each["route_id"][:15] for each in (*drives, *more)})},
            output=tmp_path / name,
        )
        return outcomes(run, metric)[metric]

    assert judged("whole", "efficiency") == "passed"
    assert judged("lost", "driving_score", record(0, rep=1)) == "failed"
    assert (
        judged("crash", "efficiency", record(2, 1.0, status="Failed - Agent crashed")) == "failed"
    )


def test_keypoints_gain_nothing_by_a_lost_radius_and_need_their_whole_truth(tmp_path):
    inputs = write_data_set(tmp_path / "data", scenes=3, detectors=("ISS_R-6", "ISS_R-2"))
    both = highbeam.evaluate("keypoints", **inputs, output=tmp_path / "both")
    for path in inputs["predictions"].glob("ISS_R-2_*"):
        path.unlink()
    one = highbeam.evaluate("keypoints", **inputs, output=tmp_path / "one")
    gates = [{"metric": "relative_repeatability", "max_regression": 0.5}]
    (gate,) = highbeam.compare(both, one, output=tmp_path / "c", gates=gates).gates
    assert (gate.failed, "leaves out" in gate.reason) == (True, True)
    for path in inputs["truth"].glob("scene0*"):
        path.unlink()
    with pytest.raises(highbeam.QualityError, match="not in the truth"):
        highbeam.evaluate("keypoints", **inputs, output=tmp_path / "part")


def test_what_no_model_can_have_is_no_regression(data, tmp_path):
    run = highbeam.evaluate(
        "nuscenes",
        truth=data / "nuscenes/mini_val",
        split="mini_val",
        predictions=data / "nuscenes/pointpillars/results_nusc.json",
        output=tmp_path / "run",
    )
    assert (run.metrics["map_traffic_cone"], run.metrics["aoe_2.0_traffic_cone"]) == (0, None)
    gates = [{"metric": "*", "max_regression": 0.01}]
    assert highbeam.compare(run, run, output=tmp_path / "c", gates=gates).passed


def test_a_slice_by_an_edited_column_of_the_labels_is_not_compared(tmp_path):
    def scored(name, hidden):
        truth = CARS.with_columns(hidden=pl.int_range(pl.len()) % 2 == hidden, paint=pl.lit("red"))
        return highbeam.evaluate(
            "boxes",
            truth=truth.reverse() if hidden else truth,
            predictions=CARS.with_columns(score=0.3),
            settings={"slices": [{"name": "hid", "where": "hidden"}, {"by": "paint"}]},
            output=tmp_path / name,
        )

    gates = [{"metric": "*", "slice": name, "max_regression": 0} for name in ("hid", "paint=red")]
    judged = highbeam.compare(scored("a", 0), scored("b", 1), output=tmp_path / "c", gates=gates)
    assert {(each.slice, each.outcome) for each in judged.gates} == {
        ("hid", "failed"),
        ("paint=red", "passed"),
    }


def test_nan_velocities_on_many_boxes_pass_no_gate(tmp_path):
    truth = CARS.rename({"dx": "length", "dy": "width", "dz": "height"}).with_columns(vx=1, vy=0)
    found = truth.with_columns(score=0.3, vx=pl.when(pl.col("x") == 0).then(1).otherwise(nan))
    run = highbeam.evaluate(
        "nuscenes", truth=truth, predictions=found, settings={"frame": "ego"}, output=tmp_path
    )
    assert [each.name for each in run.mistakes()] == ["nan_velocity"]
    assert outcomes(run, "nds") == {"nds": "failed"}


@pytest.mark.parametrize("benchmark", ["kitti", "kitti-tracking", "nuscenes"])
def test_half_a_truth_gets_no_figure(tmp_path, benchmark):
    inputs = {
        "truth": kitti_folder(tmp_path / "truth", SIZES, frames=2),
        "predictions": kitti_folder(tmp_path / "found", SIZES, score=0.3),
    }
    if benchmark == "nuscenes":
        cars = CARS.rename({"dx": "length", "dy": "width", "dz": "height"})
        found = cars.with_columns(score=0.3)
        inputs = {"truth": cars.head(60), "predictions": found, "settings": {"frame": "ego"}}
    with pytest.raises(highbeam.QualityError, match="samples are not in the truth"):
        highbeam.evaluate(benchmark, **inputs, output=tmp_path / "run")


def test_nuscenes_cycles_without_their_racks_pass_no_gate(data, tmp_path):
    run = highbeam.evaluate(
        "nuscenes",
        truth=data / "nuscenes/mini_val_evalboxes.json",
        predictions=data / "nuscenes/labels_as_predictions/results_nusc.json",
        output=tmp_path,
    )
    assert [each.name for each in run.mistakes()] == ["no_racks"]


def statuses(site):
    nights, _ = run_nightly(str(site.config), datetime.date(2026, 3, 1), lambda _: None)
    return {night.model: night.status for night in nights}


def test_a_model_whose_night_failed_is_no_baseline(tmp_path):
    old = {"name": "old", "gates": [{"metric": METRIC, "min": 0.9}]}
    site = Site(tmp_path)
    site.configure(models=[old, {"name": "new", "baseline": {"model": "old"}}])
    site.deliver(1, 20, "old")
    site.deliver(1, 21, "new")
    assert statuses(site) == {"old": "failed", "new": "uncompared"}


def test_a_plugin_that_cannot_be_imported_costs_only_its_own_night(tmp_path, monkeypatch):
    broken = {"own": [EntryPoint("own", "no_such_package:Own", catalogue.GROUP)]}
    entries = catalogue.installed() | broken
    monkeypatch.setattr(catalogue, "installed", lambda: entries)
    site = Site(tmp_path)
    site.configure(models=[{"name": "mine", "benchmark": "own"}, {"name": "lidar"}])
    site.deliver(1, 120)
    assert statuses(site) == {"mine": "crashed", "lidar": "baseline"}
    assert site.history("mine") == {1: ("crashed", None)}
