"""Criteria, slices and operating points on a team's own data, against plain loops."""

from math import hypot, pi

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam.detection.slice_rules import apply_rules
from highbeam.protocols import nuscenes
from highbeam.protocols.boxes import Boxes
from tests.detection.warehouse_runs import FOUND, TRUTH, apart, by_loop, figures_in
from tests.oriented_boxes import box, table
from tests.plain_runs import run_plainly

RULES = {"criterion": "center_distance", "thresholds": [0.25], "errors": True}
POINTS = {"at_precision": [0.9, 1], "at_score": [0.5]}


def points_by_loop(name, labels, pairs, samples):
    def counts(least):
        kept = [label for each, label in pairs if each["score"] >= least]
        return sum(map(bool, kept)), len(kept)

    hits, kept = counts(0.5)
    expected = {
        f"precision_at_s0.5_{name}": hits / kept,
        f"recall_at_s0.5_{name}": hits / len(labels),
        f"fp_per_sample_at_s0.5_{name}": (kept - hits) / samples,
        f"ATE/{name}": np.mean([apart(*pair) for pair in pairs if pair[1]]),
    }
    for precision in (90, 100):
        scores = {each["score"] for each, _ in pairs}
        good = [(counts(s)[0], s) for s in scores if 100 * counts(s)[0] >= precision * counts(s)[1]]
        hits, least = max(good, default=(0, None))
        expected[f"recall_at_p{precision}_{name}"] = hits / len(labels)
        expected[f"score_at_p{precision}_{name}"] = least
    return expected


@pytest.mark.parametrize("name", ["worker", "pallet"])
def test_operating_points_in_the_run_and_in_slices(score, name):
    corridor = {"name": "corridor", "where": "ABS(Left_m) < 2 AND forward_m BETWEEN 0 AND 20"}
    hidden = {"name": "hidden", "where": "occlusion = 'heavy' AND distance < 15"}
    run = score(**RULES, **POINTS, slices=[corridor, hidden])
    labels, pairs = by_loop(name)

    def inside(each):
        return abs(each["y"]) < 2 and each["x"] <= 20

    in_corridor = [pair for pair in pairs if inside(pair[1] or pair[0])]
    shift = TRUTH.filter(scene="shift-01")
    in_shift = by_loop(name, shift, FOUND.join(shift, "sample", "semi", maintain_order="left"))
    whole = points_by_loop(name, labels, pairs, 75)
    for found, expected in (
        (run.metrics, whole),
        (
            figures_in(run, "corridor"),
            points_by_loop(name, [*filter(inside, labels)], in_corridor, 75),
        ),
        (figures_in(run, "scene=shift-01"), points_by_loop(name, *in_shift, 10)),
    ):
        assert {key: found[key] for key in expected} == pytest.approx(expected)

    own = [e for e in labels if e["occlusion"] == "heavy" and hypot(e["x"], e["y"]) < 15]
    least = {f"recall_{name}": 0, f"recall_at_p90_{name}": whole[f"score_at_p90_{name}"]}
    for metric, threshold in least.items():
        hits = sum(label in own and each["score"] >= threshold for each, label in pairs)
        assert figures_in(run, "hidden")[metric] == pytest.approx(hits / len(own))
    assert all(metric.startswith("recall") for metric in figures_in(run, "hidden"))


def test_a_replicate_equals_the_run_with_its_scenes_repeated(score):
    run, weights = score(**RULES, **POINTS), [2, 0, 1, 3, 0, 1, 1, 0]
    records = run.records.lazy().filter(pl.col("class") == "worker")
    statistic = run.benchmark.statistics(records, run.totals)[None]
    drawn = statistic.under(np.array([weights], float))

    def repeated(rows):
        scenes = rows.drop("scene", strict=False).join(
            TRUTH["sample", "scene"].unique(), "sample", maintain_order="left"
        )
        return pl.concat(
            scenes.filter(scene=scene).with_columns(pl.col("sample") + f"/{copy}")
            for scene, count in zip(statistic.units, weights, strict=True)
            for copy in range(count)
        )

    expected = points_by_loop("worker", *by_loop("worker", repeated(TRUTH), repeated(FOUND)), 80)
    assert {key: drawn[key].item() for key in expected} == pytest.approx(expected)


