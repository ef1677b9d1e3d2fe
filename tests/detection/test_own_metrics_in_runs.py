"""Metrics of one's own in finished runs: added afterwards, compared and gated."""

import polars as pl
import pytest

import highbeam
from tests.detection.warehouse_runs import FOUND, TRUTH
from tests.nights import CARS, Site

P95 = {"name": "position_p95", "of": "ate", "take": "p95", "better": "lower"}
GATE = {"metric": "position_p95", "max_regression": 0.01, "significant": True}


@pytest.fixture
def runs(tmp_path):
    """A baseline that gets the metric afterwards, and a candidate that is 20 cm off."""
    TRUTH.write_parquet(truth := tmp_path / "truth.parquet")

    def evaluate(name, found, **settings):
        found.write_parquet(path := tmp_path / f"{name}.parquet")
        settings |= {"criterion": "center_distance", "thresholds": [1]}
        return highbeam.evaluate(
            "boxes", truth=truth, predictions=path, output=tmp_path / name, settings=settings
        )

    plain = evaluate("plain", FOUND)
    baseline = highbeam.reslice(plain, output=tmp_path / "baseline", settings={"metrics": P95})
    return baseline, evaluate("candidate", FOUND.with_columns(pl.col("x") + 0.2), metrics=P95)


def test_it_has_intervals_and_gates_while_both_runs_define_it_alike(runs, tmp_path):
    baseline, candidate = runs
    compared = highbeam.compare(baseline, candidate, output=tmp_path / "c", gates=[GATE])
    own = compared.changes.filter(pl.col("metric").is_in(["position_p95", "position_p95/pallet"]))
    shown = own.filter(pl.col("slice").is_null() | (pl.col("slice") == "distance=10-20"))
    assert shown.select("direction", "significant").rows() == [("worse", True)] * 4
    assert "excludes zero" in compared.gates[0].reason
    assert highbeam.compare(candidate, baseline, output=tmp_path / "c", gates=[GATE]).passed

    settings = {"metrics": P95 | {"take": "p5"}}
    flattered = highbeam.reslice(candidate, output=tmp_path / "flattered", settings=settings)
    compared = highbeam.compare(baseline, flattered, output=tmp_path / "c", gates=[GATE])
    assert not compared.passed
    assert "define it differently" in compared.gates[0].reason


def test_the_nightly_job_gates_it_and_draws_its_trend(tmp_path, command):
    missed = {"name": "missed_cars", "where": "kind = 'label' AND NOT hit", "take": "count"}
    gates = [{"metric": "missed_cars", "max_regression": 5}]
    site = Site(tmp_path, settings={"metrics": [missed | {"better": "lower"}]}, gates=gates)
    for day, found in {1: 100, 2: 110, 3: 101}.items():
        site.deliver(day, found)
        command(*site.arguments(day))
    assert site.history() == {1: ("baseline", None), 2: ("passed", 1), 3: ("failed", 2)}
    logged = pl.read_parquet(site.output / "metrics.parquet").filter(metric="missed_cars")
    assert logged["value"].to_list() == [20, 10, 19]
    (page,) = site.output.glob("*.html")
    assert "missed_cars" in page.read_text().partition(">Trends</h2>")[2]


FLEET = CARS.with_columns(
    pl.when(pl.col("x") < 30).then(pl.lit("Car")).otherwise(pl.lit("Van")).alias("class"),
    occlusion=pl.when(pl.col("x") > 60).then(pl.lit("heavy")).otherwise(pl.lit("none")),
)
NEAR = FLEET.filter(pl.col("x") < 30).drop("occlusion").with_columns(score=0.9)


def scored(folder, found, *metrics, **settings):
    settings = {"metrics": metrics, "criterion": "center_distance", "thresholds": [1]} | settings
    return highbeam.evaluate(
        "boxes", truth=FLEET, predictions=found, output=folder, settings=settings
    )


