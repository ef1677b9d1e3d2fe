import csv
import json
import pickle

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.driver.matching import apply_steps
from highbeam.protocols.scannet import ScanNet
from highbeam.protocols.scannet.evaluator import InstanceEvaluator
from highbeam.protocols.scannet.settings import OFFICIAL_OUTPUT, ScanNetSettings
from highbeam.schemas.benchmark import Totals
from tests.plain_runs import run_plainly
from tests.segmentation import random_scene, scene, write_lines, write_scenes
from tests.weighing import over_all_classes

FOUND = scene([(0, 0, 200)], [(0, 0, 200, 0.9)], points=300)


def in_process(scenes, **settings):
    evaluator = InstanceEvaluator(**settings)
    for each in scenes:
        evaluator.update(*each)
    return evaluator.compute()


def score(folder, split=None, **settings):
    return run_plainly(ScanNet, folder / "gt", folder / "pred", split, **settings)


def test_the_real_scene_equals_the_official_script(data, tmp_path):
    folder = data / "scannet"
    run = highbeam.evaluate(
        "scannet", truth=folder / "gt", predictions=folder / "pred", output=tmp_path
    )
    means = json.loads((folder / "expected.json").read_text())
    official = list(csv.reader((folder / "expected_official.csv").read_text().splitlines()))
    expected = dict(zip(["mAP", "mAP@0.5", "mAP@0.25"], means.values(), strict=True))
    for name, _, *aps in official[1:]:
        for ending, ap in zip(["", "@0.5", "@0.25"], aps, strict=True):
            expected[f"AP/{name}{ending}"] = None if ap == "nan" else float(ap)
    assert run.metrics == pytest.approx(expected, abs=1e-12)
    ours = list(csv.reader((tmp_path / OFFICIAL_OUTPUT).read_text().splitlines()))
    assert (ours[0], [row[:2] for row in ours]) == (official[0], [row[:2] for row in official])
    np.testing.assert_allclose(*(np.array(each)[1:, 2:].astype(float) for each in (ours, official)))


def test_any_shard_count_gives_the_in_process_result(tmp_path):
    rng = np.random.default_rng(1)
    scenes = [*(random_scene(rng, tied=True) for _ in range(6)), scene([], [])]
    inputs = write_scenes(tmp_path / "é [1]", scenes)
    runs = [
        highbeam.evaluate("scannet", **inputs, output=tmp_path / str(shards), shards=shards)
        for shards in (1, 2, 7)
    ]
    for run in runs:
        assert run.metrics == in_process(scenes)
        assert run.matches().sort(pl.all()).equals(runs[0].matches().sort(pl.all()))

    statistic = over_all_classes(
        ScanNet, run.scan_matches(), Totals(run.samples()), ScanNetSettings()
    )[None]
    weights = np.array([[2, 0, 1, 3, 0, 1, 1]])
    repeated = in_process(scenes[number] for number in np.repeat(range(7), weights[0]))
    assert {
        name: each[0]
        for name, each in statistic.under(1.0 * weights).items()
        if np.isfinite(each[0])
    } == pytest.approx({name: value for name, value in repeated.items() if value is not None})


@pytest.mark.parametrize("label", ["4", "0", "-1", "0.5", "lamp"])
def test_class_agnostic_scoring_pools_the_classes_and_reads_no_label(tmp_path, label):
    masks = [(1, 0, 200, 0.9), (1, 400, 600, 0.8), (1, 200, 400, 0.7)]
    two_of_three = scene([(0, 0, 200), (2, 200, 400), (3, 600, 800)], masks, points=800)
    write_scenes(tmp_path, [two_of_three])
    rows = tmp_path / "pred" / "000000.txt"
    rows.write_text(rows.read_text().replace(" 4 ", f" {label} "))

    run = score(tmp_path, class_agnostic=True)

    names = [name + ending for name in ("mAP", "AP/object") for ending in ("", "@0.5", "@0.25")]
    assert run.metrics == pytest.approx(dict.fromkeys(names, 2 / 3))  # The void mask is excused.
    assert not run.failed
    del two_of_three[0]["labels"]
    assert in_process([two_of_three], class_agnostic=True) == run.metrics


