"""Seeded properties of the gates, on synthetic fleets with a common class and a rare one."""

from contextlib import suppress

import numpy as np
import polars as pl
import pytest

import highbeam
from tests.fleets import IS_BICYCLE, evaluate, fleet
from tests.nights import METRIC, Site


def detect(truth, random, misses=0.05):
    """A model that misplaces some boxes, and more of them in some drives than in others."""
    scene = truth["scene"].rank("dense").to_numpy() - 1
    chance = misses * random.gamma(4, 1 / 4, scene.max() + 1)[scene]
    missed = random.random(truth.height) < chance
    scores = random.random(truth.height) * np.where(missed, 0.7, 1)
    return truth.with_columns(y=pl.col("y") + pl.Series(5.0 * missed), score=pl.Series(scores))


def lose_drives(boxes, random):
    """Those with bicycles go too, so that a few drives make a large loss."""
    drives = boxes["scene"].unique().sort().to_list()
    lost = [*boxes.filter(IS_BICYCLE)["scene"], random.choice(drives)]
    return boxes.filter(~pl.col("scene").is_in(lost))


def lose_class(boxes, random):
    return boxes.filter(pl.col("class") != random.choice(["car", "bicycle"]))


def cut_file(boxes, random):
    return boxes.head(int(random.uniform(0.3, 0.85) * boxes.height))


def misplace_a_third(boxes, random):
    return boxes.with_columns(y=pl.col("y") + pl.Series(5.0 * (random.random(boxes.height) < 0.33)))


DAMAGES = [lose_drives, lose_class, cut_file, misplace_a_third]


def draw_case(seed):
    random = np.random.default_rng(seed)
    truth = fleet(int(random.choice([4, 12, 40, 150])), int(random.integers(1, 4)))
    model = detect(truth, random)
    limits = {"max_regression": float(random.choice([0, 0.005, 0.01]))}
    gates = [{"metric": METRIC, **limits, "significant": each} for each in (False, True)]
    return random, truth if random.random() < 0.75 else truth.drop("scene"), model, gates


def seeds(quick, slow):
    return [*range(quick), *(pytest.param(n, marks=pytest.mark.slow) for n in range(quick, slow))]


@pytest.mark.parametrize("seed", seeds(1, 3))
def test_no_gate_passes_a_clearly_worse_model(tmp_path, seed):
    random, truth, model, gates = draw_case(seed)
    baseline, judged = evaluate(truth, model, tmp_path / "baseline"), []
    for damage in DAMAGES:
        with suppress(highbeam.QualityError):  # A run that is blocked passes nothing.
            worse = evaluate(truth, damage(model, random), tmp_path / damage.__name__)
            options = {"output": tmp_path / "comparison", "gates": gates, "replicates": 200}
            judged += highbeam.compare(baseline, worse, **options).gates
    assert {gate.outcome for gate in judged} == {"failed"}


@pytest.mark.parametrize("seed", seeds(1, 2))
def test_nor_does_a_night_in_whatever_order_the_nights_are_run(tmp_path, command, seed):
    """The first two nights have the model. Only before either has run may a worse one get by."""
    random, truth, model, gates = draw_case(seed)
    site = Site(tmp_path, gates=gates[1:], allow_identical=True)
    truth.write_csv(tmp_path / "truth.csv")
    worse = [damage(model, random) for damage in random.permutation(DAMAGES)]
    for day, boxes in enumerate([model, model, *worse], start=1):
        boxes.drop("scene").write_csv(site.deliver(day, 1))

    has_model = False
    for day in [*random.permutation(5) + 1, 6]:
        status = command(*site.arguments(day)).status
        if day <= 2:
            assert status == 0
            has_model = True
        elif has_model:
            assert status in (3, 4)


@pytest.mark.slow
def test_equal_noisy_models_on_150_scenes_pass_about_19_times_in_20(tmp_path):
    """A gate fails on one side of a 95% interval, so somewhat more than that should pass."""
    random, truth = np.random.default_rng(0), fleet(150, rare_scenes=75)
    runs = [evaluate(truth, detect(truth, random), tmp_path / str(n)) for n in range(12)]
    gates = [{"metric": METRIC, "max_regression": 0.005, "significant": True}]
    results = [
        highbeam.compare(before, runs[n - gap], output=tmp_path / "c", gates=gates, replicates=200)
        for n, before in enumerate(runs)
        for gap in (1, 2, 3)
    ]
    beyond_the_limit = sum(each.headline[METRIC].change < -0.005 for each in results)
    assert beyond_the_limit >= 0.15 * len(results)
    assert sum(each.passed for each in results) >= 0.92 * len(results)
