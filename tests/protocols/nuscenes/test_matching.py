from math import cos, nan, pi, sin

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam.protocols.nuscenes import curves
from highbeam.protocols.nuscenes.labels import derive_velocities, total_points
from highbeam.protocols.nuscenes.records import check_records
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.protocols.nuscenes.support import check_support
from highbeam.schemas.benchmark import Count, Totals
from tests.nuscenes_cases import batch, box, records, scored


def partners(labels, predictions, threshold=2.0, **settings):
    found = records(labels, predictions, **settings).filter(kind="prediction")
    return found[f"match_{threshold}"].to_list()


def test_the_best_score_takes_its_nearest_label_and_the_next_takes_what_is_left():
    assert partners([box(0), box(1)], [box(0, score=0.1), box(0.4, score=0.9)]) == [1, 0]


def test_on_equal_scores_the_later_box_goes_first():
    assert partners([box()], [box(0.1), box(1)]) == [None, 0]


def test_on_equal_distances_the_earlier_label_is_taken():
    assert partners([box(1), box(-1)], [box()]) == [0]


def test_a_match_needs_the_same_class_and_sample():
    assert partners([box()], [box(category="bus"), box(sample=1)]) == [None, None]


@pytest.mark.parametrize(("boundary", "kept"), [("strict", False), ("inclusive", True)])
def test_a_box_exactly_on_a_threshold_or_range_follows_the_boundary(boundary, kept):
    assert partners([box()], [box(2)], boundary=boundary) == [0 if kept else None]
    assert batch([box(30, 40)], [], boundary=boundary).labels.height == kept


grid = st.lists(st.tuples(st.integers(0, 6), st.integers(0, 2), st.integers(1, 3)), max_size=12)


@given(grid, grid, st.sampled_from([0.5, 1.0, 2.0, 4.0]))
def test_matching_in_rounds_equals_the_greedy_loop(labels, predictions, threshold):
    expected, free = [None] * len(predictions), dict(enumerate(labels))
    for row in sorted(range(len(predictions)), key=lambda n: (predictions[n][2], n), reverse=True):
        x, y, _ = predictions[row]
        nearest = min(
            ((np.hypot(x - u, y - v) / 2, n) for n, (u, v, _) in free.items()), default=None
        )
        if nearest and nearest[0] < threshold:
            expected[row] = nearest[1]
            del free[nearest[1]]
    boxes = ([box(x / 2, y / 2, score=s) for x, y, s in side] for side in (labels, predictions))
    assert partners(*boxes, threshold) == expected


@given(st.lists(st.booleans(), min_size=1, max_size=40).filter(any), st.integers(0, 10))
def test_the_curve_equals_interpolation_over_every_prediction(hits, missed):
    hits, scores = np.array(hits), np.linspace(1, 0.1, len(hits))
    labels = hits.sum() + missed
    recall, precision = hits.cumsum() / labels, hits.cumsum() / np.arange(1, len(hits) + 1)
    curve = curves.precision_curve(scores, hits, labels)
    assert (curve.precision == np.interp(curves.RECALLS, recall, precision, right=0)).all()
    assert (curve.score == np.interp(curves.RECALLS, recall, scores, right=0)).all()


def test_the_five_errors_of_a_match():
    label = box(attribute="vehicle.parked")
    found = box(0.3, 0.4, yaw=0.25, width=1.0, vx=3.0, vy=4.0, attribute="vehicle.moving")
    errors = (
        records([label], [found])
        .filter(kind="prediction")
        .select("ate", "ase", "aoe", "ave", "aae")
    )
    assert errors.row(0) == pytest.approx((0.5, 0.5, 0.25, 5, 1))


def test_a_barrier_is_the_same_turned_half_way_round():
    for category, error in (("barrier", 0), ("car", pi)):
        matched = records([box(category=category)], [box(category=category, yaw=pi)])
        assert matched["aoe"][0] == pytest.approx(error)


def test_what_is_not_predicted_costs_one_but_nan_is_skipped():
    labels = [box(attribute="vehicle.parked"), box(9, attribute="vehicle.parked")]
    absent = scored(labels, [box(vx=None, vy=None, attribute=None)]).metrics
    assert (absent["ave_2.0_car"], absent["aae_2.0_car"]) == (1, 1)
    skipped = scored(labels, [box(score=0.9), box(9, vx=nan)]).metrics
    assert skipped["ave_2.0_car"] == 0


