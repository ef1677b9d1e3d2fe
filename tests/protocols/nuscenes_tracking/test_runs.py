"""Tracking on the real cases, on small tracks with known figures, and through the other jobs."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest
import yaml
from polars.testing import assert_frame_equal

import highbeam
from highbeam import devkit
from highbeam.protocols.nuscenes_tracking import NuScenesTracking
from highbeam.synthetic.tables import write_tables
from highbeam.synthetic.trackers import Tracker, write_tracks
from highbeam.synthetic.world import World, make_scene
from tests.plain_runs import run_plainly
from tools.timing.agreement import largest_difference

WORLD = World([f"scene-{number}" for number in range(8)], samples_per_scene=6, objects_per_scene=20)
FIRST_RELEASE = Path(__file__).parents[2] / "fixtures/format-1"


def real(data, case):
    folder = data / "nuscenes"
    return folder / "mini_val", folder / "tracking" / case / "results.json", "mini_val"


@pytest.mark.parametrize("case", ["fastbev_greedy", "megvii_kalman", "synthetic_awkward"])
def test_the_real_cases_equal_the_devkit(data, tmp_path, case):
    run = run_plainly(NuScenesTracking, *real(data, case))
    expected = data / "nuscenes/tracking" / case / "expected"
    for name in ("metrics_summary.json", "metrics_details.json"):
        (tmp_path / name).write_bytes(run.scores.files[name])
    assert largest_difference(tmp_path, expected) < 1e-7
    official = json.loads((expected / "metrics_summary.json").read_text())["label_metrics"]
    for key in official.keys() - {"motp", "amotp"}:
        ours = {name: run.metrics[f"{key}_{name}"] for name in official[key]}
        assert ours == {
            n: None if np.isnan(v) else pytest.approx(v, abs=1e-9) for n, v in official[key].items()
        }
    expected = ["class_changes", "class_without_predictions"]
    assert sorted(run.failed) == expected * (case == "synthetic_awkward")


def test_the_stand_in_is_called_as_the_devkit_is(data, tmp_path):
    truth, predictions, split = map(str, real(data, "megvii_kalman"))
    config = devkit.config_factory("tracking_nips_2019")
    summary = devkit.TrackingEval(
        config, predictions, split, str(tmp_path), "v1.0-mini", truth
    ).main()
    assert largest_difference(tmp_path, Path(predictions).with_name("expected")) < 1e-7
    assert summary["amota"] == pytest.approx(0.7061, abs=1e-4)


def tracks(*rows, **columns):
    """From rows of a frame, an id and x: cars in one scene, with frames half a second apart."""
    table = pl.DataFrame(rows, ["frame", "track", "x"], orient="row")
    fixed = {"y": 0.0, "z": 0.0, "width": 2.0, "length": 4.0, "height": 1.5, "yaw": 0.0}
    return table.select(
        "track",
        "x",
        pl.lit("car").alias("class"),
        sample=pl.format("f{}", "frame"),
        **fixed,
        scene=pl.lit("drive"),
        timestamp=pl.datetime(2024, 1, 1) + pl.duration(milliseconds=500 * pl.col("frame")),
    ).with_columns(**columns)


@pytest.fixture
def score(tmp_path):
    def run(labels, predictions, **settings):
        labels.write_csv(tmp_path / "labels.csv")
        if "score" not in predictions:
            predictions = predictions.with_columns(score=0.9)
        predictions.drop("timestamp").write_csv(tmp_path / "tracks.csv")
        settings = {"frame": "ego", "missing_samples": "empty"} | settings
        return run_plainly(
            NuScenesTracking, tmp_path / "labels.csv", tmp_path / "tracks.csv", **settings
        )

    return run


PARKED = tracks(*((frame, "a", 10.0) for frame in range(5)))


def test_each_event_is_recorded_with_its_ids(score):
    run = score(PARKED, tracks((0, "1", 10.5), (1, "1", 10.5), (3, "2", 11.0), (4, "2", 30.0)))
    events = run.records.drop_nulls("event").select(
        "sample", "event", "label_track", "predicted_track"
    )
    assert events.rows() == [
        ("f0", "match", "a", "1"),
        ("f1", "match", "a", "1"),
        ("f2", "miss", "a", None),
        ("f3", "switch", "a", "2"),
        ("f4", "miss", "a", None),
        ("f4", "false_positive", None, "2"),
    ]
    expected = {
        "tp": 2,
        "ids": 1,
        "fn": 2,
        "fp": 1,
        "frag": 1,
        "mota": 0.2,
        "motp": 2 / 3,
        "lgd": 0.5,
    }
    assert {key: run.metrics[key] for key in expected} == pytest.approx(expected)
    assert run.metrics["amota_bus"] is None


def test_a_truth_without_scenes_blocks(score):
    run = score(PARKED.drop("scene"), PARKED)
    assert (run.blocked, list(run.failed)) == (True, ["no_frame"])


def test_delays_are_in_real_time_and_null_where_its_unit_is_not_known(score):
    frames = tracks(*((frame, "a", 10.0) for frame in range(30)))
    number = pl.int_range(pl.len())
    tenths = pl.datetime(2024, 1, 1) + pl.duration(milliseconds=100 * number)
    late = frames[10:].with_columns(
        track=pl.lit("1"), x=pl.when(number < 5).then(10.0).otherwise(30)
    )
    timed = score(frames.with_columns(timestamp=tenths), late).metrics
    assert (timed["tid"], timed["lgd_car"]) == pytest.approx((1.0, 1.5))
    counted = score(frames.with_columns(timestamp=number), late).metrics
    assert (counted["tid"], counted["lgd_car"], counted["tp"]) == (None, None, 5)


def test_a_label_keeps_its_partner_past_a_nearer_one(score):
    run = score(PARKED.head(2), tracks((0, "1", 11.5), (1, "1", 11.5), (1, "2", 10.0)))
    assert run.records.filter(kind="label")["predicted_track"].to_list() == ["1", "1"]


def test_a_gap_is_filled_with_the_devkits_reversed_weights(score):
    run = score(PARKED, tracks((0, "1", 10.0), (4, "1", 14.0)))
    assert run.records.filter("filled")["x"].to_list() == [13, 12, 11]


def test_events_are_those_of_the_reported_threshold(score):
    weak = tracks(*((frame, "weak", 30.0) for frame in range(5)), score=0.1)
    run = score(PARKED, pl.concat([PARKED.with_columns(score=0.5), weak]))
    assert (run.metrics["amota"], run.metrics["fp"]) == (1, 0)
    assert run.records.filter(predicted_track="weak")["event"].to_list() == [None] * 5


@pytest.mark.parametrize(
    ("change", "check", "words"),
    [
        (lambda t: pl.concat([t, t[2]]), "repeated_id", "id is 'a'"),
        (lambda t: t.with_columns(track=None), "no_id", "tracks.csv"),
        (lambda t: t.with_columns(score=float("nan")), "bad_score", "tracks.csv"),
        (
            lambda t: t.with_columns(pl.lit("barrier").alias("class")),
            "untracked_class",
            "barrier: 5 boxes",
        ),
        (lambda t: t.head(4), "missing_samples", "f4"),
    ],
)
def test_bad_predictions_block(score, change, check, words):
    run = score(PARKED, change(PARKED), missing_samples="block")
    assert run.blocked
    assert words in run.failed[check]


def test_a_truth_without_a_tracked_label_blocks(score):
    run = score(PARKED.with_columns(pl.lit("auto").alias("class")), PARKED)
    assert (run.blocked, list(run.failed)) == (True, ["no_labels"])


def test_frames_need_timestamps_of_their_own(score):
    assert "no_frame" in score(PARKED.with_columns(timestamp=1), PARKED).failed


def test_the_silent_mistakes_warn(score):
    cars = tracks(*((frame, str(car), 20.0 * car - 40) for frame in range(6) for car in range(5)))
    cars = pl.concat([cars, cars.with_columns(track="far" + pl.col("track"), y=20.0)])
    assert score(cars, cars).failed == {}

    renamed = score(cars, cars.with_columns(track=pl.int_range(pl.len())))
    assert (list(renamed.failed), renamed.blocked) == (["ids_never_last"], False)
    places = (
        cars.reverse()
        .filter(pl.col("sample") > "f2")
        .with_columns(track=cars["track"].head(15).extend(cars["track"][30:45]))
    )
    reused = score(cars, pl.concat([cars.filter(pl.col("sample") <= "f2"), places]))
    assert (list(reused.failed), reused.blocked) == (["reused_id"], False)


def test_a_detection_submission_is_named(data):
    truth, _, split = real(data, "")
    run = run_plainly(NuScenesTracking, truth, data / "nuscenes/fastbev/results_nusc.json", split)
    assert (list(run.failed), run.blocked) == (["detection_submission"], True)


def test_the_first_releases_prepared_truth_is_to_be_prepared_again():
    with pytest.raises(highbeam.InputError, match="Prepare it again"):
        run_plainly(NuScenesTracking, FIRST_RELEASE / "prepared", FIRST_RELEASE / "submission.json")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A synthetic data root, with a tracker's files of two nights. The second switches more."""
    root = tmp_path_factory.mktemp("tracking")
    write_tables(WORLD, str(root / "v1.0-synthetic"), {"all": WORLD.scenes})
    scenes = [make_scene(WORLD, number) for number in range(len(WORLD.scenes))]
    for day, rate in ((1, 0.02), (2, 0.4)):
        write_tracks(Tracker(switch_rate=rate), scenes, str(root / f"2026-03-0{day}.json"))
    return root


