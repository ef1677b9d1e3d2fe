"""Metrics of one's own, against plain loops."""

from math import ceil, hypot

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.detection.own_metrics import OwnMetric, figures, gather
from highbeam.protocols.boxes import Boxes
from highbeam.schemas.benchmark import Scale
from tests.detection.warehouse_runs import CLASSES, TRUTH, apart, by_loop, figures_in

RULES = {"criterion": "center_distance", "thresholds": [0.25]}
MISSED = "kind = 'label' AND NOT hit AND distance < 15"
FALSE = "kind = 'prediction' AND NOT hit"
METRICS = [
    {"name": "position_p95", "of": "ate", "take": "p95", "better": "lower"},
    {"name": "position", "of": "ate", "take": "mean", "better": "lower"},
    {"name": "missed_nearby", "where": MISSED, "take": "count", "better": "lower"},
    {"name": "ghosts", "where": FALSE, "take": "per_sample", "better": "lower"},
    {"name": "ghost_scores", "of": "2 * score", "where": FALSE, "take": "sum"},
]
SCENE_OF = dict(TRUTH.select("sample", "scene").iter_rows())
MATCHED = {name: by_loop(name) for name in CLASSES}


def expected(inside=lambda _: True, copies=lambda _: 1, samples=75):
    """Each object that is `inside` counts as often as its scene. A match goes with its label."""

    def repeated(each):
        return range(copies(SCENE_OF[each["sample"]]) * inside(each))

    found = {}
    for ending, names in [("", CLASSES), *((f"/{name}", [name]) for name in CLASSES)]:
        labels = [each for name in names for each in MATCHED[name][0]]
        pairs = [each for name in names for each in MATCHED[name][1]]
        taken = [label for _, label in pairs if label]
        errors = sorted(apart(p, label) for p, label in pairs if label for _ in repeated(label))
        ghosts = [p["score"] for p, label in pairs if not label for _ in repeated(p)]
        missed = [e for e in labels if e not in taken and hypot(e["x"], e["y"]) < 15]
        found |= {
            f"position_p95{ending}": errors[ceil(95 * len(errors) / 100) - 1] if errors else None,
            f"position{ending}": np.mean(errors) if errors else None,
            f"missed_nearby{ending}": sum(len(repeated(each)) for each in missed),
            f"ghosts{ending}": len(ghosts) / samples,
            f"ghost_scores{ending}": 2 * sum(ghosts),
        }
    return found


def agree(found, wanted):
    return {key: found[key] for key in wanted} == pytest.approx(wanted)


def near(each):
    return hypot(each["x"], each["y"]) < 10


@pytest.mark.parametrize("errors", [False, True])
def test_the_run_and_its_slices(score, errors):
    run = score(**RULES, errors=errors, metrics=METRICS)
    assert agree(run.metrics, expected())
    assert agree(figures_in(run, "distance=0-10"), expected(near))
    one_scene = expected(copies=lambda scene: scene == "shift-01", samples=10)
    assert agree(figures_in(run, "scene=shift-01"), one_scene)
    assert score(**RULES, errors=errors, metrics=METRICS, shards=5).metrics == run.metrics


def test_a_slice_of_labels_has_no_metric_that_counts_false_positives(score):
    found = figures_in(
        score(**RULES, metrics=METRICS, slices={"by": "occlusion"}), "occlusion=heavy"
    )
    wanted = expected(lambda each: each.get("occlusion") == "heavy")
    assert agree(found, {key: each for key, each in wanted.items() if "ghost" not in key})
    assert not any("ghost" in key for key in found)


@pytest.mark.parametrize(("key", "inside"), [(None, lambda _: True), ("distance=0-10", near)])
def test_a_replicate_equals_the_run_with_its_scenes_repeated(score, key, inside):
    run = score(**RULES, metrics=METRICS)
    by_class = {name: rows.lazy() for (name,), rows in run.records.group_by("class")}
    statistic = run.benchmark.statistics_across(by_class, run.totals)[key]
    weights = np.random.default_rng(0).multinomial(8, [1 / 8] * 8, 3)
    drawn = statistic.under(1.0 * weights)
    for number, row in enumerate(weights):
        copies = dict(zip(statistic.units, row, strict=True))
        wanted = expected(inside, copies.get, sum(copies[scene] for scene in SCENE_OF.values()))
        assert agree(
            {k: None if np.isnan(v[number]) else v[number] for k, v in drawn.items()}, wanted
        )


