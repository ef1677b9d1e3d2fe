"""A fleet's logs, as they are recorded."""

from datetime import UTC, datetime
from math import pi

import numpy as np
import polars as pl
import pytest
from scipy.spatial.transform import Rotation

from examples import fleet
from highbeam import InputError
from highbeam.detection.curves import average_precision
from highbeam.detection.ranking import Draws, Ranked
from highbeam.protocols.boxes import Boxes
from highbeam.protocols.boxes.aph import heading_precision
from highbeam.protocols.nuscenes_tracking import NuScenesTracking
from tests.protocols.boxes.logs import (
    BY_DISTANCE,
    DRIVES,
    IN_FRAMES,
    at,
    clean_tables,
    drive,
    logs,
    pose,
    predicted,
    seen,
)


@pytest.mark.parametrize("truth_frame", ["map", "ego"])
@pytest.mark.parametrize(
    ("prediction_frame", "compensated"), [("ego", False), ("ego", True), ("map", True)]
)
def test_logs_score_as_the_same_boxes_in_clean_tables(
    run, truth_frame, prediction_frame, compensated
):
    rules = BY_DISTANCE | {"class_range": {"car": 40}}
    expected = run(*clean_tables(compensated), **rules)
    labels, predictions, poses = logs(prediction_frame)
    if truth_frame == "ego":
        labels = pl.concat(each.seen_from_vehicle(each.labels()) for each in DRIVES)
    scored = run(
        labels,
        predictions.sample(fraction=1, shuffle=True, seed=0),
        poses=poses,
        ignore_zones=[fleet.DEPOT],
        timestamp_unit="ns",
        truth_frame=truth_frame,
        prediction_frame=prediction_frame,
        compensate_motion=compensated,
        shards=3,
        **rules,
    )
    assert 0.5 < expected.metrics["mAP@0.15"] < 1
    assert scored.metrics == pytest.approx(expected.metrics, abs=1e-4)
    assert (scored.records.height, scored.failed) == (expected.records.height, {})


def test_tracking_reads_the_same_logs(run):
    labels, predictions, poses = logs()
    rules = {"class_range": dict.fromkeys(fleet.SIZES_M, 40), "dist_th_tp": 0.2}
    expected_labels, expected_predictions = clean_tables(compensated=False)
    expected_labels = expected_labels.with_columns(labels["timestamp"])
    expected = run(
        expected_labels, expected_predictions, NuScenesTracking, timestamp_unit="ns", **rules
    )
    more = {"poses": poses, "ignore_zones": [fleet.DEPOT], "columns": {"track": "id"}}
    renamed = (each.rename({"track": "id"}) for each in (labels, predictions))
    scored = run(*renamed, NuScenesTracking, **more, **IN_FRAMES, **rules)
    assert scored.metrics == pytest.approx(expected.metrics, abs=1e-4)
    assert 0 < scored.metrics["amota"] < 1
    assert scored.scores.tables[-1].title == "Frames paired by time"


