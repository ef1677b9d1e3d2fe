"""Evaluators pickle as plain data, and those that any release pickled load and go on."""

import io
import json
import pickle
from importlib import import_module

import pyarrow as pa
import pytest

import highbeam
from tests.fixtures.write_evaluators import UPDATES
from tests.releases import FIXTURES, RELEASES, contents

CASES = {
    f"{release} {name[11:-7]}": (content, json.loads(files[name.replace(".pickle", ".json")]))
    for release in RELEASES
    for files in [contents(release)]
    for name, content in files.items()
    if name.endswith(".pickle")
}


@pytest.fixture(params=CASES)
def stored(request):
    content, case = CASES[request.param]
    return pickle.loads(content), case


def assert_scores(evaluator, expected):
    metrics = evaluator.compute()
    assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-12)


class OnlyPublicNames(pickle.Unpickler):
    def find_class(self, module, name):
        assert module == "highbeam"
        assert name in highbeam.__all__
        return super().find_class(module, name)


def test_the_fixtures_hold_every_evaluator():
    stored = {name.partition("-")[2] for name in CASES if name.startswith("af88401")}
    assert stored == {"NuScenesEvaluator", "BoxEvaluator", "WaymoEvaluator", *UPDATES}


def test_a_released_evaluator_loads_and_goes_on(stored):
    old, case = stored
    assert_scores(old, case["before"])
    old.update(**case["update"])
    assert_scores(old, case["after"])
    assert case["before"] != case["after"]


def test_a_released_evaluator_merges_with_one_of_today(stored):
    old, case = stored
    new = type(old)(**case["settings"])
    new.update(**case["update"])
    assert_scores(old.merge(new), case["after"])


def test_a_pickle_names_only_the_public_class(stored):
    evaluator, case = stored
    evaluator.update(**case["update"])
    for _ in ("as it was updated", "as `compute` leaves it"):
        again = OnlyPublicNames(io.BytesIO(pickle.dumps(evaluator))).load()
        assert_scores(again, case["after"])
        evaluator.compute()


def test_a_pickle_holds_its_tables_as_standard_arrow():
    evaluator = highbeam.BoxEvaluator()
    evaluator.update(*UPDATES["BoxEvaluator"])
    ((streams, *_),) = evaluator.__getstate__()["_parts"]
    (table,) = (pa.ipc.open_stream(each).read_all() for each in streams.values())
    assert table["score"].to_pylist() == [0.9, 0.5, None, None]
    assert not any(field.metadata for field in table.schema)


def test_a_pickle_of_a_newer_format_is_refused():
    state = highbeam.PartEvaluator().__getstate__() | {"version": 999}
    with pytest.raises(highbeam.InputError, match="Upgrade highbeam"):
        highbeam.PartEvaluator().__setstate__(state)


@pytest.mark.parametrize("name", UPDATES)
def test_a_checkpoint_of_several_evaluators_of_the_first_release_loads(name):
    old, metrics = pickle.loads((FIXTURES / "evaluators-first-release.pickle").read_bytes())[name]
    assert type(old) is getattr(highbeam, name)
    assert_scores(old, metrics)


def test_other_old_names_stay_unknown():
    with pytest.raises(ModuleNotFoundError):
        import_module("highbeam.metrics.kitti")