def test_the_names_of_slices(score, tmp_path):
    tags = TRUTH.select("sample").unique().sort("sample").with_row_index("heat")
    tags.with_columns(night=pl.col("heat") < 30).write_csv(tmp_path / "tags.csv")
    settings = {"sample_tags": str(tmp_path / "tags.csv"), "class_range": {"worker": 20}}
    rules = [
        {"by": "occlusion"},
        {"by": "length", "bins": [0, 1, 2]},
        {"by": ["night", "distance"]},
    ]
    run = score(**settings, slices=rules)
    table = run.scores.files["slices.parquet"]
    assert {"occlusion=heavy", "length=0-1", "length=2+", "night & distance=0-10"} <= set(
        table["slice"]
    )
    assert not table["slice"].str.starts_with("heat").any()
    assert run.failed["unbinned_tag"] == "heat"
    assert set(table.filter(slice="distance=20-30")["class"]) == {
        None,
        "visitor",
        "pallet",
        "forklift",
    }
    binned = score(**settings, slices=[{"by": "heat", "bins": [0, 30]}])
    assert figures_in(binned, "heat=0-30") == figures_in(binned, "night")
    assert "unbinned_tag" not in binned.failed


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ({"by": "oclusion"}, "Did you mean 'occlusion'"),
        ({"by": "x"}, "give the edges"),
        ({"by": "occlusion", "bins": [1]}, "no column that holds only numbers"),
        ({"name": "a", "where": "score > 0.5"}, "set at_score"),
        ({"name": "a", "where": "x + 1"}, "true or false"),
        ({"name": "a", "where": "occlusion > 1"}, "cannot be computed"),
        ({"name": "a", "where": "x <"}, "no SQL condition"),
        ({"name": "a", "where": "x IN (SELECT x FROM read_csv('t.csv'))"}, "subquery"),
    ],
)
def test_a_wrong_rule_is_refused(score, rule, message):
    with pytest.raises(highbeam.InputError, match=message):
        score(slices=[rule])


def test_own_columns_keep_their_type_and_cannot_spoil_a_table(score, tmp_path):
    truth = table([box(), box(x=5.0)]).with_columns(
        level=pl.Series([1, 2]), code=pl.lit("007"), score=0.5, kind=True, points=pl.lit("a.bin")
    )
    records = score(truth, table([box(score=0.9)], scored=True), shards=1).records
    assert records.filter(kind="label")["level", "code", "truth_score", "truth_kind"].row(1) == (
        2,
        "007",
        0.5,
        True,
    )
    for form in ("parquet", "ndjson"):
        getattr(truth.with_columns(corners=[1, 2]), f"write_{form}")(path := tmp_path / f"t.{form}")
        assert run_plainly(Boxes, path, tmp_path / "p.parquet").metrics["mAP@0.5"] == 0.5


def test_one_table_serves_boxes_and_nuscenes(score):
    truth, found = (rows.with_columns(pl.lit("car").alias("class")) for rows in (TRUTH, FOUND))

    def other_names(rows):
        turn = {
            "qw": (pl.col("yaw") / 2).cos(),
            "qx": 0.0,
            "qy": 0.0,
            "qz": (pl.col("yaw") / 2).sin(),
        }
        names = {"length": "dx", "width": "dy", "height": "dz", "sample": "sample_token"}
        return rows.with_columns(**turn).drop("yaw").rename(names)

    for options in ({}, {"benchmark": nuscenes.NuScenes, "frame": "ego"}):
        one = score(truth, found, **options, slices=[{"by": "occlusion"}])
        assert score(other_names(truth), other_names(found), **options).metrics == pytest.approx(
            one.metrics
        )
        assert figures_in(one, "occlusion=heavy")


@pytest.mark.parametrize(("excluded", "ap"), [("drop", 0.5), ("ignore", 1.0)])
def test_labels_with_few_points_are_dropped_or_become_regions(score, excluded, ap):
    truth = table([box(), box(x=5.0), box(x=50.0)]).with_columns(points=pl.Series([9, 2, 9]))
    found = table([box(score=0.5), box(x=5.0, score=0.9), box(x=-9.0, score=1.0)], scored=True)
    run = score(truth, found, min_points=5, region={"forward_m": [0, 40]}, excluded_labels=excluded)
    assert run.metrics["mAP@0.5"] == ap


def test_from_above_height_does_not_count_and_the_errors_are_those_of_the_match(score):
    truth = table([box()]).with_columns(vx=0.0, vy=0.0)
    found = table([box(x=0.1, z=9.0, dz=2.0, yaw=pi, score=1.0)], scored=True).with_columns(
        vx=3.0, vy=4.0
    )
    assert score(truth, found).metrics["mAP@0.5"] == 0
    metrics = score(truth, found, criterion="iou_bev", errors=True).metrics
    assert [metrics[name] for name in ("mAP@0.5", "mATE", "mASE", "mAOE", "mAVE")] == pytest.approx(
        [1, 0.1, 0.5, pi, 5]
    )


def test_the_view_is_not_planned_again_for_each_rule(score, monkeypatch):
    """A query that grows with each rule, and is resolved after each, takes quadratic time."""
    run, resolved = score(), []
    resolve = pl.LazyFrame.collect_schema
    monkeypatch.setattr(
        pl.LazyFrame, "collect_schema", lambda rows: resolved.append(1) or resolve(rows)
    )

    def resolutions(count):
        rules = [{"name": f"r{n}", "where": f"x > {n} AND scene != 'a'"} for n in range(count)]
        resolved.clear()
        sliced = apply_rules(
            Boxes(Boxes.Settings(slices=rules)), run.records.lazy(), run.totals.samples
        )
        assert len(sliced.of_objects) == count + 1
        return len(resolved)

    assert resolutions(200) == resolutions(20) > 0
