"""Both benchmarks against TrackEval: as stored for real files, and live on awkward ones."""

import json

import polars as pl
import pytest

import highbeam
from tests.tracking_files import awkward_kitti, awkward_tables, reference, unpack

NAMES = ("HOTA", "DetA", "AssA", "DetRe", "DetPr", "AssRe", "AssPr", "LocA", "MOTA", "MOTP")
NAMES += ("IDF1", "IDSW", "Frag", "MT", "ML")


def assert_equal(run, expected):
    """`expected` is by class and then by scene, or `all`. A scene without labels has no figures."""
    slices = run.slices().filter(pl.col("labels") > 0)
    ours = {
        (scene, metric): value for scene, metric, value in slices["slice", "metric", "value"].rows()
    }
    ours |= {("scene=all", name): value for name, value in run.metrics.items()}
    theirs = {
        (f"scene={scene}", f"{name}/{kind}"): figures[name]
        for kind, by_scene in expected.items()
        for scene, figures in by_scene.items()
        for name in NAMES
        if scene == "all" or figures["MT"] + figures["ML"] + figures["DetRe"] > 0
    }
    assert {key: ours[key] for key in theirs} == pytest.approx(theirs, abs=1e-9)


def stored(path):
    classes = json.loads(path.read_text())["classes"]
    return {name: {"all": own["combined"], **own["sequences"]} for name, own in classes.items()}


def failed(run):
    return {check.name for check in run.checks() if not check.passed}


@pytest.mark.parametrize("with_split", [True, False])
def test_a_real_tracker_on_kitti(data, tmp_path, with_split):
    inputs = unpack(data, tmp_path)
    inputs["split"] = inputs["split"] if with_split else None
    run = highbeam.evaluate("kitti-tracking", **inputs, output=tmp_path / "run")
    assert_equal(run, stored(data / "kitti-tracking/expected.json"))
    assert failed(run) == {"class_without_predictions"}


def test_the_same_tracker_in_three_dimensions(data, tmp_path):
    folder = data / "kitti-tracking"
    run = highbeam.evaluate(
        "tracks",
        truth=folder / "truth.csv.gz",
        predictions=folder / "predictions.csv.gz",
        split=folder / "samples.csv",
        settings={"timestamp_unit": "us"},
        output=tmp_path,
    )
    assert_equal(run, stored(folder / "expected_3d.json"))
    assert run.metrics["HOTA"] == run.metrics["HOTA/Car"]
    assert 0 < run.metrics["first_found_s"] < run.metrics["longest_gap_s"] < 1
    assert not run.mistakes()


@pytest.mark.reference
def test_awkward_kitti_sequences(tmp_path):
    cases = {tmp_path / str(seed): awkward_kitti(tmp_path / str(seed), seed) for seed in range(30)}
    for (folder, inputs), expected in zip(
        cases.items(), reference("trackeval", cases), strict=True
    ):
        assert_equal(highbeam.evaluate("kitti-tracking", **inputs, output=folder / "run"), expected)


@pytest.mark.reference
@pytest.mark.parametrize("criterion", ["iou_3d", "iou_bev", "center_distance"])
def test_awkward_tables(tmp_path, criterion):
    cases = {tmp_path / str(n): awkward_tables(tmp_path / str(n), n, criterion) for n in range(10)}
    for (folder, inputs), expected in zip(cases.items(), reference("tables", cases), strict=True):
        settings = {"criterion": criterion}
        run = highbeam.evaluate("tracks", **inputs, settings=settings, output=folder / "run")
        assert_equal(run, expected)