def test_an_evaluator_pickled_before_a_setting_existed_gets_its_default():
    evaluator = InstanceEvaluator()
    evaluator.update(*FOUND)
    del vars(evaluator.settings)["class_agnostic"]
    assert pickle.loads(pickle.dumps(evaluator)).compute()["mAP"] == 1


def test_label_ids_may_be_as_large_as_those_of_scannet200(tmp_path):
    write_scenes(tmp_path, [FOUND])
    write_lines(tmp_path / "gt" / "000000.txt", [1191001] * 200 + [1001] * 100)
    write_lines(tmp_path / "pred" / "000000.txt", ["masks/000000_0.txt 1191 0.9"])
    assert score(tmp_path, classes={"chair": 2, "mattress": 1191}).metrics["AP/mattress"] == 1


def test_a_point_of_the_curve_shows_the_lowest_score_that_it_counts(tmp_path):
    masks = [(0, 200, 400, 0.4), (0, 500, 700, 0.7), (0, 800, 1000, 0.6), (0, 0, 200, 0.9)]
    write_scenes(tmp_path, [scene([(0, 0, 200), (0, 200, 400), (1, 500, 1000)], masks)])
    lines = score(tmp_path).scores.sections[0].items[1].series
    (line,) = (each for each in lines if each.name == "cabinet")
    assert dict(zip(line.hover, zip(line.x, line.y, strict=True), strict=True)) == {
        "": (0, 1),
        "score 0.900": (0.5, 1),
        "score 0.600": (0.5, 1 / 3),
        "score 0.400": (1, 0.5),
    }


def test_records_lead_back_to_the_row_and_the_instance(tmp_path):
    masks = [(0, 0, 50, 0.9), (0, 0, 200, 0.3), (0, 0, 150, 0.6)]
    write_scenes(tmp_path, [scene([(0, 0, 200), (0, 200, 400)], masks)])
    benchmark = ScanNet(ScanNetSettings())
    batch = apply_steps(benchmark, score(tmp_path).batches[0])
    records = benchmark.match(batch)
    assert records.select(
        "row", "instance", "iou", "tp@0.5", "fp@0.5", "match@0.5", "match@0.8"
    ).rows() == [
        (1, None, 1.0, 0, 1, None, None),
        (2, None, 0.75, 1, 0, None, None),
        (None, 3001, 1.0, None, None, 2, 1),
        (None, 3002, 0.0, None, None, None, None),
    ]
    assert not any(each.failed for each in benchmark.check_records(batch, records))
    assert all(each.failed for each in benchmark.check_records(batch, records[[0, 2, 3]]))


@pytest.mark.parametrize(
    ("name", "lines", "check", "detail"),
    [
        ("pred/masks/000000_0.txt", [1] * 299, "wrong_size", "299 values, for the 300"),
        ("pred/masks/000000_0.txt", [1] * 301, "wrong_size", "301 values"),
        ("pred/masks/000000_0.txt", [0] * 299 + [0.7], "soft_mask", "vertex 300 is 0.7"),
        ("pred/masks/000000_0.txt", ["nan"] * 300, "soft_mask", "vertex 1 is nan"),
        ("pred/000000.txt", ["../gt/000000.txt 3 1"], "mask_outside_folder", "line 1"),
        ("pred/000000.txt", ["masks/../../pred2/a.txt 3 1"], "mask_outside_folder", "line 1"),
        ("pred/000000.txt", ["..\\gt\\000000.txt 3 1"], "mask_outside_folder", "line 1"),
        ("pred/000000.txt", ["", "/masks/000000_0.txt 3 1"], "mask_outside_folder", "line 2"),
        ("pred/000000.txt", ["masks/none.txt 3 1"], "missing_masks", "none.txt"),
        ("pred/000000.txt", ["masks/000000_0.txt 3 nan"], "bad_label_or_score", "nan"),
        ("pred/000000.txt", ["masks/000000_0.txt 0.9 3"], "bad_label_or_score", "0.9 3"),
        ("gt/000000.txt", [3001, -5], "bad_vertex_id", "vertex 2 is -5"),
        ("gt/000000.txt", [], "bad_vertex_id", "is empty"),
    ],
)
def test_bad_input_blocks_and_names_the_file(tmp_path, name, lines, check, detail):
    write_scenes(tmp_path, [FOUND])
    write_lines(tmp_path / name, lines)
    run = score(tmp_path)
    assert [name for name, each in run.findings.items() if each.blocks] == [check]
    assert name in run.failed[check]
    assert detail in run.failed[check]


