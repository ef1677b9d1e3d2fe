import pickle
from importlib import import_module
from pathlib import Path

import pytest

import highbeam
from tests.fixtures.write_evaluators import UPDATES

PICKLE = Path(__file__).parents[1] / "fixtures" / "evaluators-first-release.pickle"


@pytest.mark.parametrize("name", UPDATES)
def test_an_evaluator_of_the_first_release_loads_and_goes_on(name):
    old, metrics = pickle.loads(PICKLE.read_bytes())[name]
    assert type(old) is getattr(highbeam, name)
    assert old.compute() == pytest.approx(metrics)

    new = type(old)()
    for evaluator in (old, new, new):
        evaluator.update(*UPDATES[name])
    assert type(old)().merge(old).compute() == pytest.approx(new.compute())


def test_other_names_stay_unknown():
    with pytest.raises(ModuleNotFoundError):
        import_module("highbeam.metrics.kitti")
