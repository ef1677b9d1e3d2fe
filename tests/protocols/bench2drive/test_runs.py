import json
import shutil
from statistics import stdev

import polars as pl
import pytest

import highbeam
from highbeam.protocols.bench2drive.scores import METRICS
from highbeam.protocols.bench2drive.settings import ABILITIES
from tests.driving import collision, record, score, write_results

SIGNS = "ability/Traffic_Signs"


@pytest.fixture(scope="module")
def real(data):
    return data / "bench2drive"


@pytest.mark.parametrize("truth", [None, "routes_bench2drive220.csv"])
@pytest.mark.parametrize("model", ["UniAD-Base", "VAD", "ORION", "TFpp", "LEAD"])
def test_real_models_score_as_in_the_official_scripts(real, model, truth):
    expected = json.loads((real / "expected.json").read_text())[model]
    merged, counted = expected["official_merge_script"], expected["counted"]
    abilities = expected["official_ability_functions_success_over_total"]
    official = {
        "driving_score": merged["driving score"],
        "success_rate": 100 * merged["success rate"],
        "routes_scored": merged["eval num"],
        "efficiency": expected["official_efficiency_function"]["efficiency"],
        f"{SIGNS}/low": 100 * counted["traffic_signs_v003_bounds"][0],
        f"{SIGNS}/high": 100 * counted["traffic_signs_v003_bounds"][1],
        **{f"ability/{name}": 100 * won / total for name, (won, total) in abilities.items()},
    }
    run = score(real / model, truth and real / truth, version="0.0.3")
    failed, metrics, records = run.findings, run.metrics, run.records
    assert {name: metrics[name] for name in official} == pytest.approx(official, abs=1e-9)
    assert set(metrics) == set(METRICS)
    assert metrics[SIGNS] is None
    assert failed.keys() <= {"missing_samples", "empty_files", "crashed_routes"}
    if truth:
        assert sorted(records.filter(kind="label")["sample"]) == counted["missing_routes"]

    published = expected["published"].get("ability_pct", {}) if "published" in expected else {}
    if authors := expected.get("authors_merged_ability_json"):
        published = {name: 100 * authors[name] for name in ("Traffic_Signs", "mean")}
    for name in published.keys() & {"Traffic_Signs", "mean"}:
        low, high = metrics[f"ability/{name}/low"], metrics[f"ability/{name}/high"]
        assert low - 1e-9 <= published[name] <= high + 1e-9


def test_the_papers_figure_over_the_routes_present_is_given_too(real):
    metrics = score(real / "ORION").metrics
    present = metrics["driving_score_present"], metrics["success_rate_present"]
    assert present == pytest.approx((77.74, 54.62), abs=0.01)


def test_the_abilities_have_the_official_scenario_types(real):
    official = json.loads((real / "ability_scenarios.json").read_text())
    assert {name: sorted(types) for name, types in ABILITIES.items()} == official


def test_only_slowness_is_forgiven_in_a_success(tmp_path):
    results = write_results(
        tmp_path / "a.json",
        record(1, status="Perfect"),
        record(2, min_speed_infractions=["50% of the traffic"]),
        record(3, a_new_kind=["something"]),
        record(4, status="Failed - TickRuntime"),
    )
    assert score(results, routes=4).records["success"].to_list() == [True, True, False, False]


def test_efficiency_drops_values_over_1000_and_averages_by_route(tmp_path):
    speeds = {1: ["10%", "30.0%", "1000.01%"], 2: ["1000%", "slow"], 3: ["5000%"], 4: []}
    records = (record(route, min_speed_infractions=each) for route, each in speeds.items())
    scored = score(write_results(tmp_path / "a.json", *records), routes=4)
    assert scored.metrics["efficiency"] == (20 + 1000) / 2
    assert scored.failed.keys() == {"unreadable_speed"}


def test_repetitions_are_averaged_before_routes(tmp_path):
    scored = score(
        write_results(tmp_path / "a.json", record(1), collision(1, rep=1), record(2)), routes=2
    )
    assert (scored.metrics["driving_score"], scored.metrics["success_rate"]) == (90, 75)
    assert scored.findings["uneven_repetitions"].examples == ("route 2 has 1",)


