import re
import shlex
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import highbeam
from highbeam.detection.box_tables import BOX
from highbeam.detection.box_tables.checks import MAX_BOXES_PER_SAMPLE
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.evaluator import BoxEvaluator
from highbeam.protocols.boxes.settings import BoxSettings
from tests.oriented_boxes import arrays, box, crowded_rooms, expected_metrics
from tests.plain_runs import run_plainly


@pytest.fixture
def indoor(data):
    return {name: data / "boxes" / f"{name}.csv" for name in ("truth", "predictions")}


@pytest.fixture
def save(tmp_path):
    def save(truth, predictions):
        paths = {name: str(tmp_path / f"{name}.csv") for name in ("truth", "predictions")}
        for path, rows in zip(paths.values(), (truth, predictions), strict=True):
            pl.DataFrame(rows).write_csv(path)
        return paths

    return save


@pytest.fixture
def complaints(save):
    """The examples of each input check that fails, from the benchmark's functions alone."""

    def complaints(truth, predictions, split=None, **settings):
        return run_plainly(Boxes, **save(truth, predictions), split=split, **settings).failed

    return complaints


@pytest.mark.parametrize(("interpolation", "shards"), [("all", 1), ("r11", 2), ("r40", 7)])
def test_indoor_boxes_equal_the_references(data, indoor, tmp_path, interpolation, shards):
    settings = {"interpolation": interpolation}
    run = highbeam.evaluate("boxes", **indoor, output=tmp_path, settings=settings, shards=shards)
    for reference in ["torch_pointcloud", *["votenet"] * (interpolation == "all")]:
        expected = expected_metrics(data, reference, interpolation)
        assert run.metrics == pytest.approx(expected, abs=1e-12)
    warned = {check.name for check in run.checks() if not check.passed}
    assert warned == {"missing_samples", *["few_labels"] * (interpolation != "all")}


def test_ties_and_ignore_flags_score_the_same_in_any_shards_and_in_process(save, tmp_path):
    truth, predictions = crowded_rooms(1)
    classes = ["bed", "chair", "desk"]
    evaluator = BoxEvaluator(classes)
    evaluator.update(arrays(predictions, classes), arrays(truth, classes))
    paths, records = save(truth, predictions), []
    for shards in (1, 7):
        run = highbeam.evaluate("boxes", **paths, output=tmp_path / str(shards), shards=shards)
        assert run.metrics == evaluator.compute()
        records.append(run.matches().sort("kind", "row"))
    assert_frame_equal(*records)
    for kind, rows in (("label", truth), ("prediction", predictions.filter(ignore=False))):
        columns = ("sample", "class", *BOX)
        assert_frame_equal(records[0].filter(kind=kind).select(columns), rows.select(columns))
    assert records[0].filter(kind="prediction")["row"].equals((~predictions["ignore"]).arg_true())


@pytest.mark.parametrize(
    ("prediction", "status", "message"),
    [
        (box(dy=0.0, score=1), 3, "predictions.csv, line 2 (sample 1): dy is 0.0"),
        (box(scores=1), 3, "no column 'score'; the nearest is 'scores'"),
        (box(x="far", score=1), 2, "predictions.csv, line 2: x is 'far'"),
    ],
)
def test_bad_input_publishes_nothing(save, tmp_path, command, prediction, status, message):
    flags = [f"--{name}={path}" for name, path in save([box()], [prediction]).items()]
    ended = command("evaluate", "boxes", *flags, "--output", tmp_path / "run")
    assert (ended.status, ended.stdout) == (status, "")
    assert message in ended.stderr
    assert not (tmp_path / "run" / "metrics.json").exists()


HIT = box(score=1.0)


@pytest.mark.parametrize(
    ("truth", "predictions", "settings", "check", "example"),
    [
        ([box(dz=-1)], [HIT], {}, "size_not_positive", "truth.csv, line 2 (sample 1): dz is -1"),
        ([box()], [HIT, HIT | {"x": float("nan")}], {}, "not_finite", "line 3"),
        ([box()], [HIT | {"dx": 1e300}], {}, "not_finite", "dx is 1e"),
        ([box()], [HIT | {"score": None}], {}, "not_finite", "score is empty"),
        ([box()], [HIT | {"class": None}], {}, "no_class", "line 2"),
        ([box()], [HIT] * (MAX_BOXES_PER_SAMPLE + 1), {}, "too_many_boxes", "20001 boxes"),
        ([box(scene="a"), box(scene="b")], [HIT], {}, "several_scenes", "is in a, b"),
        ([box(sample="001")], [HIT], {}, "no_common_sample", "'001'"),
        ([box(ignore=True)], [HIT], {}, "no_labels", "none"),
        ([box()], [HIT], {"iou_per_class": {"chairs": 0.5}}, "no_labels", "chair"),
        ([box(), box(sample="2")], [HIT], {"missing_samples": "block"}, "missing_samples", "2 is"),
        (
            [box()],
            [HIT, box("chairs", score=1)],
            {},
            "class_without_labels",
            "Did you mean 'chair'",
        ),
        ([box(), box("Chair.")], [HIT, box("Chair.", score=1)], {}, "similar_classes", "'Chair.'"),
        ([box(x=n) for n in range(40)], [HIT], {"interpolation": "r40"}, "few_labels", "has 40"),
        ([box(yaw=90)], [HIT], {}, "yaw_in_degrees", "the label has 90"),
    ],
)
def test_each_fault_has_its_check(complaints, truth, predictions, settings, check, example):
    found = complaints(truth, predictions, **settings)
    assert list(found) == [check]
    assert example in found[check]


@pytest.mark.parametrize(
    ("change", "settings", "expected"),
    [
        ({"dy": "dz", "dz": "dy"}, {}, {"size_order"}),
        ({"z": pl.col("z") - pl.col("dz") / 2}, {}, {"origin_differs"}),
        ({"z": pl.col("z") - pl.col("dz") / 2}, {"prediction_origin": "bottom"}, set()),
    ],
)
def test_another_convention_is_recognised(indoor, complaints, change, settings, expected):
    truth, predictions = map(pl.read_csv, indoor.values())
    found = complaints(truth, predictions.with_columns(**change), **settings)
    assert found.keys() - {"missing_samples"} == expected


def test_the_settings_tell_the_metric_names_before_a_run():
    assert Boxes(BoxSettings(iou_thresholds=0.5)).names().metrics == ["mAP@0.5", "AP/*@0.5"]
    assert Boxes(BoxSettings(iou_per_class={"bed": 0.5})).names().metrics == ["mAP", "AP/bed"]


@pytest.mark.slow
def test_the_examples_in_the_manual_run(tmp_path, monkeypatch, command, capsys):
    page = (Path(__file__).parents[3] / "docs" / "benchmarks" / "boxes.md").read_text()
    monkeypatch.chdir(tmp_path)
    truth, predictions = crowded_rooms(2)
    truth.write_csv("truth.csv")
    predictions.write_parquet("predictions.parquet")
    for line in re.findall(r"^highbeam (.*)", page.replace("\\\n", ""), re.MULTILINE):
        assert command(*shlex.split(line)).status == 0
    assert set(highbeam.load_run("runs/r40").metrics) == {"mAP", "AP/chair", "AP/desk"}
    for code in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        exec(code, {})
    assert capsys.readouterr().out.splitlines()[-1] in page
