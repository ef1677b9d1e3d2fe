import json
from pathlib import Path

import polars as pl
import pytest

import highbeam
from tests.nuscenes_cases import rewritten
from tools.timing.agreement import largest_difference

SUMMARY = ("metrics_summary.json",)


def evaluate_real(data, model, output, truth="mini_val", split="mini_val"):
    folder = data / "nuscenes"
    predictions = folder / model / "results_nusc.json"
    return highbeam.evaluate(
        "nuscenes", truth=folder / truth, split=split, predictions=predictions, output=output
    )


@pytest.mark.parametrize(
    "model", ["pointpillars", "fastbev", "labels_as_predictions", "random_boxes"]
)
def test_a_submission_equals_the_devkits_summary_and_details(data, tmp_path, model):
    evaluate_real(data, model, tmp_path)
    assert largest_difference(tmp_path, data / "nuscenes" / model / "expected") < 1e-9


def test_a_one_scene_split_and_that_scenes_slice_equal_the_devkit(data, tmp_path):
    expected = data / "nuscenes/fastbev/expected_scene_0103"
    alone = evaluate_real(data, "fastbev", tmp_path / "alone", split="only_0103")
    assert largest_difference(tmp_path / "alone", expected, SUMMARY) < 1e-9
    evaluate_real(data, "fastbev", tmp_path / "whole")
    rows = pl.read_parquet(tmp_path / "whole/slices.parquet").filter(slice="scene=scene-0103")
    figures = dict(rows.filter(pl.col("labels") > 0).select("metric", "value").rows())
    assert {"nds", "map", "ate_2.0_car"} < figures.keys()
    assert figures == pytest.approx({name: alone.metrics[name] for name in figures}, abs=1e-9)


def test_serialised_boxes_serve_as_truth_where_no_cycle_is_in_a_rack(data, tmp_path):
    run = evaluate_real(data, "pointpillars", tmp_path, truth="mini_val_evalboxes.json", split=None)
    assert largest_difference(tmp_path, data / "nuscenes/pointpillars/expected") < 1e-9
    assert "no_racks" in {check.name for check in run.checks() if not check.passed}


def evaluate(synthetic, output, **arguments):
    arguments = {"truth": synthetic.truth, "predictions": synthetic.baseline, **arguments}
    return highbeam.evaluate("nuscenes", output=output, **arguments)


@pytest.fixture(scope="module")
def run(synthetic, tmp_path_factory):
    return evaluate(synthetic, tmp_path_factory.mktemp("run"), shards=1)


@pytest.mark.parametrize(
    ("shards", "flags"),
    [(2, []), (7, ["--direct_runner_bundle_repeat=1"]), (7, ["--direct_num_workers=2"])],
)
def test_shards_replays_and_workers_change_nothing(synthetic, run, tmp_path, shards, flags):
    other = evaluate(synthetic, tmp_path, shards=shards, beam_flags=flags)
    assert other.manifest.shards == shards
    assert other.metrics == run.metrics
    assert (other.checks(), other.manifest.counts) == (run.checks(), run.manifest.counts)
    order = ["sample", "kind", "row"]
    assert other.matches().sort(order).equals(run.matches().sort(order))
    for name in ("slices.parquet", "diagnosis.json"):
        assert (tmp_path / name).read_bytes() == Path(run.path, name).read_bytes()


def test_prepared_truth_gives_the_same_result_and_can_be_narrowed(
    synthetic, run, command, tmp_path
):
    prepared = tmp_path / "prepared"
    ended = command("prepare", "nuscenes", "--truth", synthetic.truth, "--output", prepared)
    assert ended.stdout.startswith("Prepared 20 samples")
    assert evaluate(synthetic, tmp_path / "a", truth=prepared).metrics == run.metrics
    (split := tmp_path / "split.json").write_text('["synthetic-2"]')
    assert evaluate(synthetic, tmp_path / "b", truth=prepared, split=split).manifest.samples == 5


def test_each_record_leads_back_to_its_box_and_its_partner(synthetic, run):
    results = json.loads(Path(synthetic.baseline).read_text())["results"]
    records = pl.read_parquet(f"{run.path}/matches/*/*.parquet", hive_partitioning=True)
    partners = records.filter(kind="label").select("sample", partner="row", back="match_2.0")
    pairs = (
        records.filter(kind="prediction")
        .join(partners, left_on=["sample", "match_2.0"], right_on=["sample", "partner"])
        .select("sample", "row", "class", "score", "back")
        .rows()
    )
    assert len(pairs) > 300
    for sample, row, name, score, back in pairs:
        box = results[sample][row]
        assert (box["detection_name"], box["detection_score"], row) == (name, score, back)


