import pickle

import numpy as np
import pytest

from highbeam import BoxEvaluator, HighbeamWarning

RANDOM = np.random.default_rng(0)
CARS = np.column_stack(
    [RANDOM.uniform(5, 30, (100, 2)), np.tile([1, 4, 2, 1.5], (100, 1)), RANDOM.uniform(-3, 3, 100)]
)


def evaluated(found, **settings):
    evaluator, both = BoxEvaluator(["car"], **settings), {"labels": [0] * 5, "sample": range(5)}
    for own, true in zip(np.split(found, 20), np.split(CARS, 20), strict=True):
        evaluator.update(both | {"boxes": own, "scores": [0.3] * 5}, both | {"boxes": true})
    return evaluator


@pytest.mark.parametrize(
    "found", [CARS * [1, 1, 1, 1, 1, 1, 180 / np.pi], CARS[:, [0, 1, 2, 4, 3, 5, 6]]]
)
def test_a_recognised_mistake_gives_no_figure_and_stops_nothing(found):
    with pytest.warns(HighbeamWarning, match="The figures are NaN"):
        assert np.isnan(list(evaluated(found).compute().values())).all()


def test_an_accepted_mistake_and_a_sound_model_keep_their_figures():
    swapped = evaluated(CARS[:, [0, 1, 2, 4, 3, 5, 6]], accept=["width_length_swapped"])
    assert swapped.compute()["mAP@0.5"] == 0
    sound = evaluated(CARS)
    assert sound.compute() == pickle.loads(pickle.dumps(sound)).compute()
    assert sound.compute()["mAP@0.5"] == 1
