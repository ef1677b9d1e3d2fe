"""KITTI's rules on small cases, and the whole command on synthetic frames."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import highbeam
from highbeam.protocols.kitti import Kitti
from tests.kitti_files import line, random_frames, write_frames
from tests.plain_runs import run_plainly

NO_3D = {"h": -1, "w": -1, "l": -1, "x": -1000, "y": -1000, "z": -1000}


class Scored:
    """One frame, taken through the benchmark's functions without Beam."""

    def __init__(self, folder, labels, results):
        run = run_plainly(Kitti, *write_frames(folder, [labels], [results]).values())
        self.records, self.metrics = run.records, run.metrics
        self.failed = {name: each.examples for name, each in run.findings.items()}
        assert not [each for each in run.findings.values() if each.check.suite == "results"]

    def column(self, name, kind="prediction", space="image", difficulty="easy"):
        return self.records.filter(kind=kind, space=space, difficulty=difficulty)[name].to_list()


@pytest.fixture
def score(tmp_path):
    return lambda labels, results: Scored(tmp_path, labels, results)


def test_one_label_fills_one_slot_and_warns(score):
    scored = score([line()], [line("CAR", alpha=np.pi / 2, score=-3)])
    assert scored.metrics["Car_3d/easy_R11"] == pytest.approx(100 / 11)
    assert scored.metrics["Car_aos/easy_R11"] == pytest.approx(50 / 11)
    assert scored.metrics["Car_3d/easy_R40"] == 0
    assert scored.metrics["Cyclist_3d/easy_R40"] is None
    assert scored.failed["few_labels"][0] == "Car, easy: 1 labels, so R40 is at most 0.0%"


def test_an_overlap_exactly_at_the_limit_is_no_match(score):
    scored = score([line("Cyclist")], [line("Cyclist", x2=150, score=1)])
    assert scored.column("outcome") == ["fp"]
    assert scored.column("outcome", "label") == ["fn"]


def test_a_height_at_the_limit_excludes_a_label_but_not_a_detection(score):
    scored = score([line(y2=140)], [line(y2=140, x1=500, x2=600, score=1)])
    assert scored.column("outcome", "label") == ["ignored"]
    assert scored.column("outcome") == ["fp"]


def test_a_van_uses_up_one_car_detection(score):
    assert score([line("Van")], [line(score=1)] * 2).column("outcome") == ["ignored", "fp"]


def test_dont_care_excuses_a_detection_in_the_image_only(score):
    scored = score([line("DontCare", x2=900, **NO_3D)], [line(score=1)])
    assert scored.column("outcome") == ["ignored"]
    assert scored.column("outcome", space="bev") == ["fp"]


def test_cutoffs_go_by_score_and_matches_by_overlap(score):
    scored = score([line()], [line(x2=190, score=0.9), line(score=0.5)])
    assert scored.column("sets_cutoff") == [True, False]
    assert scored.column("outcome") == ["fp", "tp"]
    assert scored.column("delta_tp") == [1, 0]
    assert scored.column("match", "label") == [1]


def test_a_small_detection_of_any_type_can_take_a_cutoff_away(score):
    results = [line(y2=141, score=0.5), line("Truck", y2=139, score=0.9)]
    metrics = score([line(y2=141)], results).metrics
    assert metrics["Car_image/easy_R11"] == 0
    assert metrics["Car_image/moderate_R11"] == pytest.approx(100 / 11)


def test_a_2d_result_has_null_for_the_other_metrics(score):
    scored = score([line()], [line(alpha=-10, **NO_3D, score=1)])
    assert {name.split("/")[0] for name, v in scored.metrics.items() if v is not None} == {
        "Car_image",
        "Overall_image",
    }
    assert set(scored.failed) == {"missing_alpha", "unscored_metrics", "few_labels"}


@pytest.mark.parametrize(("column", "warns"), [("1", False), ("-1.00", False), ("0.87", True)])
def test_a_sixteenth_column_of_a_label_is_not_used(score, column, warns):
    scored = score([f"{line()} {column}"], [line(score=1)])
    assert scored.metrics["Car_3d/easy_R11"] == pytest.approx(100 / 11)
    assert scored.column("score", "label") == [None]
    assert set(scored.failed) - {"few_labels"} == ({"scored_labels"} if warns else set())