def count(where):
    return {"name": "n", "take": "count", "where": where, "better": "lower"}


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ("kind = 'label' AND NOT hit AND class = 'van'", 84),
        ("class IN ('CAR', 'bus') AND kind = 'prediction'", 36),
        ("diagnosis = 'duplicate' OR scene = 'scene-99'", 0),
        ("(score > 0.5 OR occlusion = 'heavy')", 72),
    ],
)
def test_a_class_is_named_in_any_case_and_an_absent_value_counts_none(tmp_path, where, expected):
    assert scored(tmp_path, NEAR, count(where)).metrics["n"] == expected


@pytest.mark.parametrize(
    ("where", "words"),
    [
        ("kind = 'labels' AND NOT hit", "no kind is 'labels', but some are 'label'"),
        ("occlusion = 'Heavy'", "no occlusion is 'Heavy', but some are 'heavy'"),
        (
            "ate > 0.05 AND occlusion = 'heavy'",
            "only labels have occlusion, and only predictions ate",
        ),
        ("kind = 'label' AND ate > 0.05", "only labels have kind = 'label'"),
    ],
)
def test_a_count_that_no_model_could_move_blocks(tmp_path, where, words):
    with pytest.raises(highbeam.QualityError, match=words):
        scored(tmp_path, NEAR, count(where))


def test_no_gate_passes_on_what_a_model_has_lost(tmp_path):
    recall = {"name": "share", "of": "hit", "where": "kind = 'label'", "take": "mean"}
    own = P95, recall | {"better": "higher"}
    shifted = FLEET.drop("occlusion").with_columns(pl.col("x") * 1.005, score=0.9)
    baseline, candidate = scored(tmp_path / "a", shifted, *own), scored(tmp_path / "b", NEAR, *own)
    assert candidate.metrics["position_p95"] < baseline.metrics["position_p95"]
    for before, gate, words in [
        (baseline, GATE, "leaves out position_p95/Van"),
        (baseline, {"metric": "share/Van", "max_regression": 2}, "total loss"),
        (candidate, {"metric": "position_p95", "slice": "distance=*", "max": 1}, "it is null"),
    ]:
        gates = highbeam.compare(before, candidate, output=tmp_path / "c", gates=[gate]).gates
        assert any(each.failed and words in each.reason for each in gates)


def test_figures_of_edited_tags_are_not_compared_though_they_have_as_many_labels(tmp_path):
    def tagged(name, urban):
        road = pl.when(urban).then(pl.lit("urban")).otherwise(pl.lit("rural"))
        tags = FLEET.select("sample", road=road, sky=pl.lit("clear")).unique()
        return scored(tmp_path / name, NEAR, count("road = 'urban'"), sample_tags=tags)

    runs = tagged("a", pl.col("sample") < "s06"), tagged("b", pl.col("sample") >= "s06")
    gates = [{"metric": "n", "max_regression": 0}]
    gates += [
        {"metric": "mAP@1", "slice": s, "max_regression": 0} for s in ("road=urban", "sky=clear")
    ]
    judged = highbeam.compare(*runs, output=tmp_path / "c", gates=gates).gates
    assert ["other tags" in each.reason for each in judged] == [True, True, False]


def test_degrees_are_recognised_where_only_an_own_metric_uses_the_heading(tmp_path):
    turned = FLEET.drop("occlusion").with_columns(yaw=pl.col("x") + 20, score=0.9)
    scored(tmp_path / "a", turned, P95)
    with pytest.raises(highbeam.QualityError, match="yaw_in_degrees"):
        scored(tmp_path / "b", turned, P95 | {"of": "aoe"})


@pytest.mark.parametrize("late", [False, True])
def test_nothing_sinks_slowly_without_a_better_way_or_under_a_new_gate(tmp_path, command, late):
    own = {"name": "found", "take": "count", "where": "kind = 'label' AND hit"}
    gate = {"metric": "mAP@0.5", "slice": "distance=40+", "max_regression": 0.08}
    gates = [{"metric": "found", "max_regression": 50 if late else 5}]
    site = Site(tmp_path, settings={"metrics": [own]}, gates=gates)
    for day, found in enumerate([120, 116, 112], 1):
        if late and day == 3:
            site.configure(gates=[gate])
        site.deliver(day, found)
        command(*site.arguments(day))
    assert site.history()[3] == ("failed", 1)