@pytest.mark.parametrize("ending", ["parquet", "feather", "jsonl"])
def test_a_dot_reaches_into_nested_columns(run, ending):
    label = {"id": "s", "Label": "car", "class": 7, "center": {"x": 1.0, "y": 2.0, "z": 3.0}}
    label |= {"box": {"size": [4.0, 2.0, 1.0]}, "yaw": 0.0}
    found = {"id": "s", "kind": "car", "x": 1, "y": 2, "z": 3, "dx": 4, "dy": 2, "dz": 1, "yaw": 0}
    names = {"sample": "id", "class": "label", **{k: f"center.{k}" for k in "xyz"}}
    names |= {name: f"box.size.{n}" for n, name in enumerate(["length", "width", "height"])}
    own = {"class": "kind", "score": "p"}
    scored = run(
        [label], [found | {"p": 0.5}], ending=ending, columns=names, prediction_columns=own
    )
    assert scored.metrics["AP/car@0.5"] == 1
    assert scored.records["truth_class"].max() == 7


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"columns": {"label": "class"}}, "has the key 'label'"),
        ({"columns": {"vx": "speed_x"}}, "names 'speed_x', which is no column"),
        ({"prediction_columns": {"x": "center.x"}}, "names 'center.x'"),
        ({"timestamp_unit": None}, "never guessed"),
        ({"timestamp_unit": "s"}, "no time in s"),
        ({"prediction_frame": "ego"}, "poses are needed"),
        ({"compensate_motion": True}, "needs the columns vx and vy"),
        ({"poses": [pose(0)]}, "set truth_frame"),
        ({"poses": [pose(0), pose(0, x=1.0)], "truth_frame": "map"}, "row 2 is a second pose"),
        (
            {"poses": [pose(0), pose(1, x=None)], "truth_frame": "map"},
            "row 2 has a value that is empty",
        ),
        ({"ignore_zones": [{"zone": "z", "x": 0, "y": 0}] * 2}, "row 1 is no zone"),
        ({"ignore_zones": [at(10**18)]}, "row 1 has a timestamp, but would apply at all times"),
    ],
)
def test_nothing_is_guessed(run, settings, message):
    with pytest.raises(InputError, match=message):
        run([at(10**18)], [seen(10**18)], **{"timestamp_unit": "ns"} | settings)


def test_a_labelled_frame_takes_the_nearest_predicted_one_within_the_tolerance(run):
    truth = [at(1000), at(2000), at(3000), at(4000), at(1000, "b")]
    times = [960, 1030, 1500, 1950, 2050, 3051]
    predictions = [
        *(seen(t, x=t / 1e4) for t in times),
        {"scene": "a", "timestamp": 4000},
        seen(0, scene="c"),
    ]
    assert run(truth, predictions, timestamp_unit="ms").findings["missing_samples"].blocks
    policies = {"missing_samples": "empty", "unlabelled_samples": "skip"}
    scored = run(truth, predictions, timestamp_unit="ms", **policies)
    assert predicted(scored, "sample", "x") == [("a/1000", 0.103), ("a/2000", 0.195)]
    assert scored.findings["missing_samples"].failed == 2
    assert "c/0" in scored.failed["unlabelled_samples"]
    assert [row[1] for row in scored.scores.tables[-1].rows] == pytest.approx(
        [5, 2, 8, 5, -50, 0, 30]
    )


def test_a_drive_that_the_truth_lacks_is_unlabelled(run):
    truth, found = drive(), pl.concat([drive(), drive(scene="b")])
    assert run(truth, found, timestamp_unit="us").findings["unlabelled_samples"].blocks
    for policy, count in (("skip", 160), ("empty", 320)):
        scored = run(truth, found, timestamp_unit="us", unlabelled_samples=policy)
        assert len(predicted(scored, "sample")) == count


@pytest.mark.parametrize("benchmark", [Boxes, NuScenesTracking])
@pytest.mark.parametrize("named", [False, True])
def test_a_table_of_frames_states_the_empty_ones_by_their_time(run, tmp_path, named, benchmark):
    names = {"scene": "drive", "car": "track"}
    truth, found = (each.rename(names) for each in (drive(frames=30), drive()))
    frames = found.select("drive", "timestamp").unique(maintain_order=True)[1:]
    frames = frames.with_row_index("sample") if named else frames
    frames.write_csv(split := tmp_path / "frames.csv")
    settings = {"timestamp_unit": "us", "columns": {"scene": "drive"}}
    settings |= {} if benchmark is Boxes else {"truth_frame": "ego", "class_range": {"car": 99}}
    scored = run(truth, found, benchmark, split=str(split), **settings)
    assert (len(predicted(scored, "sample")), scored.blocked) == (4 * 39, False)


