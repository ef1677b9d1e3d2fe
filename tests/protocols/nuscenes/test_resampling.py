"""The nuScenes statistic: equal to the metrics, and honest about noise."""

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.comparison import bootstrap
from highbeam.detection.class_records import Part
from highbeam.detection.scoring import join_classes, score_part
from highbeam.protocols.nuscenes import NuScenes
from highbeam.protocols.nuscenes.settings import ERRORS, NuScenesSettings
from highbeam.schemas.benchmark import Totals
from highbeam.synthetic.demo import SPLIT, write_demo_data
from highbeam.synthetic.world import World
from tests.weighing import over_all_classes

SCENES = 150


@pytest.fixture(scope="module")
def run(data, tmp_path_factory):
    return highbeam.evaluate(
        "nuscenes",
        truth=data / "nuscenes" / "mini_val",
        predictions=data / "nuscenes" / "fastbev" / "results_nusc.json",
        split="mini_val",
        output=tmp_path_factory.mktemp("fastbev"),
    )


def under(statistic, weights):
    return {name: each[0] for name, each in statistic.under(np.array([weights], float)).items()}


def test_unit_weights_give_the_metrics_of_the_run_and_of_every_slice(run):
    found = over_all_classes(
        NuScenes, run.scan_matches(), Totals(run.samples()), NuScenesSettings()
    )
    slices = pl.read_parquet(f"{run.path}/slices.parquet").drop_nulls("value")
    expected = {None: {name: value for name, value in run.metrics.items() if value is not None}}
    for (name,), rows in slices.group_by("slice"):
        expected[name] = dict(rows.select("metric", "value").rows())

    assert {"scene=scene-0103", "distance=10-20", "speed=0-0.2"} < expected.keys()
    for name, metrics in expected.items():
        values = under(found[name], np.ones(len(found[name].units)))
        assert {each: values[each] for each in metrics} == pytest.approx(metrics, abs=1e-12), name


def test_a_weight_of_zero_leaves_a_scene_out(run):
    found = over_all_classes(
        NuScenes, run.scan_matches(), Totals(run.samples()), NuScenesSettings()
    )
    assert found[None].units == ["scene-0103", "scene-0916"]
    assert under(found[None], [1, 0]) == pytest.approx(
        under(found["scene=scene-0103"], [1]), nan_ok=True
    )


def simulated_model(protocol, random, label_scenes, difficulty):
    """A synthetic model, whose luck with a scene holds for all that scene's boxes."""
    skill = random.normal(1 - difficulty, 0.7)
    seen = label_scenes[random.logistic(size=len(label_scenes)) < skill[label_scenes]]
    false = np.repeat(np.arange(SCENES), random.poisson(4 * np.exp(-skill / 2)))
    scenes = np.append(seen, false)
    scores = np.append(random.beta(4, 2, len(seen)), random.beta(2, 3, len(false)))
    errors = random.exponential(0.4 * np.exp(-skill[scenes] / 3), (5, len(scenes)))
    distance = pl.when(pl.col("row") < len(seen)).then("ate")
    predictions = pl.DataFrame(
        {"position": scenes, "score": scores, **dict(zip(ERRORS, errors, strict=True))}
    )
    predictions = predictions.with_row_index("row").with_columns(
        pl.lit("prediction").alias("kind"),
        *(pl.when(distance < each).then(0).alias(f"match_{each}") for each in (0.5, 2.0)),
    )
    labels = pl.DataFrame({"position": label_scenes, "kind": "label"}).with_row_index("row")
    records = pl.concat([predictions, labels], how="diagonal").lazy()
    return protocol.load(records, pl.DataFrame({"position": range(SCENES)}))


@pytest.mark.slow
def test_the_interval_of_equally_good_models_covers_zero_about_95_times_in_100():
    protocol = NuScenes(NuScenesSettings(class_range={"car": 50}, dist_ths=(0.5, 2.0)))
    random, covered = np.random.default_rng(0), {"map": [], "mate_2.0": [], "nds": []}
    for seed in range(400):
        labels = np.repeat(np.arange(SCENES), random.poisson(random.gamma(2, 5, SCENES)))
        difficulty = random.normal(0, 0.7, SCENES)
        weights = bootstrap.draw_weights(SCENES, seed=seed)
        models = [simulated_model(protocol, random, labels, difficulty) for _ in range(2)]
        first, second = (
            join_classes(protocol, {"car": score_part(protocol, "car", part)})[None]
            for part in (Part(each, resampled=(np.arange(SCENES), weights)) for each in models)
        )
        for metric, outcomes in covered.items():
            low, high = bootstrap.interval(second[metric] - first[metric], SCENES)
            outcomes.append(low <= 0 <= high)

    coverage = {metric: np.mean(outcomes) for metric, outcomes in covered.items()}
    assert all(0.92 <= share <= 0.98 for share in coverage.values()), coverage


def test_a_model_that_fails_at_night_is_caught_there(tmp_path):
    world = World([f"drive-{number}" for number in range(30)], samples_per_scene=2)
    demo = write_demo_data(str(tmp_path), world)
    baseline, candidate = (
        highbeam.evaluate(
            "nuscenes", truth=demo.truth, predictions=path, split=SPLIT, output=f"{path}.run"
        )
        for path in (demo.baseline, demo.candidate)
    )
    gates = [{"metric": "map_car", "slice": "night", "max_regression": 0.02, "significant": True}]
    result = highbeam.compare(
        baseline, candidate, output=tmp_path / "out", gates=gates, replicates=100
    )

    assert result.gates[0].failed
    assert result.gates[0].reason.endswith("excludes zero")
    assert "mostly local: the slice night is clearly worse" in result.verdict
    one_scene = result.changes.filter(slice="scene=drive-0")
    assert one_scene["low"].is_null().all()
    assert "too few scenes for an interval: 1," in one_scene.filter(metric="nds")["note"].item()
    night = set(baseline.samples().filter("night")["scene"])
    assert set(result.movers.top_k(3, by="lost")["scene"]) <= night