@pytest.mark.parametrize("nothing", [0, -1])
@pytest.mark.parametrize(("sizes", "bev"), [("h", pytest.approx(100 / 11)), ("hwl", None)])
def test_a_size_that_is_left_out_makes_null_what_needs_it(score, nothing, sizes, bev):
    scored = score([line()], [line(**dict.fromkeys(sizes, nothing), score=1)])
    assert (scored.metrics["Car_bev/easy_R11"], scored.metrics["Car_3d/easy_R11"]) == (bev, None)
    assert set(scored.failed) == {"missing_sizes", "unscored_metrics", "few_labels"}


def test_beside_whole_boxes_one_without_height_is_false_in_3d(score):
    scored = score([line()], [line(h=0, score=1), line(x=9, score=0.5)])
    assert scored.column("outcome", space="bev") == ["tp", "fp"]
    assert scored.column("outcome", space="3d") == ["fp", "fp"]


def test_results_that_were_appended_twice_warn(score):
    results = [line(x=x, score=1) for x in range(5)]
    assert "duplicate_predictions" not in score([], results).failed
    assert score([], results * 2).failed["duplicate_predictions"][0].startswith("sample 000000")


def test_a_label_needs_its_height(score):
    assert "size_not_positive" in score([line(h=0)], []).failed


@pytest.mark.parametrize("labels", [[], [line()]])
def test_no_detections_give_null_metrics(score, labels):
    assert set(score(labels, []).metrics.values()) == {None}


@pytest.mark.parametrize(
    ("result", "check", "shown"),
    [
        (line(w=0, score=1), "size_not_positive", "Car h=1.5 w=0.0 l=4.0"),
        (line(h=-0.3, score=1), "size_not_positive", "Car h=-0.3 w=1.6 l=4.0"),
        (line("Bus", score=1), "unknown_class", "Bus"),
        (line(x2=100, score=1), "empty_image_boxes", "Car x1=100.0 y1=100.0 x2=100.0 y2=200.0"),
    ],
)
def test_a_doubtful_object_is_named_by_file_and_line(score, tmp_path, result, check, shown):
    failed = score([line()], ["", result]).failed
    assert failed[check] == (f"{tmp_path}/results/000000.txt, line 2: {shown}",)


def test_a_split_must_be_a_file(tmp_path):
    inputs = write_frames(tmp_path, [[line()]], [[]])
    with pytest.raises(highbeam.InputError, match="Give a file with one sample id per line"):
        highbeam.evaluate("kitti", **inputs, split="val", output=tmp_path / "run")


def test_results_do_not_depend_on_the_shards_and_lead_back_to_their_lines(tmp_path):
    labels, results = random_frames(seed=1, count=40)
    inputs = write_frames(tmp_path, labels, results)
    one, *others = (
        highbeam.evaluate("kitti", **inputs, output=tmp_path / str(count), shards=count)
        for count in (1, 2, 7)
    )
    for other in others:
        assert other.metrics == one.metrics
        assert_frame_equal(other.matches(), one.matches())
    assert one.metrics["Car_3d/hard_R40"] > 0
    for record in one.matches().filter(pl.col("space") == "3d").iter_rows(named=True):
        frame = (labels if record["kind"] == "label" else results)[int(record["sample"])]
        assert float(frame[record["line"] - 1].split()[11]) == record["x"]


def test_a_missing_frame_blocks_unless_it_is_scored_as_empty(tmp_path, command):
    inputs = write_frames(tmp_path, [[line()]] * 2, [[line(score=1)]])
    flags = [f"--{name}={path}" for name, path in (inputs | {"output": tmp_path / "run"}).items()]
    blocked = command("evaluate", "kitti", *flags)
    assert (blocked.status, "sample 000001 is missing" in blocked.stderr) == (3, True)
    scored = command("evaluate", "kitti", *flags, "--set", "missing_samples=empty")
    assert (scored.status, "Moderate R40" in scored.stdout) == (0, True)
    stats = (tmp_path / "run/stats_car_detection_3d.txt").read_text()
    assert stats == f"1.000000 {'0.000000 ' * 40}\n" * 3


def test_check_blocks_on_a_result_without_its_score(tmp_path, command):
    inputs = write_frames(tmp_path, [[line()]], [[line(score=1), line()]])
    ended = command("check", "kitti", *(f"--{name}={path}" for name, path in inputs.items()))
    assert ended.status == 3
    assert "000000.txt, line 2: 15 columns, not 16. The score is missing" in ended.stderr
