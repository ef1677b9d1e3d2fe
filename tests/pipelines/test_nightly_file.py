import datetime
from importlib import resources

import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam.pipelines.nightly.candidates import Candidate
from highbeam.pipelines.nightly.job_file import find_predictions, locate_inputs, read_nightly
from highbeam.runners.runner import Runner
from highbeam.schemas.errors import InputError
from highbeam.schemas.nightly import Model, Nightly
from tests.nights import Site

DATE = datetime.date(2026, 3, 2)


def find(folder, pattern, *paths):
    for path in paths:
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).touch()
    return find_predictions(Model(name="m[1]", predictions=f"{folder}/{pattern}"), DATE)


@pytest.mark.parametrize(
    ("pattern", "paths", "found"),
    [
        (
            "{model}/{date}.json",
            ["m[1]/2026-03-02.json", "m1/2026-03-02.json"],
            "m[1]/2026-03-02.json",
        ),
        ("{date:%Y/%m%d}", ["2026/0302/a.txt"], "2026/0302"),
        ("{date}-*/out", ["2026-03-02-ab/out/a", "2026-03-02-ab/out/b"], "2026-03-02-ab/out"),
        ("{date}/*.json", ["2026-03-02/a.json", "2026-03-02/a.json.part"], "2026-03-02/a.json"),
    ],
)
def test_a_pattern_finds_one_file_or_folder(tmp_path, pattern, paths, found):
    assert find(tmp_path, pattern, *paths) == f"{tmp_path}/{found}"


def test_a_pattern_that_matches_twice_is_refused(tmp_path):
    with pytest.raises(InputError, match="matches 2 paths"):
        find(tmp_path, "{date}/*.json", "2026-03-02/a.json", "2026-03-02/b.json")


def test_an_empty_folder_holds_no_predictions(tmp_path):
    (tmp_path / "2026-03-02").mkdir()
    with pytest.raises(FileNotFoundError):
        find(tmp_path, "{date}")


@given(st.lists(st.sampled_from([*"{}:!*/.[]%Y0r ", "date", "model", "{date}"])).map("".join))
def test_any_pattern_is_either_refused_or_usable(pattern):
    try:
        model = Model.parse({"name": "m", "predictions": f"/no such folder/{pattern}"}, "file")
    except InputError:
        return
    with pytest.raises(FileNotFoundError):
        find_predictions(model, DATE)


def test_a_models_gates_and_settings_add_to_the_defaults_and_other_keys_replace_them():
    top = {
        "benchmark": "boxes",
        "predictions": "{date}",
        "truth": "t",
        "settings": {"a": 1, "b": 1},
    }
    own = {"name": "m", "truth": None, "settings": {"b": 2}, "gates": [{"metric": "y", "min": 0}]}
    values = top | {"output": "o", "gates": [{"metric": "x", "min": 0}], "models": [own]}
    (model,) = Nightly.parse(values, "file").completed_models()
    assert (model.benchmark, model.truth, model.settings) == ("boxes", None, {"a": 1, "b": 2})
    assert [gate.metric for gate in model.gates] == ["x", "y"]


def test_a_file_is_looked_for_beside_the_nightly_file_alone(tmp_path, monkeypatch):
    site = Site(tmp_path / "site", split="val.txt", runner_config="mine.yaml")
    monkeypatch.chdir(tmp_path)
    for name in ("val.txt", "mine.yaml"):
        (tmp_path / name).touch()
    nightly = read_nightly(str(site.config))
    model = locate_inputs(nightly.in_order()[0], str(site.config), DATE)
    assert model.split == str(site.folder / "val.txt")
    assert nightly.runner_config == str(site.folder / "mine.yaml")


def test_the_shipped_file_is_valid():
    path = str(resources.files("highbeam.runner_configs") / "schedules" / "nightly.yaml")
    candidates = [Candidate.of(m, DATE, Runner(), path) for m in read_nightly(path).in_order()]
    assert [len(candidate.model.gates) for candidate in candidates] == [3, 2]