def test_a_log_without_any_prediction_blocks_unless_that_is_meant(run):
    nothing, settings = pl.DataFrame([seen(0)]).clear(), IN_FRAMES | {"poses": [pose(0)]}
    assert "missing_samples" in run([at(0)], nothing, **settings).failed
    assert run([at(0)], nothing, **settings, missing_samples="empty").metrics["mAP@0.5"] == 0


@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_nanoseconds_stay_exact_in_any_form_of_time(run, ending):
    time = 1_767_225_600_123_456_789
    forms = {
        "ns": pl.Series([time - 1, time, time + 1]),
        "s": pl.Series([f"1767225600.1234567{last}" for last in (88, 89, 90)]),
        None: pl.Series([time - 1, time, time + 1]).cast(pl.Datetime("ns", UTC)),
    }
    truth = pl.DataFrame([at(datetime.min)]).with_columns(timestamp=forms[None][1:2])
    for unit, times in forms.items():
        found = pl.DataFrame([seen(0, x=x) for x in (5.0, 0.0, 5.0)]).with_columns(timestamp=times)
        scored = run(truth, found, ending=ending, timestamp_unit=unit, time_tolerance_s=0)
        assert scored.metrics["mAP@0.5"] == 1


def test_a_date_whose_day_and_month_could_be_either_is_refused(run):
    with pytest.raises(InputError, match="ISO 8601"):
        run([at("01/02/2026 10:00:00")], [seen("2026-01-02T10:00:00")])


def test_a_tolerance_pairs_by_time_even_tables_that_name_their_samples(run):
    sides = [at(1.0, sample="label-7")], [seen(1.01, sample="scan-93")]
    assert "no_common_sample" in run(*sides).failed
    assert predicted(run(*sides, time_tolerance_s=0.02, timestamp_unit="s"), "sample") == [
        ("label-7",)
    ]


def test_poses_are_interpolated_by_the_shortest_turn_and_never_extrapolated(run):
    settings = IN_FRAMES | {
        "timestamp_unit": "s",
        "poses": [pose(0, 0.0, pi - 0.2), pose(2, 8.0, 0.2 - pi)],
    }
    scored = run([at(1.0, x=1.0)], [seen(1.0, x=3.0)], **settings)
    assert predicted(scored, "x", "y") == [pytest.approx((1, 0))]
    for label_time, time in ((2.01, 2.0), (2.0, 2.01)):
        scored = run([at(label_time)], [seen(time)], **settings)
        assert (scored.blocked, list(scored.failed)) == (True, ["no_ego_position"])
    dropout = [pose(t / 100) for t in (*range(10), *range(190, 200))]
    assert run([at(1.0)], [seen(1.0)], **settings | {"poses": dropout}).blocked


def test_a_vehicle_on_a_slope_sees_tilted_boxes(run):
    tilt, upright = Rotation.from_euler("zyx", [0.7, 0.2, 0.1]), Rotation.from_euler("z", 1.0)

    def quaternion(rotation):
        return dict(zip(("qx", "qy", "qz", "qw"), rotation.as_quat(), strict=True))

    centre = dict(zip("xyz", tilt.inv().apply([20, 5, 1]), strict=True))
    found = seen(0, **centre, **quaternion(tilt.inv() * upright), yaw=None)
    poses = [pose(0, yaw=None) | {"z": 100.0} | quaternion(tilt)]
    scored = run([at(0, z=101.0)], [found], poses=poses, region={"up_m": [0, 2]}, **IN_FRAMES)
    assert predicted(scored, "x", "y", "z", "yaw") == [pytest.approx((20, 5, 101, 1))]


def test_the_truths_own_ego_pose_places_predictions_in_the_vehicles_frame(run):
    truth = [at(0, sample="s", x=100.0, y=55.0, ego_x=100.0, ego_y=50.0, ego_yaw=pi / 2)]
    scored = run(truth, [seen(0, sample="s", x=5.0)], prediction_frame="ego")
    assert predicted(scored, "x", "y", "yaw") == [pytest.approx((100, 55, pi / 2))]