@pytest.mark.parametrize("linked", ["masks", "masks/000000_0.txt"])
@pytest.mark.parametrize(
    ("target", "failed"), [("pred2", ["mask_outside_folder"]), ("pred/other", [])]
)
def test_a_link_may_not_lead_out_of_the_folder(tmp_path, linked, target, failed):
    write_scenes(tmp_path, [FOUND])
    (tmp_path / "pred" / linked).rename(tmp_path / target)
    (tmp_path / "pred" / linked).symlink_to(tmp_path / target)
    assert list(score(tmp_path).failed) == failed


def test_a_repeated_mask_keeps_its_last_row_and_an_unknown_label_is_not_read(tmp_path):
    write_scenes(tmp_path, [FOUND])
    rows = ["masks/000000_0.txt 4 0.9", "none.txt 1 0.5", "./masks/000000_0.txt 3.0 0.2"]
    write_lines(tmp_path / "pred" / "000000.txt", rows)
    run = score(tmp_path)
    assert run.batches[0].predictions.select("row", "class").rows() == [(2, "cabinet"), (1, None)]
    assert set(run.failed) == {"repeated_masks", "unknown_class"}


def test_a_scene_without_predictions_follows_the_setting_and_the_split(tmp_path):
    write_scenes(tmp_path, [FOUND, FOUND])
    (tmp_path / "pred" / "000001.txt").unlink()
    assert "000001" in score(tmp_path).failed["missing_samples"]
    assert score(tmp_path, missing_samples="empty").batches[0].labels.height == 2
    assert score(tmp_path, missing_samples="skip").partial
    (split := tmp_path / "val.txt").write_bytes(b"\xef\xbb\xbf000000\r\n\r\n")
    assert not score(tmp_path, split).failed
    split.write_text("0\n")
    assert score(tmp_path, split).failed["missing_labels"].endswith("has no 0.txt")


def test_check_blocks_on_a_short_mask(tmp_path, command):
    inputs = write_scenes(tmp_path, [FOUND])
    write_lines(tmp_path / "pred" / "masks" / "000000_0.txt", [1])
    ended = command("check", "scannet", *(f"--{key}={path}" for key, path in inputs.items()))
    assert ended.status == 3
    assert "000000_0.txt" in ended.stderr


def test_no_predictions_block_until_they_are_meant(tmp_path):
    inputs = write_scenes(tmp_path, [scene([(0, 0, 200)], [])])
    assert score(tmp_path).metrics is None
    meant = {"missing_samples": "empty"}
    run = highbeam.evaluate("scannet", **inputs, output=tmp_path / "run", settings=meant)
    assert run.metrics["mAP"] == 0
    assert [each.name for each in run.checks() if not each.passed] == ["no_predictions"]


def test_class_indices_for_label_ids_are_a_mistake_unless_the_classes_are_ones_own(tmp_path):
    inputs = write_scenes(tmp_path, [FOUND])
    write_lines(tmp_path / "pred" / "000000.txt", ["masks/000000_0.txt 0 0.9"])
    run = highbeam.evaluate("scannet", **inputs, output=tmp_path / "run")
    assert [each.name for each in run.mistakes()] == ["other_label_ids"]
    assert "other_label_ids" not in score(tmp_path, classes={"cabinet": 3}).failed


def test_half_a_truth_blocks_unless_a_split_lists_it(tmp_path):
    write_scenes(tmp_path, [FOUND, FOUND])
    (tmp_path / "gt" / "000001.txt").unlink()
    run = score(tmp_path)
    assert (run.metrics, "000001" in run.failed["unlabelled_samples"]) == (None, True)
    (split := tmp_path / "val.txt").write_text("000000\n")
    assert score(tmp_path, split).metrics["AP/cabinet"] == 1