@pytest.fixture(scope="module")
def plain(site):
    return run_plainly(NuScenesTracking, site, site / "2026-03-01.json", "all", shards=1)


def test_the_graph_gives_the_same_in_shards_and_from_prepared_truth(site, plain, tmp_path):
    prepared = highbeam.prepare("nuscenes", truth=site, split="all", output=tmp_path / "prepared")
    run = highbeam.evaluate(
        NuScenesTracking.name,
        truth=prepared,
        predictions=site / "2026-03-01.json",
        output=tmp_path / "run",
        shards=5,
    )
    assert run.metrics == plain.metrics
    records = (
        run.matches().select(plain.records.columns).with_columns(pl.col("class").cast(pl.String))
    )
    assert_frame_equal(
        records.drop("history"), plain.records.drop("history"), check_row_order=False
    )
    counts = dict(records["event"].value_counts().rows())
    figures = {"match": "tp", "switch": "ids", "miss": "fn"}
    assert {key: counts[event] for event, key in figures.items()} == {
        key: run.metrics[key] for key in figures.values()
    }


def test_a_slice_equals_the_run_of_its_scene(site, plain, tmp_path):
    samples = plain.totals.samples.filter(scene="scene-3")["sample"]
    (split := tmp_path / "scene.txt").write_text("\n".join(samples))
    alone = run_plainly(NuScenesTracking, site, site / "2026-03-01.json", split).metrics
    sliced = plain.scores.files["slices.parquet"].filter(
        pl.col("slice") == "scene=scene-3", pl.col("labels") > 0
    )
    values = dict(sliced["metric", "value"].rows())
    assert len(values) > 30
    assert values == pytest.approx({name: alone[name] for name in values})


