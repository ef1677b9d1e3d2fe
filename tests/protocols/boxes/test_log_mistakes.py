"""Clocks, timestamps and poses that cannot be right."""

from math import cos, degrees, pi, sin

import numpy as np
import polars as pl
import pytest

from tests.protocols.boxes.logs import DRIVES, IN_FRAMES, at, drive, logs, pose, seen

TIME = pl.col("timestamp")


@pytest.mark.parametrize(
    ("of_truth", "of_predictions", "unit", "sign"),
    [
        (TIME, TIME, "ns", "only 0.1 ms apart"),
        (TIME + 1000 * pl.col("car"), TIME, "us", "parts of one"),
        (TIME, TIME + 20_000 * (pl.col("car") // 2), "us", "parts of one"),
        (*[(TIME / 1e6).cast(pl.Float32)] * 2, "s", "rounded"),
        (TIME, TIME // 1_000_000 * 1_000_000, "us", "rounded"),
        (*[pl.lit("1.76700E+15")] * 2, "us", "rounded"),
    ],
)
def test_times_that_are_not_those_of_frames_are_recognised(
    run, of_truth, of_predictions, unit, sign
):
    sides = (drive().with_columns(timestamp=each) for each in (of_truth, of_predictions))
    assert sign in run(*sides, timestamp_unit=unit).failed["frame_times"]


def test_whole_frames_may_come_fast_or_unevenly(run):
    assert not run(drive(10_000), drive(10_000), timestamp_unit="us").failed
    assert not run(drive(1_000_000), drive(1_000_000), timestamp_unit="us").failed
    again = drive().with_columns(TIME + 2000)
    assert not run(drive(), pl.concat([drive(), again]), timestamp_unit="us").failed


def test_poses_in_other_units_are_recognised(run):
    turned = pl.col("timestamp") * 0.3 + 20  # A yaw may count its turns.
    poses = pl.DataFrame(pose(n / 10) for n in range(100))
    poses = poses.with_columns(x=30 * turned.sin(), y=-30 * turned.cos(), yaw=turned)

    def said(**changes):
        settings = {"poses": poses.with_columns(**changes), "truth_frame": "ego"}
        return run([at(1.0)], [seen(1.0)], timestamp_unit="s", **settings).failed.get("pose_units")

    assert said() is None
    assert "degrees" in said(yaw=(turned % (2 * pi)).degrees())
    assert "latitude" in said(x=11 + pl.col("x") / 74_000, y=48 + pl.col("y") / 111_000)
    assert "clockwise" in said(yaw=-turned)
    assert "compass" in said(yaw=pi / 2 - turned)
    way = {"x": 10 * cos(0.1) * pl.col("timestamp"), "y": 10 * sin(0.1) * pl.col("timestamp")}
    assert "degrees" in said(**way, yaw=degrees(0.1))
    assert "latitude" in said(x=11 + way["x"] / 74_000, y=48 + way["y"] / 111_000, yaw=0.1)
    assert said(x=0.0, y=0.0, yaw=turned - 20) is None  # It turns on the spot.
    assert said(**way, yaw=0.1) is said(**way, yaw=0.1 + pi) is None
    assert said(x=pl.col("timestamp"), y=0.0, yaw=pi / 2) is None  # Sideways, as a robot may go.


@pytest.mark.parametrize("late_s", [0.04, -0.3, 2.5, 3600])
def test_a_clock_that_is_off_by_a_constant_is_recognised(run, late_s):
    labels, predictions, poses = logs()
    labels = labels.filter(
        (pl.col("timestamp") - pl.col("timestamp").min().over("scene")).is_between(5e8, 45e8)
    )
    late = predictions.with_columns(pl.col("timestamp") + round(late_s * 1e9))
    said = run(labels, late, poses=poses, **IN_FRAMES, missing_samples="empty").failed[
        "clock_offset"
    ]
    *_, seconds, _, _, side = said.split()
    assert side == ("late" if late_s > 0 else "early")
    assert float(seconds) == pytest.approx(abs(late_s), abs=0.01 if late_s < 9 else 1)
    assert (
        "clock_offset"
        not in run(labels, late, poses=poses, **IN_FRAMES, clock_offset_s=-late_s).failed
    )


@pytest.mark.parametrize("late_s", [1.0, 1.3])
def test_a_clock_that_is_off_by_about_a_second_is_recognised(run, late_s):
    late = drive(frames=150).with_columns(TIME + round(late_s * 1e6))
    assert (
        f"{late_s:.3f} s"
        in run(drive(frames=150), late, timestamp_unit="us").failed["clock_offset"]
    )


def test_sensors_that_tick_at_different_moments_are_no_mistake(run):
    labels, _, poses = logs()
    found = (
        each.seen_from_vehicle(each.boxes(each.times(10, 0.1) + 40_000_000)) for each in DRIVES
    )
    scored = run(labels, pl.concat(found).with_columns(score=1.0), poses=poses, **IN_FRAMES)
    assert not scored.failed


def test_a_late_clock_shows_at_a_walking_pace_too(run):
    walkers = drive(frames=150).with_columns(x=pl.col("x") * 0.45)
    late = walkers.with_columns(TIME + 500_000)
    assert "0.500 s" in run(walkers, late, timestamp_unit="us").failed["clock_offset"]


def test_clutter_riders_and_crowds_are_no_sign_of_wrong_times(run):
    random, cars = np.random.default_rng(0), drive(33_000)
    clutter = pl.concat([cars] * 4).with_columns(score=0.05)
    clutter = clutter.with_columns(y=pl.Series(random.uniform(50, 900, clutter.height)))
    riders = pl.concat([drive(10**6), drive(10**6).with_columns(pl.lit("rider").alias("class"))])
    crowd = pl.DataFrame(seen(1_767_000_000_000_000, x=3.0 * n) for n in range(60))
    for sides in ((cars, pl.concat([cars, clutter])), (riders, riders), (crowd, crowd)):
        assert "frame_times" not in run(*sides, timestamp_unit="us").failed