def test_a_merged_file_beside_its_parts_counts_once(tmp_path):
    write_results(tmp_path / "part.json", collision(1) | {"index": 0})
    write_results(tmp_path / "merged.json", collision(1))
    write_results(tmp_path / "none.json")
    (tmp_path / "zero.json").touch()
    (tmp_path / "merged_ability.json").write_text('{"mean": 0.5}')
    (tmp_path / "notes.json").write_text("[]")
    scored = score(tmp_path, routes=1)
    assert scored.metrics["driving_score"] == 60
    counts = {name: finding.failed for name, finding in scored.findings.items()}
    assert counts == {"copied_routes": 1, "empty_files": 2, "other_files": 1}


@pytest.mark.parametrize(
    ("policy", "kept"), [("block", None), ("first", 20), ("best", 90), ("last", 50)]
)
def test_differing_records_block_unless_a_setting_chooses(tmp_path, policy, kept):
    for name, value in {"a": 20.0, "b": 90.0, "c": 50.0}.items():
        write_results(tmp_path / f"{name}.json", record(1, value))
    scored = score(tmp_path, routes=1, repeated_routes=policy)
    assert (scored.metrics and scored.metrics["driving_score"]) == kept
    assert "b.json record 0 scores 90" in scored.findings["repeated_routes"].examples[0]


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize(("policy", "expected"), [("empty", 50), ("skip", 100), ("block", None)])
def test_a_missing_route_follows_the_policy(tmp_path, listed, policy, expected):
    (truth := tmp_path / "t.csv").write_text(
        "route_id,town,scenario_type\n1,Town12,Accident\n2,T,Accident\n"
    )
    results = write_results(tmp_path / "a.json", record(1))
    scored = score(results, truth if listed else None, routes=2, missing_samples=policy)
    assert (scored.metrics and scored.metrics["driving_score"]) == expected
    assert scored.findings["missing_samples"].failed == 1


@pytest.mark.parametrize(("driven", "blocked"), [(18, False), (17, True)])
def test_over_a_tenth_of_the_routes_may_not_be_missing(tmp_path, driven, blocked):
    results = write_results(tmp_path / "a.json", *map(record, range(driven)))
    assert score(results, None, routes=20).blocked == blocked


def test_the_truth_decides_the_routes_their_types_and_their_slices(tmp_path):
    (truth := tmp_path / "t.csv").write_text(
        "route_id,town,scenario_type\n1,A,InvadingTurn\n2,A,Odd\n"
    )
    scored = score(
        write_results(tmp_path / "a.json", record(1), record(3)), truth, missing_samples="empty"
    )
    assert (scored.metrics["ability/Give_Way"], scored.metrics["ability/Overtaking"]) == (100, None)
    assert scored.failed.keys() == {
        "missing_samples",
        "extra_samples",
        "route_mismatch",
        "unknown_scenario",
    }
    slices = scored.scores.files["slices.parquet"].filter(metric="driving_score")
    assert slices.select("slice", "value", "labels", "predictions").rows() == [
        ("town=A", 50, 2, 1),
        ("weather=3", 100, 1, 1),
        ("scenario_type=InvadingTurn", 100, 1, 1),
        ("scenario_type=Odd", 0, 1, 0),
    ]


@pytest.mark.parametrize(
    ("records", "check"),
    [
        ([], "nothing_to_score"),
        ([record(1), record(2)], "too_many_routes"),
        ([record(1, 101.0)], "bad_score"),
        ([record(1, float("nan"))], "bad_score"),
    ],
)
def test_what_cannot_be_scored_blocks(tmp_path, records, check):
    assert score(write_results(tmp_path / "a.json", *records), routes=1).findings[check].blocks


