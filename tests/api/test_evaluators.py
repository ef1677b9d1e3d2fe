"""What holds for the evaluators of every box benchmark."""

import pickle

import pytest

import highbeam

CAR = [0, 0, 4, 2, 1.5, 0]
EVALUATORS = {"BoxEvaluator": {}, "NuScenesEvaluator": {}, "WaymoEvaluator": {"points": [9, 9]}}


def updates(name):
    """Two cars, of which the one at 5 m is missed, and a false one in a sample without labels."""
    truth = {"boxes": [[5, *CAR], [20, *CAR]], "labels": [0, 0], "sample": [0, 0]}
    found = {"boxes": [[20.25, *CAR], [9, *CAR]], "sample": [0, 1], "scores": [0.9, 0.8]}
    return truth | found, truth | EVALUATORS[name]


@pytest.mark.parametrize("name", EVALUATORS)
def test_metrics_of_ones_own_are_computed(name):
    missed = {"where": "kind = 'label' AND NOT hit AND distance < 15", "take": "count"}
    own = [{"name": "missed", **missed}, {"name": "offset", "of": "ate", "take": "mean"}]
    evaluator = getattr(highbeam, name)(metrics=[each | {"better": "lower"} for each in own])
    plain = getattr(highbeam, name)()
    assert evaluator.compute()["missed"] == 0
    for _ in range(2):
        evaluator = pickle.loads(pickle.dumps(evaluator))
        for each in (evaluator, plain):
            each.update(*updates(name))

    metrics = evaluator.compute()
    assert (metrics["missed"], metrics["offset"]) == (2, pytest.approx(0.25))
    assert plain.compute().items() <= metrics.items()


@pytest.mark.parametrize("name", EVALUATORS)
def test_a_sample_with_only_predictions_is_in_no_denominator(name):
    evaluator = getattr(highbeam, name)(at_score=[0.5])
    evaluator.update(*updates(name))
    rates = [value for key, value in evaluator.compute().items() if key.startswith("fp_per_sample")]
    assert max(filter(None, rates)) == 1
