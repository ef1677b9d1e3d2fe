"""A figure is given only for inputs that are known to be whole."""

import polars as pl
import pytest

import highbeam
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.protocols.nuscenes import NuScenes
from highbeam.protocols.waymo import Waymo
from tests.oriented_boxes import box, table
from tests.plain_runs import run_plainly


@pytest.fixture
def run(tmp_path):
    def run(truth, predictions, benchmark=Boxes, split=None, **settings):
        paths = [tmp_path / "truth.csv", tmp_path / "predictions.csv"]
        for path, rows in zip(paths, (truth, predictions), strict=True):
            pl.DataFrame(rows, infer_schema_length=None).write_csv(path)
        if split:
            (tmp_path / split[0]).write_text(split[1])
        return run_plainly(benchmark, *paths, split=split and tmp_path / split[0], **settings)

    return run


def cars(numbers, scene_size=5, **more):
    return [box("car", f"s{n}", scene=f"d{n // scene_size}", points=9, **more) for n in numbers]


def found(numbers, score=0.9, **more):
    return cars(numbers, score=score, **more)


@pytest.mark.parametrize("benchmark", [Boxes, Waymo])
@pytest.mark.parametrize(("lost", "blocked"), [(10, False), (11, True)])
def test_a_tenth_of_the_samples_may_lack_predictions_or_labels(run, benchmark, lost, blocked):
    whole, cut = range(100), range(lost, 100)
    for check, sides in (("missing_samples", (whole, cut)), ("unlabelled_samples", (cut, whole))):
        scored = run(cars(sides[0]), found(sides[1]), benchmark)
        assert (scored.blocked, scored.findings[check].failed) == (blocked, lost)


@pytest.mark.parametrize(("scene_size", "blocked"), [(9, False), (10, True)])
def test_a_lost_scene_of_ten_samples_blocks(run, scene_size, blocked):
    whole, cut = range(200), range(scene_size, 200)
    for check, sides in (("missing_samples", (whole, cut)), ("unlabelled_samples", (cut, whole))):
        scored = run(cars(sides[0], scene_size), found(sides[1], scene_size=scene_size))
        assert scored.blocked == blocked
        assert ("samples of scene d0" in scored.failed[check]) == blocked


@pytest.mark.parametrize(("policy", "ap"), [("empty", 0.5), ("skip", 1)])
def test_a_policy_says_what_the_gaps_mean(run, policy, ap):
    half = run(cars(range(20)), found(range(10)), missing_samples=policy)
    assert (half.metrics["mAP@0.5"], half.partial) == (ap, policy == "skip")
    predictions = found(range(10), score=0.5) + found(range(10, 20))
    more = run(cars(range(10)), predictions, unlabelled_samples=policy)
    assert (more.metrics["mAP@0.5"], more.partial) == (ap, False)


def test_a_row_without_a_class_states_an_empty_sample_in_either_table(run):
    empty = [{"sample": "s1"}, {"sample": "s2"}]
    scored = run([*cars([0, 1]), empty[1]], [*found([0]), empty[0], *found([2], score=1.0)])
    assert (scored.metrics["mAP@0.5"], scored.failed) == (0.25, {})


@pytest.mark.parametrize("benchmark", [Boxes, Waymo, NuScenes])
def test_a_file_without_any_prediction_blocks_unless_that_is_meant(run, benchmark):
    truth, settings = cars([0], ego_x=0, ego_y=0), {"benchmark": benchmark}
    stated = table([{"sample": "s0"}], scored=True)
    assert "no_predictions" in run(truth, stated, **settings).failed
    for predictions in (stated, stated.clear()):
        assert run(truth, predictions, **settings).blocked
        assert not run(truth, predictions, **settings, missing_samples="empty").blocked


def test_a_split_that_the_truth_only_partly_has_blocks(run):
    sides, split = (cars([1, 3]), found([1, 2])), ("val.txt", "\ufeffs1\r\n\r\ns4\r\n")
    assert "sample s4" in run(*sides, split=split).failed["unlabelled_samples"]
    scored = run(*sides, split=split, unlabelled_samples="empty")
    assert scored.metrics["mAP@0.5"] == 1
    assert scored.totals.samples["sample"].to_list() == ["s1", "s4"]
    assert run(*sides, split=split, unlabelled_samples="skip").partial


def test_a_table_of_frames_as_the_split_states_the_empty_ones(run):
    frames = "sample,scene\ns0,d0\ns1,yard\ns2,yard\n"
    scored = run(cars([0]), found([0], score=0.5) + found([1]), split=("frames.csv", frames))
    assert (scored.metrics["mAP@0.5"], scored.failed) == (0.5, {})
    assert scored.totals.samples.rows() == [("s0", "d0"), ("s1", "yard"), ("s2", "yard")]


def test_a_sample_that_only_the_model_lists_is_in_no_denominator(run):
    scored = run(cars(range(20)), found(range(21)), at_score=0.5)
    assert scored.metrics["fp_per_sample_at_s0.5_car"] == 1 / 20
    assert scored.totals.samples.row(-1) == ("s20", "d4", False)


@pytest.mark.parametrize("benchmark", [Boxes, NuScenes])
@pytest.mark.parametrize("lost", [None, float("nan")])
def test_a_sample_without_the_ego_pose_that_others_have_blocks(run, benchmark, lost):
    truth = cars([0], ego_x=0.0, ego_y=0.0) + cars([1], ego_x=lost, ego_y=0.0)
    scored = run(truth, found([0, 1]), benchmark)
    assert scored.blocked
    assert "sample s1" in scored.failed["no_ego_position"]