def test_classes_without_labels_count_unless_the_mean_is_over_labelled():
    assert scored([box()], [box()]).metrics["map"] == pytest.approx(0.1)
    assert scored([box()], [box()], mean_over="labelled").metrics["map"] == pytest.approx(1)


def test_truth_without_attributes_has_null_attribute_errors_and_a_mean_of_one():
    metrics = scored([box()], [box()], class_range={"car": 50}).metrics
    assert (metrics["aae_2.0_car"], metrics["maae_2.0"]) == (None, 1)
    assert metrics["nds"] == pytest.approx(0.9)


@pytest.mark.parametrize(
    ("label", "warns"),
    [(box(), True), (box(attribute="vehicle.parked"), False), (box(category="barrier"), False)],
)
def test_truth_without_attributes_warns_if_a_class_could_have_them(label, warns):
    settings = {"class_range": {label["category"]: 50}}
    read = batch([label], [label], **settings)
    totals = Totals(read.samples, [Count("read", 1, 1)], read.tallies)
    found = check_support(totals, NuScenesSettings(**settings))
    assert [each.check.name for each in found if each.failed] == ["no_label_attributes"] * warns


def test_a_tilted_rack_holds_cycles_in_three_dimensions_with_its_faces():
    level = box(category="static_object.bicycle_rack", points=0)
    cycles = [box(2, 1, "bicycle"), box(2.01, 0, "bicycle"), box(0, 0, "motorcycle", z=0.8), box()]
    assert batch([level], cycles).predictions["row"].to_list() == [1, 2, 3]
    upright = level | {"qw": cos(pi / 4), "qy": sin(pi / 4)}
    assert batch([upright], cycles).predictions["row"].to_list() == [0, 1, 3]


def test_only_a_known_count_of_zero_drops_a_box():
    counts = pl.DataFrame({"lidar": [0, 0, -1, None, -1, 2], "radar": [0, 1, 0, 0, 3, 3]})
    totals = counts.select(total_points(pl.col("lidar"), pl.col("radar"))).to_series().to_list()
    assert totals == [0, 1, None, None, 3, 5]
    assert batch([box(points=n) for n in totals], [box(points=0)]).labels.height == 5


def test_trimming_keeps_the_best_boxes_before_any_filter_and_the_earlier_on_a_tie():
    boxes = [box(score=0.5), box(score=0.5), box(99, score=0.9)]
    kept = batch([], boxes, excess_boxes="trim", max_boxes_per_sample=2).predictions
    assert kept["row"].to_list() == [0]


def test_attributes_from_speed():
    names = ["car", "car", "bus", "bicycle", "pedestrian", "barrier"]
    boxes = [box(category=c, vx=v) for c, v in zip(names, [0.3, nan, 0.2, 1, 0, 5], strict=True)]
    assert batch([], boxes, attributes="from_speed").predictions["attribute"].to_list() == [
        *("vehicle.moving", "vehicle.parked", "vehicle.stopped"),
        *("cycle.with_rider", "pedestrian.standing", ""),
    ]


def test_velocity_spans_the_neighbours_and_is_nan_across_a_gap():
    track = pl.DataFrame(
        {
            "token": ["a", "b", "c", "d"],
            "prev": ["", "a", "b", "gone"],
            "next": ["b", "c", "", ""],
            "x": [0.0, 1.0, 10.0, 0.0],
            "y": 0.0,
            "timestamp": [0.0, 0.5e6, 2.5e6, 0.0],
        }
    )
    derived = derive_velocities(track)
    assert derived["vx"].to_list() == pytest.approx([2, 4, nan, nan], nan_ok=True)
    assert derived["dangling"].to_list() == [False, False, False, True]


def test_the_result_checks_catch_a_lost_record_and_a_label_matched_twice():
    boxes = [box()], [box(), box(1)]
    good = records(*boxes)

    def failed(table):
        findings = check_records(batch(*boxes), table, NuScenesSettings())
        return {finding.check.name for finding in findings if finding.failed}

    assert failed(good) == set()
    assert failed(good[1:]) == {"counts_add_up"}
    assert failed(good.with_columns(pl.col("match_2.0").fill_null(0))) == {"label_matched_once"}
