"""Benchmarks in packages of their own: the example, and that of docs/development.md."""

import json
import re
import shlex
import sys
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import highbeam
from highbeam import plugin
from tests.plain_runs import run_plainly
from tests.plugins import GUIDE, install_plugins, write_lights


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return install_plugins(tmp_path_factory.mktemp("plugins"))


@pytest.fixture(autouse=True)
def _installed(site, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(site)
    monkeypatch.chdir(tmp_path)
    for file, text in zip(["truth.csv", "predictions.csv"], GUIDE["csv"], strict=True):
        Path(file).write_text(text)


NEARBY = shlex.split(GUIDE["sh"][0])[1:]


def test_the_guide_gives_a_whole_run_with_slices_a_diagnosis_and_a_page(command):
    ended = command(*NEARBY, "--shards", 2)
    assert ended.status == 0, ended.stderr
    run = highbeam.load_run("runs/nearby")
    assert run.metrics == {"mAP": 0.75, "AP/chair": 0.5, "AP/desk": 1.0}
    chairs = dict(run.slices().filter(metric="AP/chair").select("slice", "value").rows())
    assert (chairs["distance=0-10"], chairs["distance=10-20"]) == (1, 0)
    errors = run.diagnosis()["chair"]["errors"]
    assert (errors["missed"], errors["background"]) == (1, 1)
    assert "kitchen" in Path("runs/nearby/report.html").read_text()
    assert "<td>0.7500</td>" in run._repr_html_()
    exec(GUIDE["python"][1])


def test_its_setting_takes_effect_and_a_comparison_has_intervals(command):
    rows = [f"home{n},room{n},chair,{n / 20},0" for n in range(20)]
    Path("truth.csv").write_text("\n".join(["scene,sample,class,x,y", *rows]))
    for name, x in {"a": 0.5, "b": 0.0}.items():
        found = [f"room{number},chair,{x},0,0.5" for number in range(20)]
        Path("predictions.csv").write_text("\n".join(["sample,class,x,y,score", *found]))
        assert command(*NEARBY[:-1], name, "--set", "reach_m=0.52").status == 0
    result = highbeam.compare("a", "b", output="compared")
    change = result.headline["mAP"]
    assert change.low < change.change == pytest.approx(-0.45)
    assert change.high < 0
    assert result.labels["outcome"].to_list() == ["lost"] * 9
    assert "<table>" in result._repr_html_()


def test_a_missing_value_blocks_its_run(command):
    Path("predictions.csv").write_text("sample,class,x,y,score\nkitchen,a,0,0,1\noffice,a,0,,1\n")
    ended = command(*NEARBY)
    assert ended.status == 3
    assert "predictions.csv, line 3" in ended.stderr


def test_the_example_imports_nothing_of_highbeam_but_the_plugin_module(site):
    source = (site / "traffic_lights.py").read_text()
    assert re.findall(r"(?m)^.*\bhighbeam\b.*$", source) == ["from highbeam import plugin"]


def test_the_example_evaluates_compares_and_runs_nightly(command, tmp_path):
    truth, _ = write_lights(tmp_path, "2026-03-01.csv", wrong_every=10)
    write_lights(tmp_path, "2026-03-02.csv", wrong_every=2)
    assert re.search("traffic-lights +Traffic light states", command("benchmarks").stdout)
    for day in "12":
        inputs = "--truth", truth, "--predictions", f"2026-03-0{day}.csv"
        ended = command("evaluate", "traffic-lights", *inputs, "--output", day)
    assert (ended.status, ended.stdout) == (0, "Accuracy 0.5000\n")

    gates = [{"metric": "accuracy", "max_regression": 0.01, "significant": True}]
    Path("gates.json").write_text(json.dumps({"gates": gates}))
    assert command("compare", 1, 2, "--gates", "gates.json", "--output", "c").status == 4
    assert highbeam.compare("1", "2", output="c").headline["Accuracy"].high < 0

    keys = {"benchmark": "traffic-lights", "truth": str(truth), "output": "nights", "gates": gates}
    models = [{"name": "lights", "predictions": "{date}.csv"}]
    Path("nightly.json").write_text(json.dumps(keys | {"models": models}))
    nights = [command("nightly", "nightly.json", "--date", f"2026-03-0{day}") for day in "12"]
    assert [each.status for each in nights] == [0, 4]


def test_a_night_is_judged_by_the_version_that_scores_it(command):
    keys = {"benchmark": "nearby", "truth": "truth.csv", "output": "nights"}
    keys |= {"gates": [{"metric": "mAP", "max_regression": 0}]}
    models = [{"name": "model", "predictions": "{date}.csv"}]
    Path("nightly.json").write_text(json.dumps(keys | {"models": models}))
    for day, row in enumerate(["", "office,desk,9,9,0.1\n"], 1):
        Path(f"2026-03-0{day}.csv").write_text(GUIDE["csv"][1] + row)
    assert command("nightly", "nightly.json", "--date", "2026-03-01").status == 0
    (first,) = Path("nights").glob("runs/model/*/*/run")
    stored = (first / "run.json").read_text()
    (first / "run.json").write_text(stored.replace('"nearby 1.0"', '"nearby 0.9"'))

    ended = command("nightly", "nightly.json", "--date", "2026-03-02")

    assert (ended.status, "was scored again" in ended.stdout) == (0, True)
    (second,) = Path("nights").glob("runs/model/2026-03-02/*/run")
    with pytest.raises(highbeam.InputError, match=r"by nearby 0\.9 and by nearby 1\.0"):
        highbeam.compare(first, second, output="c")


def test_numpy_s_numbers_are_taken_and_a_misspelt_headline_is_named():
    table = plugin.Table("", ["n"], [[np.int64(3)]])
    scores = plugin.Scores({"accuracy": np.float32(0.5)}, {"Accuracy": "accuracy"}, [table])
    assert (type(scores.metrics["accuracy"]), type(table.rows[0][0])) == (float, int)
    with pytest.raises(highbeam.InputError, match="Did you mean 'accuracy'"):
        plugin.Scores(scores.metrics, {"Accuracy": "acuracy"})


def test_without_truth_rows_runs_on_other_truth_files_are_not_compared(tmp_path):
    truth, predictions = write_lights(tmp_path, "model.csv", wrong_every=10)
    highbeam.evaluate("traffic-lights", truth=truth, predictions=predictions, output="a")
    truth.write_text(truth.read_text().replace("red", "green", 1))
    highbeam.evaluate("traffic-lights", truth=truth, predictions=predictions, output="b")
    with pytest.raises(highbeam.InputError, match="their truth differs"):
        highbeam.compare("a", "b", output="c")


def test_a_broken_package_gives_a_clear_error_and_harms_no_other(command, tmp_path, monkeypatch):
    (info := tmp_path / "broken-1.0.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: broken\nVersion: 1.0\n")
    entries = "[highbeam.benchmarks]\nbroken = broken:Broken\nboxes = broken:Broken\n"
    (info / "entry_points.txt").write_text(entries)
    (tmp_path / "broken.py").write_text("import an_absent_library")
    monkeypatch.syspath_prepend(tmp_path)

    ended = command("evaluate", "broken", *NEARBY[2:])

    assert ended.status == 2
    assert "cannot be loaded from broken:Broken" in ended.stderr
    assert "an_absent_library" in ended.stderr
    assert re.search(
        "boxes +Oriented 3D boxes\nbroken +The benchmark", command("benchmarks").stdout
    )
    assert command(*NEARBY).status == 0
    assert "broken" not in sys.modules


@pytest.mark.beam
def test_a_class_that_is_passed_reaches_the_workers_and_cannot_pose_as_another(tmp_path):
    truth, predictions = write_lights(tmp_path, "model.csv", wrong_every=2)
    inputs = {"truth": truth, "predictions": predictions, "output": "run"}

    class Mine(import_module("traffic_lights").TrafficLights):
        pass

    with pytest.raises(highbeam.InputError, match="Give Mine a name of its own"):
        highbeam.evaluate(Mine, **inputs)
    with pytest.raises(highbeam.InputError, match="lacks name, title, combine, finish, match"):
        highbeam.evaluate(plugin.Benchmark, **inputs)
    Mine.name = "mine"
    run = highbeam.evaluate(Mine, **inputs, beam_flags=["--direct_num_workers=2"])
    assert run.metrics["accuracy"] == 0.5
    assert highbeam.compare(run, run, output="compared").passed


FAULTS = {
    "records of red differ": (
        "match",
        lambda own: lambda self, batch: own(self, batch).with_row_index("place"),
    ),
    r"In 2 shards, accuracy is 0\.\d+, and in one shard": (
        "match",
        lambda own: lambda self, batch: own(self, replace(batch, labels=batch.labels[1:])),
    ),
    "outside its `scale`": ("scale", lambda _: lambda *_: plugin.Scale(high=0.1)),
    "not among the metrics": ("names", lambda _: lambda _: plugin.Names(["accuracy"])),
    "in `statistics` under weights of one": (
        "statistics",
        lambda own: lambda self, rows, totals: own(self, rows.filter(pl.col("right")), totals),
    ),
}


@pytest.mark.parametrize("breach", FAULTS)
def test_the_contract_holds_for_the_example_and_names_a_breach(tmp_path, breach):
    truth, predictions = write_lights(tmp_path, "model.csv", wrong_every=10)
    sound, (method, spoil) = import_module("traffic_lights").TrafficLights, FAULTS[breach]
    assert plugin.check_contract(sound, truth=truth, predictions=predictions)["accuracy"] == 0.9
    spoilt = type("Spoilt", (sound,), {method: spoil(getattr(sound, method))})
    with pytest.raises(AssertionError, match=breach):
        plugin.check_contract(spoilt, truth=truth, predictions=predictions)


def test_a_blank_in_a_tables_only_value_is_no_empty_sample(tmp_path):
    columns = [plugin.Column("sample", pl.String), plugin.Column("depth", pl.Float64)]
    (path := tmp_path / "depths.csv").write_text("sample,depth\na,1\nb,\n")

    class Depth(plugin.Benchmark):
        name = title = "depth"
        match = combine = finish = None

        def plan(self, job):
            return plugin.plan_tables(job, columns, columns)

        def read(self, job, shard):
            return plugin.read_tables(shard)

    assert "line 3" in run_plainly(Depth, path, path).failed["missing_value"]


def test_a_box_benchmark_that_drops_its_false_positives_is_stopped(site, tmp_path):
    class Inner(import_module("nearby").Nearby):
        def match_boxes(self, batch):
            return super().match_boxes(batch).drop_nulls("match")

    paths = tmp_path / "truth.csv", tmp_path / "found.csv"
    for path, text in zip(paths, GUIDE["csv"], strict=True):
        path.write_text(text)
    assert "counts_add_up" in run_plainly(Inner, *paths).failed


def test_an_empty_headline_is_refused(site, tmp_path):
    class Headless(import_module("traffic_lights").TrafficLights):
        name = "headless"

        def finish(self, summaries, totals):
            return replace(super().finish(summaries, totals), headline={})

    truth, predictions = write_lights(tmp_path, "found.csv", 5)
    with pytest.raises(highbeam.InputError, match="empty headline"):
        highbeam.evaluate(Headless, truth=truth, predictions=predictions, output=tmp_path / "run")
