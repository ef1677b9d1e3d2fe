"""Metrics of one's own in finished runs: added afterwards, compared and gated."""

import polars as pl
import pytest

import highbeam
from tests.detection.warehouse_runs import FOUND, TRUTH
from tests.nights import Site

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
