"""Which run a night is held to: the best night, an accepted one, or another model."""

import json
import re
import shutil

import polars as pl
import pytest

from tests.nights import CARS, METRIC, Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "nuit {1}", gates=[{"metric": METRIC, "max_regression": 0.06}])


@pytest.fixture
def night(site, command):
    def run(day, found=None):
        if found:
            site.deliver(day, found)
        return command(*site.arguments(day))

    return run


def test_a_model_cannot_sink_a_little_each_night(site, night):
    ended = [night(day, found) for day, found in {1: 114, 2: 120, 3: 115, 4: 110}.items()]
    assert [each.status for each in ended] == [0, 0, 0, 4]
    assert site.history() == {
        1: ("baseline", None),
        2: ("passed", 1),
        3: ("passed", 2),
        4: ("failed", 2),
    }
    assert "lidar is the baseline" in ended[0].stdout
    assert "passed" not in ended[0].stdout

    assert night(5).status == 2
    page = (site.output / "report.html").read_text()
    link = re.search(r'<a href="([^"]+)">The comparison of 2026-03-04', page)
    assert (site.output / link[1]).is_file()


def test_last_passed_lets_it_sink_when_it_is_written_out(site, night):
    site.configure(baseline="last_passed")
    assert [night(day, 125 - 5 * day).status for day in (1, 2, 3)] == [0, 0, 0]
    site.configure(baseline="best_passed")
    assert night(3).status == 4


@pytest.mark.parametrize("significant", [False, True])
def test_a_class_cannot_sink_while_the_headline_rises(site, night, significant):
    both = pl.concat([CARS, CARS.with_columns(pl.lit("bus").alias("class"), y=20.0)])
    both.write_csv(site.folder / "truth.csv")
    limit = {"max_regression": 0.06, "significant": significant}
    site.configure(gates=[{"metric": METRIC, **limit}, {"metric": "AP/*@0.5", **limit}])
    for day, (cars, buses) in {1: (60, 120), 2: (90, 114), 3: (120, 108)}.items():
        found = both.sort("x", "sample").filter(
            pl.int_range(pl.len()).over("class")
            < pl.when(pl.col("class") == "car").then(cars).otherwise(buses)
        )
        found.with_columns(score=0.9).write_csv(site.deliver(day, 1))
        ended = night(day)
    assert site.history() == {1: ("baseline", None), 2: ("passed", 1), 3: ("failed", 1)}
    assert "AP/bus@0.5: worse by 0.1 (1.0000 to 0.9000)" in ended.stdout
    *_, entry = sorted((site.output / "log").iterdir())
    reasons = {gate["subject"]: gate["reason"] for gate in json.loads(entry.read_text())["gates"]}
    assert reasons["AP/car@0.5"].startswith("against 2026-03-02, better by 0.25")


def test_an_accepted_night_replaces_the_better_ones_before_it(site, night):
    night(1, 120)
    assert night(2, 100).status == 4
    site.configure(baseline="2026-03-02")
    assert night(2).status == 0
    site.configure(baseline="best_passed")
    assert [night(3, 96).status, night(4, 92).status] == [0, 4]
    assert site.history()[4] == ("failed", 2)


def test_a_night_that_was_only_run_first_is_not_taken_for_accepted(site, night):
    night(3, 100)
    night(1, 120)
    assert night(4, 101).status == 4


def test_the_best_night_outlasts_edits_of_the_truth_and_one_that_was_outdone_is_not_needed(
    site, night
):
    night(1, 110)
    night(2, 120)
    site.deliver(1, 1).unlink()
    for day, found in {3: 115, 4: 116, 5: 111}.items():
        site.add_labels(day)
        night(day, found)
    assert [site.history()[day] for day in (3, 4, 5)] == [*[("passed", 2)] * 2, ("failed", 2)]


def test_a_best_night_that_was_removed_is_missed(site, night):
    night(1, 120)
    night(2, 115)
    shutil.rmtree(site.output / "runs/lidar/2026-03-01")
    ended = night(3, 110)
    assert site.history()[3] == ("uncompared", None)
    assert "The baseline is lidar on 2026-03-01" in ended.stdout


@pytest.mark.parametrize(("removed", "outcome"), [(False, ("failed", 1)), (True, ("passed", 2))])
def test_a_history_of_version_1_is_held_to_the_best_run_that_it_kept(site, night, removed, outcome):
    site.configure(baseline="last_passed")
    night(1, 120)
    night(2, 115)
    for path in (site.output / "log").iterdir():
        entry = json.loads(path.read_text()) | {"format_version": 1}
        entry["status"] = entry["status"].replace("baseline", "passed")
        del entry["other_baselines"], entry["behind"], entry["accepted"]
        path.write_text(json.dumps(entry))
    site.configure(baseline="best_passed")
    assert "nothing has changed" in night(2).stderr
    if removed:
        shutil.rmtree(site.output / "runs/lidar/2026-03-01")
    night(3, 110)
    assert site.history()[3] == outcome