def test_every_filter_counts_what_it_drops(run):
    counts = {count.step: count for count in run.manifest.counts}
    steps = ["read", "map categories", "filter by points", "filter by range", "filter bike racks"]
    labels = [counts[step].labels for step in steps]
    assert labels == sorted(set(labels), reverse=True)
    assert labels[-1] == run.matches().filter(kind="label").height


def test_a_file_with_no_box_scores_zero_where_that_is_meant(synthetic, command, tmp_path):
    path = rewritten(
        synthetic.baseline, tmp_path / "p.json", lambda r: [b.clear() for b in r.values()]
    )
    assert command(*arguments(synthetic, path, tmp_path / "run")).status == 3
    ended = command(*arguments(synthetic, path, tmp_path / "run"), "--set=missing_samples=empty")
    assert ended.status == 0
    assert "NDS  0.0000\nmAP  0.0000" in ended.stdout
    assert "[no_predictions]" in ended.stderr


def arguments(synthetic, predictions, output):
    inputs = ["--truth", synthetic.truth, "--predictions", predictions]
    return ["evaluate", "nuscenes", *inputs, "--output", output]


def test_other_settings_and_a_partial_run_say_so(synthetic, command, tmp_path):
    path = rewritten(synthetic.baseline, tmp_path / "p.json", lambda results: results.popitem())
    (config := tmp_path / "config.json").write_text('{\n\t"dist_ths": [1, 2]\n}')
    settings = ["--config", config, "--set", "missing_samples=skip", "--set", "class_range.car=60"]
    ended = command(*arguments(synthetic, path, tmp_path / "run"), *settings)
    assert "not the official settings" in ended.stdout
    assert "This run is partial" in ended.stdout
    departures = highbeam.load_run(tmp_path / "run").manifest.departures
    assert departures.keys() == {"class_range", "dist_ths", "missing_samples"}


def test_a_misspelt_setting_is_named_with_the_nearest(synthetic, command, tmp_path):
    ended = command(*arguments(synthetic, synthetic.baseline, tmp_path), "--set", "dist_th=1")
    assert ended.status == 2
    assert "Did you mean 'dist_ths'?" in ended.stderr


@pytest.mark.parametrize(
    ("kept", "message"), [(None, "no such"), (0, "is empty"), (5000, "truncated")]
)
def test_an_unreadable_file_exits_2_and_leaves_nothing(synthetic, command, tmp_path, kept, message):
    path = tmp_path / "p.json"
    if kept is not None:
        path.write_bytes(Path(synthetic.baseline).read_bytes()[:kept])
    ended = command(*arguments(synthetic, path, tmp_path / "run"))
    assert (ended.status, ended.stdout) == (2, "")
    assert ended.stderr.splitlines()[-1].startswith(f"highbeam: {path}")
    assert message in ended.stderr
    assert not list(tmp_path.glob("run/[!.]*"))


def test_a_blocked_run_exits_3_and_harms_no_earlier_one(synthetic, command, tmp_path):
    def break_one(results):
        next(iter(results.values()))[1]["size"][0] = -1

    bad, output = rewritten(synthetic.baseline, tmp_path / "p.json", break_one), tmp_path / "run"
    ended = command(*arguments(synthetic, bad, output))
    assert ended.status == 3
    assert "box 1: size is [-1.0" in ended.stderr
    assert [path.name for path in output.glob("[!.]*")] == ["quality.json"]
    assert (
        command("check", "nuscenes", "--truth", synthetic.truth, "--predictions", bad).status == 3
    )

    assert command(*arguments(synthetic, synthetic.baseline, output)).status == 0
    before = {path: path.read_bytes() for path in output.rglob("*") if path.is_file()}
    assert command(*arguments(synthetic, synthetic.candidate, output)).status == 2
    assert command(*arguments(synthetic, bad, output), "--overwrite").status == 3
    assert {path: path.read_bytes() for path in before} == before
    assert not json.loads((output / "quality.blocked.json").read_text())["passed"]


def test_check_passes_good_inputs(synthetic, command):
    ended = command(
        "check", "nuscenes", "--truth", synthetic.truth, "--predictions", synthetic.baseline
    )
    assert ended.status == 0
    assert "0 warned, and none blocks" in ended.stdout
