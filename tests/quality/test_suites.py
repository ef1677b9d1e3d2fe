"""Suites that are built and saved with Great Expectations' own API."""

import json
import pickle

import great_expectations as gx
import polars as pl
import pytest
from great_expectations.core.expectation_validation_result import (
    ExpectationSuiteValidationResultSchema,
)
from great_expectations.data_context import project_manager
from great_expectations.expectations import ExpectColumnSumToBeBetween as Sum
from great_expectations.expectations import ExpectColumnValuesToBeBetween as Between
from great_expectations.expectations.row_conditions import Column

import highbeam
from highbeam.quality.suites import judge_suites, read_suite
from tests.nights import CARS
from tests.suites import mini_val, save

GAPS = {"missing_samples": "empty"}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    found = CARS.head(95).with_columns(score=0.9)
    return highbeam.evaluate(
        "boxes", truth=CARS, predictions=found, output=tmp_path_factory.mktemp("r"), settings=GAPS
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
        (Sum(column="labels", max_value=1, row_condition=Column("scene") == "x"), "no such row"),
        (Sum(column="max_score", max_value=1, row_condition=Column("predictions") == 0), "null"),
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
    inputs["settings"] = GAPS
    again = highbeam.evaluate("boxes", truth=CARS, **inputs, output=tmp_path / "again")
    assert all(each.passed for each in again.checks() if each.suite == "boxes")
    with pytest.raises(highbeam.QualityError, match="class car: labels is 12"):
        highbeam.check("boxes", truth=CARS.filter(x=0), **inputs)


def written(tmp_path, kwargs, kind="expect_column_values_to_be_between", **suite):
    path = tmp_path / "written.json"
    path.write_text(json.dumps({"expectations": [{"type": kind, "kwargs": kwargs}], **suite}))
    return str(path)


def one_of_each_type():
    """By type, the arguments with which it holds on the samples of `CARS`, and one that fails."""
    ten, name, text = {"column": "labels"}, {"column": "sample"}, {"column": "day"}
    pair = {"column_A": "labels", "column_B": "labels_scored"}
    both = {"column_list": ["labels", "labels_scored"]}
    unequal = {"column_list": ["labels", "max_size"]}
    up_to_ten = ten | {"max_value": 10}, {"max_value": -1}
    of_ten = ten | {"value_set": [10]}, {"value_set": [9]}
    halves = {"values": [9, 10], "weights": [0.5, 0.5]}
    return {
        **dict.fromkeys(
            (
                f"Column{each}ToBeBetween"
                for each in ("Max", "Mean", "Median", "Min", "Stdev", "Values", "UniqueValueCount")
            ),
            up_to_ten,
        ),
        **dict.fromkeys(
            (f"ColumnProportionOf{each}ValuesToBeBetween" for each in ("NonNull", "Unique")),
            (ten | {"max_value": 1}, {"max_value": 0}),
        ),
        "ColumnSumToBeBetween": (ten | {"max_value": 120}, {"max_value": 119}),
        "ColumnDistinctValuesToBeInSet": of_ten,
        "ColumnDistinctValuesToContainSet": of_ten,
        "ColumnDistinctValuesToEqualSet": of_ten,
        "ColumnMostCommonValueToBeInSet": of_ten,
        "ColumnValuesToBeInSet": of_ten,
        "ColumnValuesToNotBeInSet": (ten | {"value_set": [9]}, {"value_set": [10]}),
        "ColumnKLDivergenceToBeLessThan": (
            ten | {"partition_object": halves, "threshold": 1},
            {"threshold": 0.1},
        ),
        "ColumnQuantileValuesToBeBetween": (
            ten | {"quantile_ranges": {"quantiles": [0.5], "value_ranges": [[9, 11]]}},
            {"column": "max_size"},
        ),
        "ColumnPairValuesAToBeGreaterThanB": (pair | {"or_equal": True}, {"or_equal": False}),
        "ColumnPairValuesToBeEqual": (pair, {"column_B": "max_size"}),
        "ColumnPairValuesToBeInSet": (
            pair | {"value_pairs_set": [(10, 10)]},
            {"value_pairs_set": [(10, 9)]},
        ),
        "ColumnToExist": (name | {"column_index": 0}, {"column_index": 1}),
        "ColumnTypeToBe": ({"column": "max_size", "type_": "float64"}, {"type_": "int64"}),
        "ColumnValuesToBeOfType": ({"column": "max_size", "type_": "float"}, {"type_": "int"}),
        "ColumnValuesToBeInTypeList": (
            {"column": "max_size", "type_list": ["float"]},
            {"type_list": ["int"]},
        ),
        "ColumnValueLengthsToBeBetween": (text | {"max_value": 10}, {"max_value": 9}),
        "ColumnValueLengthsToEqual": (text | {"value": 10}, {"value": 9}),
        "ColumnValuesToBeDateutilParseable": (text, {"column": "note"}),
        "ColumnValuesToMatchStrftimeFormat": (
            text | {"strftime_format": "%Y/%m/%d"},
            {"strftime_format": "%Y"},
        ),
        "ColumnValuesToBeJsonParseable": ({"column": "note"}, text),
        "ColumnValuesToMatchJsonSchema": (
            {"column": "note", "json_schema": {"type": "object"}},
            {"json_schema": {"type": "array"}},
        ),
        "ColumnValuesToBeDecreasing": (ten, {"strictly": True}),
        "ColumnValuesToBeIncreasing": (ten, {"strictly": True}),
        "ColumnValuesToBeNull": ({"column": "max_score", "mostly": 0.1}, ten),
        "ColumnValuesToNotBeNull": (ten, {"column": "max_score"}),
        "ColumnValuesToBeUnique": (name, ten),
        "ColumnValuesToMatchRegex": (text | {"regex": "20"}, {"regex": "x"}),
        "ColumnValuesToNotMatchRegex": (text | {"regex": "x"}, {"regex": "20"}),
        "ColumnValuesToMatchRegexList": (text | {"regex_list": ["20"]}, {"regex_list": ["x"]}),
        "ColumnValuesToNotMatchRegexList": (text | {"regex_list": ["x"]}, {"regex_list": ["20"]}),
        "ColumnValuesToNotBeOutliers": (
            {"column": "predictions", "method": "std", "multiplier": 9},
            {"multiplier": 1},
        ),
        "ColumnValueZScoresToBeLessThan": (
            {"column": "predictions", "threshold": 9, "double_sided": True},
            {"threshold": 1},
        ),
        "CompoundColumnsToBeUnique": ({"column_list": ["sample", "labels"]}, both),
        "MulticolumnSumToEqual": (both | {"sum_total": 20}, {"sum_total": 21}),
        "MulticolumnValuesToBeEqual": (both, unequal),
        "SelectColumnValuesToBeUniqueWithinRecord": (unequal, both),
        "TableColumnCountToBeBetween": ({"min_value": 5}, {"min_value": 500}),
        "TableColumnsToMatchSet": (
            {"column_set": ["sample"], "exact_match": False},
            {"exact_match": True},
        ),
        "TableRowCountToBeBetween": ({"min_value": 12}, {"min_value": 13}),
        "TableRowCountToEqual": ({"value": 12}, {"value": 13}),
    }


def test_every_type_holds_and_fails_through_to_the_published_run(run, tmp_path):
    columns = run.profile("classes").columns
    classes = {"meta": {"table": "classes"}}
    cases = one_of_each_type() | {
        "TableColumnCountToEqual": ({"value": len(columns), **classes}, {"value": 1}),
        "TableColumnsToMatchOrderedList": (
            {"column_list": columns, **classes},
            {"column_list": columns[::-1]},
        ),
    }
    assert {n[6:] for n in vars(gx.expectations) if n.startswith("Expect")} - set(cases) == {
        "ation",
        "MulticolumnValuesToBeUnique",  # The library has only its description.
        # These need a database.
        *(f"ColumnValuesTo{a}MatchLikePattern{b}" for a in ("", "Not") for b in ("", "List")),
        "QueryResultsToMatchComparison",
        "TableRowCountToEqualOtherTable",
    }
    holding, failing = [], []
    for name, (holds, fails) in cases.items():
        kind = getattr(gx.expectations, f"Expect{name}")
        holding.append(kind(**holds))
        failing.append(kind(**holds | fails, severity="warning"))
    tags = CARS.select("sample", day=pl.lit("2020/01/31"), note=pl.lit('{"a": 1}')).unique()
    tags.write_parquet(tmp_path / "tags.parquet")

    judged = highbeam.evaluate(
        "boxes",
        truth=CARS,
        predictions=CARS.head(95).with_columns(score=0.9),
        settings=GAPS | {"sample_tags": str(tmp_path / "tags.parquet")},
        expectations=[save(tmp_path / "a.json", *holding), save(tmp_path / "b.json", *failing)],
        output=tmp_path / "run",
    )

    failed = [each for each in judged.checks() if each.suite == "b"]
    assert [each.name for each in failed if each.passed or "evaluated" in each.examples[0]] == []
    for number, success in ((1, True), (2, False)):
        stored = json.loads((tmp_path / f"run/validations/suite-{number}.json").read_text())
        loaded = ExpectationSuiteValidationResultSchema().load(stored)
        assert [each.success for each in loaded.results] == [success] * len(cases)


@pytest.mark.parametrize(("least", "passed"), [(5, True), (6, False)])
def test_a_suite_s_parameters_are_put_in(run, tmp_path, least, passed):
    rule = Between(
        column="labels", min_value={"$PARAMETER": "2 * half"}, max_value={"$PARAMETER": "most"}
    )
    suite = gx.ExpectationSuite("s", [rule], suite_parameters={"half": least, "most": 20})
    (path := tmp_path / "s.json").write_text(json.dumps(suite.to_json_dict()))
    read = pickle.loads(pickle.dumps(read_suite(str(path))))
    judgement = pickle.loads(
        pickle.dumps(judge_suites([read], {"samples": run.profile("samples")}))
    )
    assert judgement.verdicts[0].passed is passed
    assert f"min_value={2 * least}" in judgement.verdicts[0].problem


def test_a_suite_with_other_parameters_is_another_suite(tmp_path):
    kwargs = {"column": "labels", "min_value": {"$PARAMETER": "n"}}
    one, two = (read_suite(written(tmp_path, kwargs, suite_parameters={"n": n})) for n in (1, 2))
    assert one.digest != two.digest


CODE = "labels != labels.to_csv('written.csv')"
PASSED_THROUGH = {"type": "pass_through", "pass_through_filter": CODE}


@pytest.mark.parametrize(
    ("kwargs", "message"),
    [
        ({"row_condition": CODE, "condition_parser": "pandas"}, "would run as code"),
        ({"row_condition": CODE}, "would run as code"),
        ({"row_condition": PASSED_THROUGH}, "would run as code"),
        ({"row_condition": {"type": "or", "conditions": [PASSED_THROUGH]}}, "would run as code"),
        ({"row_condition": {"$PARAMETER": "code"}}, "would run as code"),
        ({"row_condition": (Column("a` + `b") > 0).dict()}, "backtick"),
        (
            {"row_condition": (Column("labels") > {"$PARAMETER": "n"}).dict()},
            "compares with values",
        ),
        ({"min_value": {"$PARAMETER": "9^9^9"}}, "names and numbers"),
        ({"min_value": {"$PARAMETER": "another"}}, "cannot be another"),
        ({"min_value": {"$PARAMETER": "absent"}}, "No value found .* absent"),
    ],
)
def test_only_data_is_accepted_as_an_argument(tmp_path, kwargs, message):
    parameters = {"code": CODE, "another": {"$PARAMETER": "9^9^9"}}
    path = written(
        tmp_path, {"column": "labels", "min_value": 1} | kwargs, suite_parameters=parameters
    )
    with pytest.raises(highbeam.InputError, match=f"expectation 1: .*{message}"):
        read_suite(path)


def test_an_expectation_opens_no_file_and_no_database(tmp_path):
    kwargs = {"column": "sample", "json_schema": {"anyOf": [{"$ref": tmp_path.as_uri()}]}}
    with pytest.raises(highbeam.InputError, match="only into itself"):
        read_suite(written(tmp_path, kwargs, "expect_column_values_to_match_json_schema"))
    other = {"other_table_name": "t"}
    with pytest.raises(highbeam.InputError, match="only in a database"):
        read_suite(written(tmp_path, other, "expect_table_row_count_to_equal_other_table"))


@pytest.mark.parametrize(
    "condition",
    [
        {"row_condition": 'col("n") > 1', "condition_parser": "great_expectations"},
        {"row_condition": (Column("n") == 2).dict(), "batch_id": "some-earlier-table"},
        {"row_condition": ((Column("n") > Column("one")) & Column("n").is_not_null()).dict()},
        {"row_condition": (Column("a text") == "\\'`\" | @x & `").dict()},
    ],
)
def test_a_condition_that_is_data_selects_its_rows(tmp_path, condition):
    table = {"sample": ["a", "b"], "n": [1, 2], "one": [1, 1], "a text": ["", "\\'`\" | @x & `"]}
    suite = read_suite(written(tmp_path, {"column": "n", "max_value": 0} | condition))
    (found,) = judge_suites([suite], {"samples": pl.DataFrame(table)}).verdicts
    assert (found.examined, found.examples[0][:8]) == (1, "sample b")


def test_the_caller_s_context_stays_current(run, tmp_path):
    own = gx.get_context(mode="ephemeral")
    assert verdict(run, tmp_path, Between(column="labels", min_value=1)).passed
    assert project_manager.get_current_project() is own
