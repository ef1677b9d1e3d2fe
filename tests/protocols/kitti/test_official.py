"""KITTI against the official figures."""

import json
import subprocess

import polars as pl
import pytest

import highbeam
from highbeam.protocols.kitti.settings import metric_name
from tests.kitti_files import BASELINE, from_mmdet3d, random_frames, unpack, write_frames


@pytest.fixture(scope="module")
def real(data, tmp_path_factory):
    return unpack(data, tmp_path_factory.mktemp("kitti"))


def assert_equals_devkit(run, path):
    curves = pl.read_parquet(f"{run.path}/curves.parquet")
    expected = {}
    for name, by_metric in json.loads(path.read_text()).items():
        for metric, by_difficulty in by_metric.items():
            for difficulty, figures in by_difficulty.items():
                key = (name, metric.replace("2d", "image"), difficulty)
                expected |= {metric_name(*key, mean): figures[mean] for mean in ("R40", "R11")}
                curve = curves.filter(**dict(zip(curves.columns, key, strict=False)))
                assert curve["precision"].to_list() == pytest.approx(figures["curve41"], abs=1e-9)
    assert len(expected) == 72
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize(
    ("split", "folder"),
    [
        ("first300/frames.txt", "first300"),
        pytest.param("val.txt", "pointpillars", marks=pytest.mark.slow),
    ],
)
def test_pointpillars_equals_the_devkit_in_all_36_curves(data, real, tmp_path, split, folder):
    run = highbeam.evaluate("kitti", **real, split=data / "kitti" / split, output=tmp_path)
    assert_equals_devkit(run, data / "kitti" / folder / "expected.json")
    assert run.mistakes() == []


@pytest.mark.slow
def test_loose_overlaps_equal_mmdet3d(data, real, tmp_path):
    split, settings = data / "kitti/val.txt", {"overlaps": "loose"}
    run = highbeam.evaluate("kitti", **real, split=split, settings=settings, output=tmp_path)
    stored = json.loads((data / "kitti/pointpillars/expected_mmdet3d.json").read_text())
    expected = from_mmdet3d(stored, "loose")
    assert len(expected) == 54
    assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_labels_as_predictions_equal_the_devkit(data, real, tmp_path):
    split = data / "kitti/first300/frames.txt"
    for frame in split.read_text().split():
        lines = (real["truth"] / f"{frame}.txt").read_text().splitlines()
        scored = [f"{line} 1.0" for line in lines if not line.startswith("DontCare")]
        (tmp_path / f"{frame}.txt").write_text("\n".join(scored))
    run = highbeam.evaluate(
        "kitti", truth=real["truth"], predictions=tmp_path, split=split, output=tmp_path / "run"
    )
    assert_equals_devkit(run, data / "kitti/first300/expected_labels_as_predictions.json")


def test_published_results_in_lhw_order_warn_with_the_cause(data, real, command):
    results = unpack(data, real["truth"].parent, "results_lhw")["predictions"].parent
    flags = ["--predictions", results, "--split", data / "kitti/first300/frames.txt"]
    ended = command("check", "kitti", "--truth", real["truth"], *flags)
    assert ended.status == 0
    assert "[size_order]" in ended.stderr
    assert "KITTI's order is h, w, l" in ended.stderr


@pytest.mark.reference
def test_synthetic_crowds_equal_mmdet3d(tmp_path):
    labels, results = random_frames(seed=0, count=400)
    inputs, split = write_frames(tmp_path, labels, results), tmp_path / "split.txt"
    split.write_text("".join(f"{number:06}\n" for number in range(400)))
    reference = json.loads(subprocess.check_output([*BASELINE, *inputs.values(), split]))["metrics"]
    for overlaps in ("strict", "loose"):
        settings, expected = {"overlaps": overlaps}, from_mmdet3d(reference, overlaps)
        run = highbeam.evaluate("kitti", **inputs, settings=settings, output=tmp_path / overlaps)
        assert len(expected) == 54
        assert {name: run.metrics[name] for name in expected} == pytest.approx(expected, abs=1e-9)