@pytest.mark.parametrize(
    ("take", "values", "wanted"),
    [
        ("p7", range(1, 101), 7),
        ("p50", [1, 2, 3, 4], 2),
        ("p50.01", [1, 2, 3, 4], 3),
        ("p0", [5, 3], 3),
        ("p100", [5, np.nan, 3], 5),
        ("p50", [], np.nan),
        ("p50", [1, np.inf], 1),
        ("mean", [1, np.inf], np.nan),
        ("mean", [np.nan], np.nan),
        ("count", [0, np.nan, 2], 2),
        ("sum", [], 0),
        ("per_sample", [1, 2], 0.75),
    ],
)
def test_small_cases(take, values, wanted):
    metric = OwnMetric(name="m", of="x", take=take)
    taken = gather(metric, np.array(values, float), np.zeros(len(values), int))
    found = figures(metric, {"car": taken}, np.array([4.0]))
    np.testing.assert_equal(found, {"m": [wanted], "m/car": [wanted]})


def test_a_metric_can_use_the_samples_and_the_truths_columns(score):
    where = "scene = 'shift-01' AND occlusion = 'heavy'"
    run = score(metrics={"name": "hidden", "where": where, "take": "count"})
    assert run.metrics["hidden"] == TRUTH.filter(scene="shift-01", occlusion="heavy").height > 0


def test_errors_from_the_view_equal_the_stored_ones(score):
    metrics = [{"name": f"own_{n}", "of": n, "take": "mean"} for n in ("ate", "ase", "aoe")]
    plain, stored = score(metrics=metrics).metrics, score(errors=True).metrics
    for error in ("ate", "ase", "aoe"):
        assert plain[f"own_{error}/pallet"] == pytest.approx(stored[f"{error.upper()}/pallet"])


def test_scales_and_names():
    metrics = [*METRICS, {"name": "precision_sum", "of": "x", "take": "sum", "better": "higher"}]
    benchmark = Boxes(Boxes.Settings(metrics=metrics))
    assert benchmark.scale("missed_nearby/a/b") == Scale(0, np.inf, False)
    assert benchmark.scale("ghost_scores") == Scale(-np.inf, np.inf, None)
    assert benchmark.scale("precision_sum") == Scale(-np.inf, np.inf, True)
    assert {"ghosts", "ghosts/*"} <= set(benchmark.names().metrics)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"name": "map@0.5"}, "built-in mAP@0.5"),
        ({"name": "AP"}, "built-in AP/"),
        ({"name": "recall"}, "built-in recall"),
        ({"name": "recall_pallet"}, "built-in recall_pallet"),
        ({"name": "labels"}, "built-in labels"),
        ({"name": "Ghosts"}, "two metrics named 'ghosts'"),
        ({"name": "a/b"}, "only letters"),
        ({"take": "p101"}, "a percentile such as p95"),
        ({"of": None}, "mean needs `of`"),
        ({"of": "scor"}, "Did you mean 'score'"),
        ({"of": "kind"}, "a number"),
        ({"of": "max(x)"}, "unknown function 'max'"),
        ({"where": "x"}, "true or false"),
        ({"where": "x IN (SELECT x FROM read_csv('t.csv'))"}, "subquery"),
    ],
)
def test_a_wrong_metric_is_refused(score, change, message):
    with pytest.raises(highbeam.InputError, match=message):
        score(metrics=[METRICS[3], {"name": "a", "of": "x", "take": "mean"} | change])


def test_only_a_changed_definition_keeps_two_runs_apart():
    def settings(take, better, where):
        metrics = [METRICS[1], METRICS[0] | {"take": take, "better": better}]
        return Boxes.Settings(metrics=metrics, slices={"name": "left", "where": where})

    rows = pl.DataFrame(
        {
            "slice": [None, None, "night", "left"],
            "metric": ["position", "position_p95", "position_p95/car", "mAP"],
        }
    )
    first = settings("p95", "lower", "y > 0")
    for other, wanted in [
        (settings("p95", None, "y > 0"), [False] * 4),
        (settings("p90", "lower", "y > 0"), [False, True, True, False]),
        (settings("p95", "lower", "y > 1"), [False, False, False, True]),
    ]:
        assert rows.select(first.redefined(other)).to_series().to_list() == wanted