TURNED = {"qw": 0.0, "qx": 0.0, "qy": 0.0, "qz": 1.0}


@pytest.mark.parametrize("benchmark", [Boxes, NuScenes])
@pytest.mark.parametrize(
    ("second", "check", "example"),
    [
        ({"ego_x": 3.0}, "several_values", "sample s0 has the ego_x 0.0, and also 3.0"),
        ({"scene": "d9"}, "several_scenes", "sample s0 is in d0, d9"),
        (TURNED, "contradictory_columns", "line 3: yaw is 0.0, and that of the quaternion is 3.14"),
        (
            {"length": 2.0, "width": 1.0, "height": 1.0},
            "contradictory_columns",
            "line 3: dx is 1.0, and length is 2.0",
        ),
    ],
)
def test_a_contradiction_blocks_every_benchmark_alike(run, benchmark, second, check, example):
    (first,) = cars([0], ego_x=0.0, ego_y=0.0)
    scored = run([first, first | {"x": 5.0} | second], found([0]), benchmark)
    assert scored.blocked
    assert example in scored.failed[check]


@pytest.mark.parametrize("benchmark", [Boxes, NuScenes])
def test_what_is_said_twice_and_agrees_is_read(run, benchmark):
    twice = {"yaw": -3.14, **TURNED, "length": 1, "width": 1, "height": 1, "ego_y": 0}
    truth = cars([0], ego_x=0.1 + 0.2, **twice) + cars([0], x=5.0, ego_x=0.3, **twice)
    assert not run(truth, found([0]), benchmark).blocked


def test_the_whole_set_of_sizes_counts_and_the_other_name_is_the_users_own(run):
    (label,) = cars([0], length=1.0, width=1.0, height=1.0, dx=7.0)
    del label["dy"], label["dz"]
    scored = run([label], found([0], height=480))
    assert scored.metrics["mAP@0.5"] == 1
    assert scored.records["truth_dx"].max() == 7


def test_classes_that_differ_in_case_or_space_are_one_and_are_spelt_as_in_the_truth(tmp_path):
    names = ["Car", "CAR ", "Car", "Straße"]
    truth = table([box(name, str(n)) for n, name in enumerate(names)])
    predictions = truth.with_columns(pl.col("class").str.to_uppercase(), score=1.0)
    paths = [tmp_path / "truth.parquet", tmp_path / "predictions.parquet"]
    truth.write_parquet(paths[0]), predictions.write_parquet(paths[1])
    scored = run_plainly(Boxes, *paths, shards=4, thresholds=0.5)
    assert scored.metrics == {"mAP@0.5": 1, "AP/Car@0.5": 1, "AP/Straße@0.5": 1}
    settings = {"category_map": {"STRASSE": "CAR"}, "class_range": {"cAr": 9}}
    scored = run_plainly(Boxes, *paths, thresholds={"car": 0.5}, **settings)
    assert (scored.metrics, scored.failed) == ({"mAP": 1, "AP/car": 1}, {})
    assert scored.records.height == 8


def test_a_setting_may_not_tell_two_spellings_of_a_class_apart(run):
    with pytest.raises(highbeam.InputError, match="'Car' from 'car'"):
        run(cars([0]), found([0]), class_range={"Car": 9, "car": 20})


def test_the_terminal_says_how_many_labels_were_left_out(tmp_path):
    far, sparse = {"x": 60.0, "points": 9}, {"x": 20.0, "points": 1}
    truth = [box("car", points=9), *(box("car", **each) for each in (far, far | {"y": 5}, sparse))]
    truth += [box("cone", points=9), box("bus", x=9, points=9)]
    settings = {"class_range": {"car": 50}, "min_points": 2, "category_map": {"cone": None}}
    scored = highbeam.evaluate(
        "boxes",
        truth=pl.DataFrame(truth),
        predictions=pl.DataFrame([box("car", score=1.0)]),
        settings=settings | {"thresholds": {"car": 0.5}},
        output=tmp_path,
    )
    lines = scored.manifest.summary.partition("Labels left out")[2].splitlines()[3:6]
    assert [line.split() for line in lines] == [
        ["bus", "1", "0", "0", "0", "1"],
        ["car", "3", "0", "1", "2", "0"],
        ["cone", "1", "1", "0", "0", "0"],
    ]


def test_a_mean_error_does_not_gain_by_losing_a_class(run):
    truth, settings = (
        [box("car"), box("bus", x=9)],
        {"criterion": "center_distance", "errors": True},
    )
    near, lost = (
        run(truth, [box("car", x=0.1, score=1), box("bus", x=x, score=1)], **settings).metrics
        for x in (10.5, 30)
    )
    assert near["mATE"] == pytest.approx(0.8)
    assert (lost["ATE/car"], lost["mATE"], lost["mAOE"]) == (0.1, None, None)


@pytest.mark.parametrize("benchmark", [Boxes, NuScenes])
def test_a_band_of_ranges_filters_both_sides_before_they_are_matched(run, benchmark):
    truth = [box("car", x=x, ego_x=0, ego_y=0) for x in (9.9, 10, 20)]
    predictions = [box("car", x=x, score=1.0) for x in (9.99, 20)]
    scored = run(truth, predictions, benchmark, min_range={"car": 10}, class_range={"car": 30})
    assert sorted(scored.records["x"]) == [10, 20, 20]


def test_a_policy_that_changes_no_figure_is_no_departure():
    assert not BoxSettings(missing_samples="empty", unlabelled_samples="block").departures()
    assert BoxSettings(unlabelled_samples="skip").departures() == {"unlabelled_samples": "skip"}