def test_a_zone_is_for_a_sample_a_scene_or_the_whole_map(run):
    places = [(0.0, 0.0), (10.0, 2.0), (21.0, 1.0), (24.0, 4.0)]
    truth = [
        at(0, scene, sample=sample, x=x, y=y, **{"class": "pedestrian"})
        for scene, sample in (("a", "1"), ("a", "2"), ("b", "3"))
        for x, y in places
    ]
    corners = [(20, 0), (26, 0), (26, 2), (22, 2), (22, 6), (20, 6)]
    zones = [
        {"sample": "1", "x": 0, "y": 0, "length": 2, "width": 2, "yaw": 0.0},
        {"scene": "a", "x": 10, "y": 0, "length": 6, "width": 1, "yaw": pi / 2},
        {"scene": "typo", "x": 0, "y": 0, "length": 9, "width": 9, "yaw": 0.0},
        *({"zone": "yard", "x": x, "y": y} for x, y in corners),
    ]
    scored = run(truth, [each | {"score": 1.0} for each in truth], ending="csv", ignore_zones=zones)
    kept = [("1", 24), ("2", 0), ("2", 24), ("3", 0), ("3", 10), ("3", 24)]
    assert (predicted(scored, "sample", "x"), scored.records.height) == (kept, 12)
    assert scored.scores.tables[1].rows == [["pedestrian", 6, 6]]
    assert "typo" in scored.failed["unused_zone"]


def test_one_column_cannot_serve_as_two(run):
    sides = [at(0, sample="1")], [seen(0, sample="1")]
    said = run(*sides, columns={"class": "sample"}).failed["missing_columns"]
    assert "that is read as 'class'" in said


def test_a_predictions_own_column_slices_the_precision(run):
    truth = [at(0, sample="s", x=x) for x in (0.0, 5.0)]
    found = [
        seen(0, sample="s", x=x, sensor=name)
        for x, name in ((0.0, "lidar"), (5.0, "radar"), (9.0, "radar"))
    ]
    scored = run(truth, found, slices={"by": "sensor"}, at_score=0.5, min_slice_labels=1)
    figures = scored.scores.files["slices.parquet"].filter(metric="precision_at_s0.5_car")
    assert dict(figures.select("slice", "value").rows()).items() >= {
        ("sensor=lidar", 1),
        ("sensor=radar", 0.5),
    }


@pytest.mark.parametrize("interpolation", ["all", "r40"])
def test_aph_weighs_each_hit_by_its_heading(run, interpolation):
    truth = [at(0, sample="s", x=3.0 * n) for n in range(80)]
    rules = BY_DISTANCE | {"interpolation": interpolation}
    found = [each | {"score": 1 - n / 100, "yaw": pi / 4} for n, each in enumerate(truth[:60])]
    metrics = run(truth, found, **rules).metrics
    assert (
        metrics["APH/car@0.15"] == metrics["mAPH@0.15"] == pytest.approx(0.75 * metrics["mAP@0.15"])
    )
    two = [seen(0, sample="s"), seen(0, sample="s", x=3.0, yaw=pi) | {"score": 0.5}]
    assert run(truth[:2], two, **BY_DISTANCE).metrics["mAPH@0.15"] == pytest.approx((1 + 1 / 2) / 2)


@pytest.mark.parametrize("interpolation", ["all", "r11"])
def test_with_exact_headings_aph_is_ap_in_every_replicate(interpolation):
    random = np.random.default_rng(0)
    hits, weights = random.random(200) < 0.6, random.integers(0, 3, (5, 8)).astype(float)
    units = random.integers(0, 8, 200)
    draws = Draws(units, np.append(units[hits], random.integers(0, 8, 30)), weights)
    ranking = Ranked(np.linspace(1, 0, 200), hits, hits.sum() + 30, draws=draws)
    aph = heading_precision(ranking, np.zeros(hits.sum()), interpolation)
    assert aph == pytest.approx(
        average_precision(ranking, interpolation), abs=0.01 * (interpolation != "all") + 1e-12
    )
