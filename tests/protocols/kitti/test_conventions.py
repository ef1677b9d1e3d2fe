"""Other data sets in KITTI's format, and files that follow another convention."""

import pytest

from highbeam.protocols.kitti import Kitti
from tests.kitti_files import line, write_frames
from tests.plain_runs import run_plainly

PLACES = [{"x": x, "z": z} for x in (-8, -4, 4, 8) for z in (10, 20, 30)]
ALWAYS = {"few_labels", "unknown_class"}


@pytest.fixture
def run(tmp_path):
    """Three frames of twelve cars. Each side is changed by a function of a car's place."""

    def run(labels=lambda _: {}, results=lambda _: {}, extra=(), **settings):
        truth = [*(line(**at | labels(at)) for at in PLACES), *extra]
        found = [line(score=1, **at | results(at)) for at in PLACES]
        folders = write_frames(tmp_path, [truth] * 3, [found] * 3)
        return run_plainly(Kitti, *folders.values(), **settings)

    return run


def in_lidar_frame(at):
    return {"x": at["z"], "y": -at["x"], "z": -0.75}


def in_hlw_order(_):
    return {"w": 4, "l": 1.6}


def in_lhw_order(_):
    return {"h": 4, "w": 1.5, "l": 1.6}


@pytest.mark.parametrize(
    ("labels", "results", "expected"),
    [
        (in_lidar_frame, in_lidar_frame, {"label_lidar_frame", "lidar_frame"}),
        (None, in_lidar_frame, {"lidar_frame"}),
        (in_hlw_order, in_hlw_order, {"label_size_order"}),
        (in_lhw_order, in_lhw_order, {"label_size_order"}),
        (None, in_hlw_order, {"width_length_swapped"}),
        (None, in_lhw_order, {"size_order"}),
        (None, lambda _: {"y": 0.75}, {"origin_differs"}),
        (None, lambda _: {"ry": 1.57}, {"yaw_off_by_90_degrees"}),
        (None, lambda _: {"y1": 0.1, "y2": 0.2}, {"small_detections"}),
        # A data set that looks all round, and a roadside camera that looks down.
        (*[lambda at: {"z": at["z"] - 20}] * 2, set()),
        (*[lambda at: {"y": 7 - at["z"] / 2}] * 2, set()),
    ],
)
def test_another_convention_is_named_and_still_scored(run, labels, results, expected):
    scored = run(labels or (lambda _: {}), results)
    assert scored.failed.keys() - ALWAYS == expected
    assert {scored.findings[name].check.severity for name in expected} <= {"mistake"}
    assert not scored.blocked


@pytest.mark.parametrize("kind", ["trafficcone", "Misc", "Van"])
@pytest.mark.parametrize("size", [0, -1, "nan"])
def test_a_type_that_is_not_scored_needs_no_box(run, kind, size):
    flat = line(kind, x1=500, x2=600, h=size, w=size, l=size, truncation=7, **PLACES[0])
    assert run(extra=[flat]).metrics == run().metrics


def test_a_truncation_that_is_no_fraction_blocks_unless_it_is_ignored(run):
    def track_ids(at):
        return {"truncation": at["z"]}

    blocked = run(track_ids)
    assert (blocked.blocked, list(blocked.failed)) == (True, ["truncation_not_fraction"])
    assert run(track_ids, truncation="ignored").metrics == run().metrics
    assert run(lambda _: {"truncation": -1}).metrics == run().metrics


@pytest.mark.parametrize(("score", "emptied"), [(0.9, True), (0.1, False)])
def test_empty_label_files_are_a_mistake_where_the_model_is_sure(tmp_path, score, emptied):
    folders = write_frames(tmp_path, [[line()]] * 40 + [[]] * 10, [[line(score=score)]] * 50)
    assert ("emptied_labels" in run_plainly(Kitti, *folders.values()).failed) == emptied
