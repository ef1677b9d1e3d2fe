"""HOTA, CLEAR, Identity and the times, on cases that can be worked out by hand."""

from math import sqrt

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linear_sum_assignment

from highbeam.tracking import pairs
from tests.tracking_files import box, score_rows


def followed(ids, track="car", **more):
    """One object in a frame for each of `ids`, which the predictions follow. A dot is a miss."""
    labels = [box(frame, track, **more) for frame in range(len(ids))]
    return labels, [box(frame, each, **more) for frame, each in enumerate(ids) if each != "."]


def joined(*objects):
    return [[row for each in objects for row in each[side]] for side in (0, 1)]


def assert_has(metrics, **expected):
    assert {name: metrics[name] for name in expected} == pytest.approx(expected)


def test_nothing_is_filled_in_between_two_reports():
    metrics = score_rows(*followed("1" + "." * 48 + "1"))
    assert_has(metrics, HOTA=0.04, DetRe=0.04, DetPr=1, MOTA=0.04, ML=1, longest_gap_s=4.8)


def test_a_switch_halves_the_association_and_leaves_the_detection():
    metrics = score_rows(*followed("11112222"))
    assert_has(metrics, DetA=1, AssA=0.5, AssRe=0.5, AssPr=1, HOTA=sqrt(0.5), IDF1=0.5)
    assert_has(metrics, IDSW=1, MOTA=7 / 8, Frag=0, MT=1)


def test_one_id_on_two_objects_is_no_switch_and_halves_the_association_precision():
    labels = [box(frame, frame // 4) for frame in range(8)]
    metrics = score_rows(labels, [box(frame, 1) for frame in range(8)])
    assert_has(metrics, IDSW=0, MOTA=1, AssRe=1, AssPr=0.5, IDF1=0.5)


def test_a_frame_without_any_prediction_interrupts_no_track():
    assert score_rows(*followed("11.11"))["Frag"] == 0
    assert score_rows(*joined(followed("11.11"), followed("22222", "other", y=9)))["Frag"] == 1


def test_a_label_keeps_its_partner_although_another_lies_closer():
    predictions = [box(0, 1, x=5.5), box(1, 1, x=5.5), box(1, 2)]
    assert_has(score_rows([box(0, "a"), box(1, "a")], predictions), IDSW=0, MOTP=2.5 / 3.5)


@pytest.mark.parametrize(
    ("ids", "tracked", "lost"),
    [("11111", 1, 0), ("1111.", 0, 0), ("1....", 0, 0), ("1.....", 0, 1)],
)
def test_mostly_is_more_than_four_fifths(ids, tracked, lost):
    assert_has(score_rows(*followed(ids)), MT=tracked, ML=lost)


@pytest.mark.parametrize(
    ("ids", "first", "gap"),
    [
        ("111", 0, 0),
        ("..1...1.", 0.2, 0.3),
        ("...1.", 0.3, 0.3),
        ("1..", 0, 0.2),
        ("....", 0.4, 0.4),
    ],
)
def test_times_are_in_seconds_and_an_object_that_is_never_found_counts_in_full(ids, first, gap):
    assert_has(score_rows(*followed(ids)), first_found_s=first, longest_gap_s=gap)


def test_times_follow_the_clock_and_leave_out_a_pause_of_the_labels():
    labels = [box(frame, "a") for frame in (0, 3, 4)] + [box(n, "b", y=9) for n in (5, 6, 7)]
    labels += [box(50, "a"), box(51, "a")]
    metrics = score_rows(labels, [box(51, 1), *(box(n, 2, y=9) for n in (5, 6, 7))])
    assert metrics["first_found_s"] == pytest.approx((0.3 + 0.1 + 0.1 + 0.1) / 2)


@pytest.mark.parametrize(
    ("settings", "similarity"),
    [
        ({}, 2.5 * 1.8 / (12 - 2.5 * 1.8)),
        ({"criterion": "iou_bev"}, 2.5 / 3.5),
        ({"criterion": "center_distance"}, 0.75),
        ({"criterion": "center_distance", "zero_distance_m": 5}, 0.9),
    ],
)
def test_each_criterion(settings, similarity):
    metrics = score_rows([box(0, "a")], [box(0, 1, x=5.5, z=0.2)], **settings)
    assert metrics["MOTP"] == pytest.approx(similarity)


def test_rates_are_means_over_the_labelled_classes_and_counts_are_sums():
    bus, stray = followed("12", kind="bus"), ([], [box(0, 1, kind="tram")])
    metrics = score_rows(*joined(followed("1111"), bus, stray))
    assert_has(metrics, IDF1=0.75, IDSW=1, MT=2)
    assert metrics["HOTA/tram"] is None


def test_the_mean_localisation_does_not_gain_by_losing_a_class():
    metrics = score_rows(*joined(followed("11"), followed("..", kind="bus")))
    assert (metrics["LocA/bus"], metrics["LocA"]) == (1, 0.5)


def test_ids_hold_within_their_scene():
    metrics = score_rows(*joined(followed("11", scene="a"), followed("22", scene="b")))
    assert_has(metrics, HOTA=1, IDSW=0, MT=2)


@pytest.mark.parametrize("seed", range(5))
def test_the_shortcut_assigns_as_the_solver_does_on_each_whole_matrix(seed):
    random = np.random.default_rng(seed)
    matrices = [
        random.integers(1, 5, shape) / 4 * (random.random(shape) < random.random())
        for shape in random.integers(1, 7, (300, 2))
    ]
    labels, predictions = (
        pl.DataFrame({"frame": np.repeat(np.arange(300), [m.shape[axis] for m in matrices])})
        for axis in (0, 1)
    )

    def similarity(*_):
        for frame, matrix in enumerate(matrices):
            starts = [side["frame"].search_sorted(frame, "left") for side in (labels, predictions)]
            rows, columns = np.indices(matrix.shape).reshape(2, -1)
            yield starts[0] + rows, starts[1] + columns, matrix.ravel()

    found = pairs.find_pairs(labels, predictions, similarity)
    found = found.where(pairs.assign(found, found.similarity))
    expected = [
        (frame, row, column)
        for frame, matrix in enumerate(matrices)
        for row, column in zip(*linear_sum_assignment(-matrix), strict=True)
        if matrix[row, column]
    ]
    assert list(zip(found.frame, found.row, found.column, strict=True)) == expected