def test_a_baseline_is_not_scored_on_drives_that_it_never_saw(site, night):
    site.configure(settings={"missing_samples": "empty"})
    night(1, 120)
    new = CARS.with_columns(pl.format("new {}", "sample").alias("sample"))
    pl.concat([CARS, new]).write_csv(site.folder / "truth.csv")
    pl.concat([CARS.head(70), new.head(70)]).with_columns(score=0.9).write_csv(site.deliver(2, 1))
    assert "no predictions for 12 samples that are new" in night(2).stdout
    assert site.history()[2] == ("uncompared", None)


def test_a_night_without_gates_has_not_passed(site, night):
    site.configure(gates=[])
    assert [night(1, 120).status, night(2, 60).status] == [0, 0]
    assert site.history() == {1: ("baseline", None), 2: ("ungated", 1)}


@pytest.mark.parametrize("name", ["Lidar-v2", "lidar_v2", "lidar v2"])
def test_a_retyped_name_is_refused(site, night, name):
    site.configure(models=[{"name": "lidar-v2"}], predictions="predictions/lidar/{date}.csv")
    night(1, 120)
    site.configure(models=[{"name": name}])
    ended = night(2, 60)
    assert ended.status == 2
    assert "Write 'lidar-v2'" in ended.stderr


def test_a_name_that_was_never_scored_may_be_corrected(site, night):
    site.configure(models=[{"name": "Lidar"}])
    assert night(1).status == 2
    site.configure(models=[{"name": "lidar"}])
    assert night(1, 120).status == 0


def drive(site, day, **found):
    """That day's own drives, whose samples are named as on every other day."""
    cars = CARS.with_columns(y=10.0 * day).sort("x", "sample")
    cars.write_csv(site.folder / f"labels-03{day:02d}.csv")
    for model, count in found.items():
        cars.head(count).with_columns(score=0.9).write_csv(site.deliver(day, 1, model))


def test_an_earlier_night_is_no_baseline_for_other_drives(site, night):
    site.configure(truth="labels-{date:%m%d}.csv")
    drive(site, 1, lidar=120)
    drive(site, 2, lidar=60)
    assert night(1).status == 0
    assert "set baseline to {model: NAME}" in night(2).stdout
    assert (site.history()[2], site.runs()) == (("uncompared", None), 2)

    site.configure(gates=[{"metric": METRIC, "min": 0.4}])
    assert night(2).status == 0


def test_a_path_in_the_settings_takes_the_date_too(site, night):
    gates = [{"metric": METRIC, "slice": "weather=fog", "min": 0.5}]
    site.configure(settings={"sample_tags": "tags-{date}.csv"}, gates=gates)
    tags = CARS.select("sample", weather=pl.lit("fog")).unique()
    tags.write_csv(site.folder / "tags-2026-03-01.csv")
    assert night(1, 120).status == 0


def test_another_model_is_the_baseline_on_the_same_drives(site, night):
    models = [{"name": "lidar"}, {"name": "old"}]
    site.configure(truth="labels-{date:%m%d}.csv", baseline={"model": "old"}, models=models)
    drive(site, 1, lidar=118, old=120)
    drive(site, 2, lidar=80, old=100)
    drive(site, 3, lidar=120)
    assert [night(day).status for day in (1, 2, 3)] == [0, 4, 2]
    assert site.history() == {1: ("passed", 1), 2: ("failed", 2), 3: ("uncompared", None)}
    assert site.history("old")[2] == ("baseline", None)

    assert night(2).stderr.count("nothing has changed") == 2
    drive(site, 2, old=81)
    assert night(2).status == 0


@pytest.mark.parametrize(
    ("baselines", "message"),
    [
        ([{"model": "nwe"}, "best_passed"], "Did you mean 'new'?"),
        ([{"modle": "new"}, "best_passed"], "Did you mean 'model'?"),
        ([{"model": "new"}, {"model": "old"}], "each other's baselines"),
    ],
)
def test_a_wrong_model_is_named_before_any_work(site, night, baselines, message):
    pairs = zip(("old", "new"), baselines, strict=True)
    site.configure(models=[{"name": name, "baseline": each} for name, each in pairs])
    ended = night(1)
    assert (ended.status, site.output.exists()) == (2, False)
    assert message in ended.stderr
