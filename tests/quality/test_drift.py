"""The profile, and drift between two of them."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.driver.matching import apply_steps
from highbeam.protocols.nuscenes import NuScenes
from highbeam.protocols.nuscenes.columns import PREDICTIONS, conform
from highbeam.quality.drift import find_drift
from highbeam.quality.profiling import ShardProfile, classes_table
from highbeam.synthetic import demo
from highbeam.synthetic.models import flat_table, predict
from highbeam.synthetic.world import make_scene
from tests.nights import CARS, Site
from tests.plain_runs import run_plainly

SETTINGS = NuScenes.Settings()


@pytest.fixture(scope="module")
def batch(tmp_path_factory):
    data = demo.write_demo_data(str(tmp_path_factory.mktemp("demo")))
    (read,) = run_plainly(NuScenes, data.truth, data.baseline, demo.SPLIT, shards=1).batches
    return read


def profile(batch):
    part = ShardProfile(benchmark := NuScenes(SETTINGS))
    part.add("read", batch)
    tables = part.tables(apply_steps(benchmark, batch, part.add))
    return tables | {"classes": classes_table(tables["classes"].lazy(), list(benchmark.steps()))}


def test_the_profile_equals_a_plain_count(batch):
    found, cars = profile(batch), batch.predictions.filter(category="car")
    row = found["classes"].row(by_predicate=pl.col("class") == "car", named=True)
    assert row["predictions"] == cars.height
    for name, share in {"p05": 0.05, "median": 0.5, "p95": 0.95}.items():
        exact = np.quantile(cars["score"], share, method="inverted_cdf")
        assert row[f"score_{name}"] == pytest.approx(exact, rel=0.005)
    dropped = sum(value for name, value in row.items() if name.startswith("labels_dropped"))
    assert 0 < dropped == pytest.approx(1 - row["labels_scored"] / row["labels"])
    first = batch.predictions.filter(sample_index=0)
    assert found["samples"]["predictions", "max_score"].row(0) == (
        first.height,
        first["score"].max(),
    )


@pytest.mark.parametrize(
    ("side", "fault", "named"),
    [
        (
            "labels",
            lambda t: t.filter(~pl.col("category").str.contains("pedes")),
            "pedestrian labels fell",
        ),
        ("predictions", lambda t: t.with_columns(pl.col("score") / 100), "median car score went"),
        ("predictions", lambda t: t.with_columns(pl.col("length") * 100), "median car length went"),
        ("labels", lambda t: t.with_columns(pl.col("width") * 100), "median car width went"),
        (
            "predictions",
            lambda t: t.filter(pl.col("sample_index") % 2 == 0),
            "samples without predictions rose",
        ),
    ],
)
def test_a_planted_fault_is_named(batch, side, fault, named):
    faulty = replace(batch, **{side: fault(getattr(batch, side))})
    assert any(each.startswith(named) for each in find_drift(profile(batch), profile(faulty)))


def test_retrained_models_raise_no_drift(batch):
    scenes = [make_scene(demo.WORLD, number) for number in range(len(demo.WORLD.scenes))]
    baseline, index = profile(batch), pl.col("sample").cast(pl.Enum(batch.samples["sample"]))
    for seed in range(20):
        model = replace((demo.BASELINE, demo.CANDIDATE)[seed % 2], seed=100 + seed)
        boxes = pl.concat(flat_table(predict(model, scene)) for scene in scenes)
        boxes = boxes.with_columns(sample_index=index.to_physical(), category="class", row=0)
        retrained = replace(batch, predictions=conform(boxes, PREDICTIONS))
        assert find_drift(baseline, profile(retrained)) == []


def test_the_profile_does_not_depend_on_the_shards(synthetic, tmp_path):
    inputs = {"truth": synthetic.truth, "predictions": synthetic.baseline}
    one, many = (
        highbeam.evaluate("nuscenes", **inputs, output=tmp_path / str(n), shards=n) for n in (1, 3)
    )
    for table in ("samples", "classes", "metrics"):
        assert one.profile(table).equals(many.profile(table))
    assert one.profile("metrics").row(0, named=True) == one.metrics


def test_a_night_names_drift_beside_its_gate_and_can_block_on_it(tmp_path, command):
    site = Site(tmp_path)
    site.deliver(1, 120)
    assert command(*site.arguments(1)).status == 0
    site.deliver(2, 30)
    ended = command(*site.arguments(2))
    assert ended.status == 4
    assert "A likely cause is drift: car predictions fell from 120 to 30." in ended.stdout
    (comparison,) = site.output.rglob("comparison.json")
    assert json.loads(comparison.read_text())["drift"] == [
        "car predictions fell from 120 to 30",
        "median car range went from 40 to 10 in the predictions",
    ]

    site.configure(drift="block")
    site.deliver(3, 119)
    CARS.sort("x", "sample").head(60).write_csv(tmp_path / "truth.csv")
    ended = command(*site.arguments(3))
    assert ended.status == 3
    assert "car labels fell from 120 to 60" in ended.stdout


def test_a_new_suite_judges_a_night_again(tmp_path, command):
    site = Site(tmp_path)
    site.deliver(1, 100)
    assert command(*site.arguments(1)).status == 0
    rule = {
        "type": "expect_column_values_to_be_between",
        "kwargs": {"column": "predictions", "min_value": 10},
    }
    (tmp_path / "suite.json").write_text(json.dumps({"expectations": [rule]}))
    site.configure(expectations="suite.json")
    assert command(*site.arguments(1)).status == 3
