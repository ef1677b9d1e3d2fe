"""Suites that are built and saved with Great Expectations' own API."""

import json

import great_expectations as gx
import pytest
from great_expectations.core.expectation_validation_result import (
    ExpectationSuiteValidationResultSchema,
)
from great_expectations.expectations import ExpectColumnValuesToBeBetween as Between
from great_expectations.expectations.row_conditions import Column

import highbeam
from highbeam.quality.suites import judge_suites, read_suite
from tests.nights import CARS
from tests.suites import mini_val, save


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    found = CARS.head(95).with_columns(score=0.9)
    return highbeam.evaluate(
        "boxes", truth=CARS, predictions=found, output=tmp_path_factory.mktemp("r")
    )


def verdict(run, tmp_path, expectation):
    profile = {name: run.profile(name) for name in ("samples", "classes", "metrics")}
    (found,) = judge_suites([read_suite(save(tmp_path / "s.json", expectation))], profile).verdicts
    return found


def test_a_suite_passes_warns_and_blocks_on_mini_val(data, tmp_path, command):
    passes = Between(column="nds", min_value=0.4, meta={"table": "metrics"})
    warns = Between(column="predictions", max_value=122, severity="warning")
    flags = [f"--{name}={value}" for name, value in mini_val(data).items()]
    suite = save(tmp_path / "team.json", passes, warns)

    ended = command(
        "evaluate", "nuscenes", *flags, "--output", tmp_path / "a", "--expectations", suite
    )

    assert ended.status == 0
    assert "sample 3e8750f331d7499e9b5123e9eb70f2e2: predictions is 123" in ended.stderr
    assert "predictions is 123" in (tmp_path / "a/report.html").read_text()
    own = [each for each in highbeam.load_run(tmp_path / "a").checks() if each.suite == "team"]
    assert [(each.severity, each.passed) for each in own] == [("warning", False), ("error", True)]
    for name, success in {"suite-1": False, "inputs": False, "results": True}.items():
        stored = json.loads((tmp_path / f"a/validations/{name}.json").read_text())
        assert ExpectationSuiteValidationResultSchema().load(stored).success is success

    walkers = Column("class") == "pedestrian"
    blocks = Between(
        column="labels", min_value=2000, row_condition=walkers, meta={"table": "classes"}
    )
    more = ["--expectations", suite, "--expectations", save(tmp_path / "strict.json", blocks)]
    for words in (["check"], ["evaluate", "--output", tmp_path / "b"]):
        ended = command(*words, "nuscenes", *flags, *more)
        assert ended.status == 3
        assert "class pedestrian: labels is 1358" in ended.stderr
    assert not json.loads((tmp_path / "b/quality.json").read_text())["validations"]["suite-2"][
        "success"
    ]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"meta": {"table": "clases"}}, "Did you mean 'classes'"),
        ({"type": "expect_column_values_to_be_betwen"}, "'expect_column_values_to_be_between'"),
        ({"kwargs": {"column": "labels", "min_valeu": 1}}, "Did you mean 'min_value'"),
        ({"kwargs": {"column": "lables", "min_value": 1}}, "Did you mean 'labels'"),
        ({"meta": {"table": "metrics"}}, "the table metrics has no column 'labels'"),
        ({"severity": "fatal"}, "fatal"),
    ],
)
def test_a_misspelling_is_refused_before_the_work(tmp_path, change, message):
    saved = gx.ExpectationSuite("s", [Between(column="labels", min_value=1)]).to_json_dict()
    saved["expectations"][0] |= change
    (suite := tmp_path / "suite.json").write_text(json.dumps(saved))
    with pytest.raises(highbeam.InputError, match=message):
        highbeam.evaluate(
            "boxes", truth="gone", predictions="gone", output=tmp_path, expectations=suite
        )


@pytest.mark.parametrize(
    ("expectation", "why"),
    [
        (Between(column="scene", min_value=1), "same type"),
        (
            Between(column="labels", min_value=1, row_condition=Column("scene") == "x"),
            "no such row",
        ),
        (
            Between(column="max_score", min_value=0, row_condition=Column("predictions") == 0),
            "null",
        ),
    ],
)
def test_what_cannot_be_evaluated_does_not_pass(run, tmp_path, expectation, why):
    found = verdict(run, tmp_path, expectation)
    assert found.blocks
    assert why in found.examples[0]


def test_a_share_may_offend_and_an_aggregate_shows_its_value(run, tmp_path):
    lenient = verdict(run, tmp_path, Between(column="predictions", min_value=1, mostly=0.75))
    assert (lenient.passed, lenient.failed, lenient.allowed) == (True, 2, 3)
    mean = gx.expectations.ExpectColumnMeanToBeBetween(column="labels", max_value=5)
    assert verdict(run, tmp_path, mean).examples == ("The observed value is 10.0.",)


def test_a_drafted_suite_passes_its_run_and_blocks_a_lost_class(run, tmp_path, command):
    suite = tmp_path / "suite.json"
    assert command("expectations", run.path, "--output", suite).status == 0
    assert command("expectations", run.path, "--output", suite).status == 2
    assert len(gx.ExpectationSuite(**json.loads(suite.read_text())).expectations) > 6
    inputs = {"predictions": CARS.head(95).with_columns(score=0.9), "expectations": [suite]}
    again = highbeam.evaluate("boxes", truth=CARS, **inputs, output=tmp_path / "again")
    assert all(each.passed for each in again.checks() if each.suite == "boxes")
    with pytest.raises(highbeam.QualityError, match="class car: labels is 12"):
        highbeam.check("boxes", truth=CARS.filter(x=0), **inputs)
