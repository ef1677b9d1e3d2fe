import pickle

import numpy as np
import pytest

from highbeam import InputError
from highbeam.protocols.scannet.evaluator import InstanceEvaluator
from tests.segmentation import random_scene, scene


def score(*scenes, **settings):
    evaluator = InstanceEvaluator(["a", "b", "c"], **settings)
    for each in scenes:
        evaluator.update(*each)
    return evaluator.compute()


def test_row_order_matters_at_a_quarter():
    instances, first, both = [(0, 0, 200), (0, 200, 400)], (0, 0, 200, 0.5), (0, 0, 400, 0.9)
    assert score(scene(instances, [first, both]))["mAP@0.25"] == 1.0
    assert score(scene(instances, [both, first]))["mAP@0.25"] == 0.5


@pytest.mark.parametrize(("stop", "ap"), [(200, 0.0), (201, 1.0)])
def test_iou_must_be_strictly_above_the_threshold(stop, ap):
    assert score(scene([(0, 0, 400)], [(0, 0, stop, 1)]))["mAP@0.5"] == ap


def test_the_higher_score_of_duplicates_is_the_true_positive():
    assert score(scene([(0, 0, 200)], [(0, 0, 200, 0.1), (0, 0, 200, 0.9)]))["mAP"] == 1.0


def test_tied_scores_make_one_point_of_the_curve():
    instances = [(0, 0, 200), (1, 200, 400)]
    assert score(scene(instances, [(0, 0, 200, 0.5), (0, 200, 400, 0.5)]))["AP/a"] == 0.75


@pytest.mark.parametrize(
    ("others", "ap"),
    [
        ([(1, 300, 399)], 1.0),  # 101 of its 200 points are void
        ([(1, 300, 400)], 0.25),  # exactly half is not enough
        ([(0, 300, 399), (1, 399, 490)], 1.0),  # a small instance of its class, and some void
        ([(1, 300, 399), (1, 399, 490)], 0.25),  # small instances of another class
    ],
)
def test_void_and_small_instances_excuse_a_prediction(others, ap):
    masks = [(0, 0, 200, 0.5), (0, 300, 500, 0.9)]
    assert score(scene([(0, 0, 200), *others], masks))["AP/a@0.5"] == ap


def test_min_points_applies_to_both_sides():
    small = scene([(0, 0, 99), (1, 100, 200)], [(0, 0, 99, 1), (1, 100, 199, 1)])
    assert (score(small)["AP/a"], score(small)["AP/b"]) == (None, 0.0)
    assert score(small, min_points=99)["mAP"] == 1.0


def test_a_class_whose_predictions_are_all_excused_scores_zero():
    assert score(scene([(0, 0, 200)], [(0, 500, 700, 1)]))["mAP"] == 0.0


def test_nothing_to_find_is_none_and_nothing_found_is_zero():
    assert set(score().values()) == {None}
    assert score(scene([(0, 0, 200)], []))["mAP"] == 0.0


def test_instances_may_be_numbered_within_each_class():
    predictions, truth = scene([(0, 0, 200), (1, 200, 400)], [(0, 0, 200, 1), (1, 200, 400, 1)])
    assert score((predictions, truth | {"instances": np.zeros(2000, int)}))["mAP"] == 1.0


def test_merged_evaluators_equal_one():
    rng = np.random.default_rng(0)
    scenes = [random_scene(rng, tied=True) for _ in range(4)]
    halves = [InstanceEvaluator(["a", "b", "c"]) for _ in range(2)]
    for number, each in enumerate(scenes):
        halves[number % 2].update(*each)
    assert halves[0].merge(pickle.loads(pickle.dumps(halves[1]))).compute() == score(*scenes)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"masks": np.ones((1, 1999), bool)}, r"shape \(1, 2000\)"),
        ({"masks": np.full((1, 2000), 0.7)}, "soft masks"),
        ({"labels": [39]}, "not label ids"),
        ({"scores": [np.nan]}, "finite"),
        ({"scores": [1, 2]}, "shape"),
    ],
)
def test_bad_arrays_are_refused_and_leave_no_trace(change, message):
    evaluator, (predictions, truth) = InstanceEvaluator(), scene([(0, 0, 200)], [(0, 0, 200, 1)])
    with pytest.raises(InputError, match=message):
        evaluator.update(predictions | change, truth)
    assert evaluator.compute()["mAP"] is None


def test_a_key_that_would_have_no_effect_is_refused():
    predictions, truth = scene([(0, 0, 200)], [(0, 0, 200, 0.9)])
    with pytest.raises(InputError, match="unknown key 'ignore'"):
        InstanceEvaluator().update(predictions, truth | {"ignore": truth["labels"] < 0})