def test_stored_scores_are_used_and_a_wrong_penalty_warns(tmp_path):
    kinds = {"red_light": ["a", "b"], "outside_route_lanes": ["3.0 meters (10.0% of the route)"]}
    records = (
        record(route, value, completion=100.0, **kinds)
        for route, value in {1: 44.1, 2: 44.3}.items()
    )
    scored = score(write_results(tmp_path / "a.json", *records), routes=2)
    assert scored.metrics["driving_score"] == pytest.approx(44.2)
    [example] = scored.findings["inconsistent_scores"].examples
    assert "record 1 (route 2)" in example


@pytest.mark.parametrize(
    ("version", "low", "exact", "high"),
    [("0.0.3", 3 / 12, 4 / 12, 5 / 12), ("0.0.4", 2 / 6, 3 / 6, 4 / 6)],
)
def test_traffic_signs_is_bounded_until_the_junctions_are_known(
    tmp_path, version, low, exact, high
):
    turn, stuck = {"scenario": "T_Junction"}, {"status": "Failed", "scenario": "T_Junction"}
    results = write_results(
        tmp_path / "a.json",
        record(1, **turn),
        collision(2, **turn),
        record(3, 70.0, completion=100.0, red_light=["ran it"], **turn),
        *(record(route, done, **stuck) for route, done in {4: 51.0, 5: 50.0, 6: 0.0}.items()),
    )
    settings = {"routes": 6, "version": version}
    metrics = score(results, **settings).metrics
    assert metrics[SIGNS] is None
    assert (metrics[f"{SIGNS}/low"], metrics[f"{SIGNS}/high"]) == pytest.approx(
        (100 * low, 100 * high)
    )

    rows = "route_id,junction_completion\n" + "".join(f"{route},0.5\n" for route in range(1, 7))
    (table := tmp_path / "junctions.csv").write_text(rows)
    assert score(results, junctions=str(table), **settings).metrics[SIGNS] == pytest.approx(
        100 * exact
    )
    table.write_text(rows.replace("4,0.5\n", ""))
    partly = score(results, junctions=str(table), **settings)
    assert (partly.metrics[SIGNS], partly.findings["missing_junctions"].failed) == (None, 1)


@pytest.mark.parametrize("beside", [True, False])
def test_comfort_is_the_mean_over_the_routes_with_a_usable_trace(real, tmp_path, beside):
    write_results(tmp_path / "results" / "a.json", *map(record, range(5)))
    traces = tmp_path / ("results" if beside else "traces")
    for route in range(4):
        (traces / f"drive_{route}_0").mkdir(parents=True)
        source = real / "comfort_synthetic" / f"trace{route}.metric_info.json"
        shutil.copyfile(source, traces / f"drive_{route}_0" / "metric_info.json")
    (traces / "drive_3_0" / "metric_info.json").write_text('{"0": {"accel')
    scored = score(
        tmp_path / "results", routes=5, traces=None if beside else str(traces), version="0.0.3"
    )
    assert scored.metrics["comfort"] == pytest.approx((100 + 0 + 60) / 3)
    assert scored.findings["unusable_trace"].failed == 2


def test_the_run_does_not_depend_on_the_shards(real, tmp_path):
    inputs = {"truth": real / "routes_bench2drive220.csv", "predictions": real / "LEAD"}
    first, *others = (
        highbeam.evaluate("bench2drive", **inputs, output=tmp_path / str(n), shards=n)
        for n in (1, 2, 7)
    )
    assert first.metrics == score(inputs["predictions"], inputs["truth"]).metrics
    for run in others:
        assert run.metrics == first.metrics
        assert run.matches().sort("sample").equals(first.matches().sort("sample"))
    report = (tmp_path / "1" / "report.html").read_text()
    for words in ("hold no route", "Simulation crashed", "sample 24759 is missing", "By weather"):
        assert words in report


def test_differing_records_end_the_command_with_status_3(command, tmp_path):
    results = write_results(tmp_path / "a.json", record(1), collision(1))
    ended = command(
        "evaluate", "bench2drive", "--predictions", results, "--output", tmp_path / "run"
    )
    assert ended.status == 3
    assert "repeated_routes=first" in ended.stderr


