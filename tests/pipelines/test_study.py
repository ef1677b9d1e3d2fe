import json

import numpy as np
import polars as pl
import pytest
import yaml

import highbeam
from tests.driving import collision, record, write_results

CLEAN = [record(route) for route in range(10)]


@pytest.fixture
def study(command, tmp_path):
    """Runs a study of `{model: {condition: records or a path}}`, and gives how it ended."""

    def run(models, *flags, routes=10, **keys):
        for model, runs in models.items():
            for number, (condition, records) in enumerate(runs.items()):
                if isinstance(records, list):
                    runs[condition] = f"{len(model)}-{number}.json"
                    write_results(tmp_path / runs[condition], *records)
        document = {
            "models": models,
            "settings": {"routes": routes, "missing_samples": "empty"},
            **keys,
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
        return command("study", tmp_path / "study.yaml", "--output", tmp_path / "out", *flags)

    return run


@pytest.fixture
def outcome(tmp_path):
    return lambda: json.loads((tmp_path / "out" / "study.json").read_text())["outcomes"][-1]


def test_it_gives_the_retention_and_the_routes_that_broke_and_how(study, outcome, tmp_path):
    blocked = record(1, 40.0, status="Failed - Agent got blocked", vehicle_blocked=["stuck"])
    ended = study({"m": {"clean": CLEAN, "latency_100ms": [collision(0), blocked, *CLEAN[2:]]}})
    found = outcome()
    assert (ended.status, found["routes_broken"], found["latency_ms"]) == (0, 2, 100)
    assert found["retention"]["value"] == pytest.approx(0.9)
    assert found["relative_degradation"]["value"] == pytest.approx(0.1)
    assert found["relative_degradation"]["high"] == 1 - found["retention"]["low"]
    broken = pl.read_parquet(tmp_path / "out" / "routes.parquet").filter(change="broke")
    assert broken.select("sample", "cause").rows() == [
        ("0", ["collisions_vehicle"]),
        ("1", ["Failed - Agent got blocked", "vehicle_blocked"]),
    ]
    report = (tmp_path / "out" / "report.html").read_text()
    for words in ("Relative degradation", "Retention", "against latency", "collisions_vehicle"):
        assert words in report


def test_pairing_cancels_the_spread_between_routes_and_a_gain_is_negative_degradation(
    study, outcome
):
    scores = list(enumerate(np.linspace(1, 50, 10).tolist()))
    clean, doubled = ([record(route, by * value) for route, value in scores] for by in (1, 2))
    study({"m": {"clean": clean, "gps_5m": doubled[::-1]}})
    assert list(outcome()["relative_degradation"].values()) == pytest.approx([-1] * 3)
    assert outcome()["driving_score"]["high"] - outcome()["driving_score"]["low"] > 20


def test_a_model_without_a_clean_run_has_no_retention_and_says_so(study, outcome, tmp_path):
    ended = study({"m": {"gps_5m": CLEAN}})
    assert (outcome()["retention"]["value"], outcome()["driving_score"]["value"]) == (None, 100)
    assert "m has no clean run" in ended.stderr
    assert "m has no clean run" in (tmp_path / "out" / "report.html").read_text()


def test_a_clean_score_of_zero_leaves_retention_undefined(study, outcome):
    ended = study({"m": {"clean": [record(0, 0.0)], "gps_5m": CLEAN}})
    assert outcome()["retention"]["value"] is None
    assert "scores 0 when clean" in ended.stderr


def test_a_missing_route_scores_zero_and_is_named(study, outcome):
    ended = study({"m": {"clean": CLEAN[1:], "gps_5m": CLEAN[:-2]}})
    found = outcome()
    assert (found["routes_paired"], found["routes_broken"], found["routes_mended"]) == (10, 2, 1)
    assert found["retention"]["value"] == pytest.approx(8 / 9)
    assert "2 driven only when clean: 8, 9" in ended.stderr


@pytest.mark.parametrize(("first", "paired", "retention"), [(5, 5, 0.6), (10, 0, None)])
def test_conditions_on_other_routes_are_compared_on_the_shared_ones(
    study, outcome, first, paired, retention
):
    ended = study({"m": {"clean": CLEAN, "gps_5m": [collision(first + n) for n in range(10)]}})
    assert outcome()["routes_paired"] == paired
    assert outcome()["retention"] == {"value": retention, "low": None, "high": None}
    assert "scored on different routes" in ended.stderr


def test_a_finished_run_serves_like_its_results(study, outcome, data, tmp_path):
    clean, other = (str(data / "bench2drive" / name) for name in ("TFpp", "VAD"))
    highbeam.evaluate("bench2drive", predictions=other, output=tmp_path / "run")
    study({"m": {"clean": clean, "slow": other}}, routes=220, latency_ms={"slow": 70})
    direct = outcome()
    assert direct["retention"]["value"] == pytest.approx(42.35073639 / 84.20590743)
    models = {"m": {"clean": clean, "slow": "run"}}
    assert "--overwrite" in study(models, routes=220).stderr
    study(models, "--overwrite", routes=220, latency_ms={"slow": 70})
    assert outcome() == direct | {"path": str(tmp_path / "run"), "latency_ms": 70}


@pytest.mark.parametrize(
    ("runs", "keys", "status", "words"),
    [
        ({"clean": "nowhere"}, {}, 2, "m, clean: "),
        ({"clean": [record(1), collision(1)]}, {}, 3, "records that differ"),
        ({"clean": CLEAN}, {"replicate": 5}, 2, "Did you mean 'replicates'"),
        ({"clean": CLEAN}, {"latency_ms": {"slow": 1}}, 2, "no condition 'slow'"),
        ({}, {}, 2, "models.m"),
    ],
)
def test_a_faulty_study_publishes_nothing(study, tmp_path, runs, keys, status, words):
    ended = study({"m": runs}, **keys)
    assert ended.status == status
    assert words in ended.stderr
    assert not (tmp_path / "out" / "study.json").exists()


def test_names_stay_text_in_the_report(study, tmp_path):
    name = "</script><img src=x>"
    assert study({name: {"clean": CLEAN, name: [collision(0), *CLEAN[1:]]}}).status == 0
    assert "<img src=x>" not in (tmp_path / "out" / "report.html").read_text()