def test_a_replicate_equals_the_run_with_its_scenes_repeated(plain):
    weights = [3, 0, 1, 0, 2, 1, 0, 1]
    cars = plain.records.filter(pl.col("class") == "car")
    statistic = plain.benchmark.statistics(cars.lazy(), plain.totals)[None]
    drawn = statistic.under(np.array([weights], float))

    def repeated(table):
        chosen = np.repeat(WORLD.scenes, weights)
        return pl.concat(
            table.filter(scene=scene).with_columns(pl.col("scene", "sample") + f"-{n}")
            for n, scene in enumerate(chosen)
        )

    totals = replace(plain.totals, samples=repeated(plain.totals.samples))
    combined = plain.benchmark.combine("car", repeated(cars).lazy(), totals.samples)
    expected = {name: each[0] for name, each in combined.curves.metrics(plain.settings).items()}
    assert {name: each.item() for name, each in drawn.items()} == pytest.approx(expected)


def test_a_night_with_more_switches_fails_its_gate(site, command, tmp_path):
    keys = {
        "benchmark": NuScenesTracking.name,
        "truth": str(site),
        "split": "all",
        "output": "nights",
    }
    keys |= {"predictions": f"{site}/{{date}}.json", "models": [{"name": "tracker"}]}
    keys["gates"] = [{"metric": "ids", "max_regression": 5, "significant": True}]
    (config := tmp_path / "nightly.yaml").write_text(yaml.safe_dump(keys))
    nights = [command("nightly", config, "--date", f"2026-03-0{day}") for day in (1, 2)]
    assert [night.status for night in nights] == [0, 4]
    (changes,) = tmp_path.glob("nights/runs/tracker/*/*/comparison/changes.parquet")
    amota = pl.read_parquet(changes).filter(pl.col("slice").is_null(), metric="amota")
    assert amota["low"].item() < amota["change"].item() < amota["high"].item() < 0


def test_labels_whose_ids_or_names_are_not_those_of_objects_are_a_mistake(score):
    cars = tracks(*((frame, str(car), 9.0 * car - 40) for frame in range(12) for car in range(9)))
    assert "ids_of_boxes" in score(cars.with_columns(track=pl.int_range(pl.len())), cars).failed
    named = pl.when(track="0").then(pl.lit("Car")).otherwise("class").alias("class")
    assert "Car" in score(cars.with_columns(named), cars).failed["misspelt_category"]