def test_a_run_with_truth_is_not_compared_with_one_without(real, tmp_path, command):
    for name, truth in {"with": real / "routes_bench2drive220.csv", "without": None}.items():
        highbeam.evaluate(
            "bench2drive", truth=truth, predictions=real / "VAD", output=tmp_path / name
        )
    ended = command("compare", tmp_path / "with", tmp_path / "without", "--output", tmp_path / "c")
    assert ended.status == 2
    assert "only one was evaluated with --truth" in ended.stderr


@pytest.mark.parametrize(
    "truth", [None, pytest.param("routes_bench2drive220.csv", marks=pytest.mark.slow)]
)
def test_a_comparison_pairs_by_route_although_other_routes_are_missing(
    real, tmp_path, command, truth
):
    for model in ("VAD", "ORION"):
        highbeam.evaluate(
            "bench2drive",
            truth=truth and real / truth,
            predictions=real / model,
            output=tmp_path / model,
        )
    ended = command("compare", tmp_path / "VAD", tmp_path / "ORION", "--output", tmp_path / "out")
    assert ended.status == 0, ended.stderr
    changes = pl.read_parquet(tmp_path / "out" / "changes.parquet")
    [change] = changes.filter(pl.col("slice").is_null(), metric="driving_score").to_dicts()
    assert change["change"] == pytest.approx(76.322753 - 42.350736)
    comfort = changes.filter(pl.col("slice").is_null(), metric="comfort")
    assert comfort["note"].item() == "neither run has a value"
    before, after = (
        dict(highbeam.load_run(tmp_path / model).matches().select("sample", "score").rows())
        for model in ("VAD", "ORION")
    )
    gains = [after.get(route, 0) - before.get(route, 0) for route in before | after]
    paired_error = stdev(gains + [0] * (220 - len(gains))) / 220**0.5
    assert change["high"] - change["low"] == pytest.approx(2 * 1.96 * paired_error, rel=0.1)


@pytest.mark.parametrize(("used", "other"), [("0.0.3", "0.0.4"), ("0.0.4", "0.0.3")])
def test_a_result_names_its_rules_and_how_to_get_the_other(tmp_path, command, used, other):
    results, run = write_results(tmp_path / "results.json", record(1)), tmp_path / "run"
    setting = ("--set", "routes=1", *("--set", f"version={used}") * (used != "0.0.4"))
    ended = command("evaluate", "bench2drive", "--predictions", results, "--output", run, *setting)
    highbeam.compare(run, run, output=tmp_path / "comparison")

    rules = highbeam.load_run(run).manifest.facts["rules"]
    pages = [(tmp_path / name / "report.html").read_text() for name in ("run", "comparison")]
    for text in (" ".join(ended.stdout.split()), rules["abilities"], *pages):
        assert f"Traffic_Signs follows version {used}" in text
        assert f"--set version={other}" in text
    assert {"0.0.3": "commit 087f74f", "0.0.4": "commit 12cb65c"}[used] in rules["comfort"]


@pytest.mark.parametrize(
    ("settings", "signs", "comfort"),
    [
        ({}, 100, 100),
        ({"version": "0.0.3"}, 50, 0),
        # Earlier releases stored these, and gave these figures.
        ({"traffic_signs_version": "0.0.3"}, 50, 0),
        ({"traffic_signs_version": "0.0.4"}, 100, 0),
    ],
)
def test_the_current_rules_are_the_default(tmp_path, settings, signs, comfort):
    write_results(tmp_path / "a.json", collision(1, scenario="T_Junction"))
    gentle_turn = {
        "acceleration": [0, 0, 0],
        "angular_velocity": [0, 0, 20],
        "forward_vector": [1, 0, 0],
        "right_vector": [0, 1, 0],
    }
    (folder := tmp_path / "drive_1_0").mkdir()
    (folder / "metric_info.json").write_text(json.dumps(dict.fromkeys(range(20), gentle_turn)))
    metrics = score(tmp_path, routes=1, **settings).metrics
    assert (metrics[SIGNS], metrics["comfort"]) == (signs, comfort)
