import json
import os
import signal
import subprocess
import sys
import time

import pytest

from highbeam.pipelines.nightly.candidates import Candidate
from highbeam.protocols.kitti import Kitti
from highbeam.schemas.benchmark import Benchmark
from tests.kitti_files import line, write_frames
from tests.nights import CARS, METRIC, Site, interrupt


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "nuit [é] {1}")


@pytest.fixture
def night(site, command):
    return lambda day, *flags: command(*site.arguments(day), *flags)


def test_a_week_of_nights(site, night, monkeypatch):
    site.deliver(2, found=100)
    assert night(2).status == 0

    site.deliver(3, found=102)
    assert night(3).status == 0

    site.deliver(4, found=60)
    regression = night(4)
    assert regression.status == 4
    assert "lidar failed a gate" in regression.stdout
    assert "worse by 0.35" in regression.stdout
    assert "Most labels lost: car (42)" in regression.stdout

    missing = night(5)
    assert missing.status == 2
    assert "2026-03-05.csv" in missing.stdout

    site.deliver(6, found=104)
    with monkeypatch.context() as broken:
        broken.setattr(Candidate, "evaluate", lambda *_: 1 / 0)
        assert night(6).status == 1
    assert site.history()[6] == ("crashed", None)
    assert night(6).status == 0

    site.deliver(7, found=104)
    stale = night(7)
    assert stale.status == 2
    assert "same content as the predictions of 2026-03-06" in stale.stdout

    site.deliver(8, found=103)
    assert night(8).status == 0

    site.deliver(5, found=101)
    assert night(5).status == 0

    assert site.history() == {
        2: ("baseline", None),
        3: ("passed", 2),
        4: ("failed", 3),
        5: ("passed", 3),
        6: ("passed", 3),
        7: ("stale", None),
        8: ("passed", 6),
    }
    found = [120 * score for score in site.scores().values()]
    assert found == pytest.approx([100, 102, 60, 101, 104, 103])

    before = site.snapshot()
    site.deliver(3, found=102)  # The same bytes with a new date.
    assert [night(day).status for day in range(2, 9)] == [0, 0, 4, 0, 0, 2, 0]
    assert site.snapshot() == before


def test_changed_inputs_are_scored_again_and_changed_gates_only_judged_again(site, night):
    site.deliver(2, found=100)
    night(2)
    site.configure(gates=[{"metric": METRIC, "min": 0.9}])
    assert (night(2).status, site.runs()) == (4, 1)
    site.deliver(2, found=110)
    assert (night(2).status, site.runs()) == (0, 2)
    assert (night(2, "--overwrite").status, site.runs()) == (0, 3)
    assert site.history() == {2: ("baseline", None)}


def test_a_night_is_judged_again_once_its_baseline_was_replaced(site, night):
    for day, found in {2: 60, 3: 80}.items():
        site.deliver(day, found)
        assert night(day).status == 0
    site.deliver(2, found=120)
    night(2)
    assert (night(3).status, site.runs()) == (4, 3)


def test_one_models_failure_does_not_stop_the_others(site, night):
    site.configure(models=[{"name": name} for name in ("absent", "garbled", "flat", "lidar")])
    site.deliver(2, 1, "garbled").write_bytes(b"\xff\xfe\x00")
    CARS.with_columns(dz=0.0, score=0.5).write_csv(site.deliver(2, 1, "flat"))
    site.deliver(2, found=100)
    ended = night(2)
    assert ended.status == 2
    assert "absent (missing), garbled (unreadable), flat (blocked)" in ended.stderr
    assert site.history() == {2: ("baseline", None)}
    before = site.snapshot()
    assert (night(2).stdout, site.snapshot()) == (ended.stdout, before)


def test_predictions_that_were_cleared_away_fail_and_leave_their_result(site, night):
    path = site.deliver(2, found=100)
    night(2)
    path.unlink()
    assert night(2).status == 2
    assert site.history() == {2: ("baseline", None)}


def test_old_predictions_are_stale_past_max_age_hours(site, night):
    site.configure(max_age_hours=24)
    os.utime(site.deliver(2, found=100), (1_772_280_000,) * 2)  # Noon UTC on 28 February.
    assert "36.0 hours before 2026-03-02" in night(2).stdout
    assert site.history() == {2: ("stale", None)}


def test_a_pinned_baseline_stays_and_a_lost_one_fails_the_night(site, night):
    site.configure(baseline="2026-03-02", allow_identical=True)
    site.deliver(3, found=100)
    assert "2026-03-02, which has not been scored" in night(3).stdout
    assert site.history() == {3: ("uncompared", None)}
    site.deliver(2, found=100)
    site.deliver(4, found=100)
    assert [night(day).status for day in (2, 3, 4)] == [0, 0, 0]
    assert site.history() == {2: ("baseline", None), 3: ("passed", 2), 4: ("passed", 2)}
    assert site.runs() == 3


def test_after_an_edit_of_the_truth_the_baseline_is_scored_again_once(site, night):
    first = site.deliver(2, found=100)
    night(2)
    site.add_labels(5)
    site.deliver(3, found=60)
    ended = night(3)
    assert ended.status == 4
    assert "worse by 0.32 (0.8000 to 0.4800)" in ended.stdout
    assert "the baseline of 2026-03-02 was scored again" in ended.stdout
    assert "nothing has changed" in night(3).stderr

    first.unlink()
    site.deliver(4, found=99)
    assert (night(4).status, site.runs()) == (0, 4)
    assert site.history() == {2: ("baseline", None), 3: ("failed", 2), 4: ("passed", 2)}
    assert site.scores() == pytest.approx({2: 100 / 120, 3: 60 / 125, 4: 99 / 125})


@pytest.mark.parametrize("lose", [os.unlink, lambda path: path.write_text(path.read_text()[:-50])])
def test_without_the_baselines_predictions_new_truth_leaves_a_night_uncompared(site, night, lose):
    first = site.deliver(2, found=100)
    night(2)
    lose(first)
    site.add_labels(1)
    site.deliver(3, found=60)
    ended = night(3)
    assert (ended.status, site.history()[3]) == (2, ("uncompared", None))
    assert "gone, or have changed" in ended.stdout
    assert "set baseline to 2026-03-03" in ended.stdout

    site.configure(baseline="2026-03-03")
    assert night(3).status == 0


def test_a_lost_baseline_stops_no_night_without_a_regression_gate(site, night):
    site.configure(gates=[{"metric": METRIC, "min": 0.4}])
    first = site.deliver(2, found=100)
    night(2)
    first.unlink()
    site.add_labels(1)
    site.deliver(3, found=60)
    assert night(3).status == 0


def test_truth_that_was_only_saved_again_needs_no_old_predictions(site, night):
    first = site.deliver(2, found=100)
    night(2)
    first.unlink()
    CARS.write_parquet(site.folder / "truth.parquet")
    site.configure(truth="truth.parquet")
    site.deliver(3, found=60)
    assert night(3).status == 4


def test_a_run_from_outside_the_history_is_not_scored_again(site, night):
    site.deliver(2, found=100)
    night(2)
    (first,) = site.output.rglob("run.json")
    site.add_labels(1)
    site.deliver(3, found=101)
    assert night(3).status == 0
    site.configure(baseline=str(first.parent))
    assert night(3).status == 2
    assert site.history()[3] == ("uncompared", None)


@pytest.mark.parametrize("mishap", ["interrupted", "truncated"])
def test_an_attempt_without_a_score_does_not_displace_the_baseline(
    site, night, monkeypatch, mishap
):
    first = site.deliver(2, found=100)
    night(2)
    with monkeypatch.context() as patch:
        if mishap == "interrupted":
            patch.setattr(Candidate, "evaluate", interrupt)
        else:
            first.write_bytes(first.read_bytes()[:20])
        assert night(2, "--overwrite").status in (130, 2, 3)

    site.deliver(3, found=60)
    assert night(3).status == 4
    assert site.history() == {2: ("baseline", None), 3: ("failed", 2)}
    assert site.scores() == pytest.approx({2: 100 / 120, 3: 60 / 120})
    assert "A later attempt has no score" in (site.output / "report.html").read_text()


def test_only_the_first_night_skips_a_regression_gate_even_if_it_failed(site, night):
    gates = [{"metric": METRIC, "max": 0.9, "max_regression": 0.05}]
    site.configure(gates=gates, allow_identical=True)
    for day, found in {2: 120, 3: 60, 4: 60}.items():
        site.deliver(day, found)
        night(day)
    assert site.history() == {2: ("failed", None), 3: ("failed", 2), 4: ("failed", 2)}


def test_a_history_that_fingerprinted_a_whole_kitti_root_knows_its_inputs(site, night, monkeypatch):
    inputs = write_frames(site.folder / "root", [[line()]], [[line(score=1)]])
    inputs["predictions"].rename(site.folder / "2026-03-02")
    (site.folder / "root" / "000000.png").write_bytes(b"an image")
    site.configure(benchmark="kitti", truth="root", predictions="{date}", gates=[])
    with monkeypatch.context() as patch:
        patch.setattr(Kitti, "sources", Benchmark.sources)
        patch.setattr(Kitti, "scored_truth", Benchmark.scored_truth)
        assert night(2).status == 0
    assert "nothing has changed" in night(2).stderr

    (inputs["truth"] / "000000.txt").write_text(line(x=1))
    assert (night(2).status, site.runs()) == (0, 2)
    (site.folder / "root" / "000000.png").write_bytes(b"another image")
    assert "nothing has changed" in night(2).stderr


def test_a_history_knows_its_inputs_after_a_release_adds_a_setting(site, night):
    site.deliver(2, found=100)
    night(2)
    (manifest,) = site.output.rglob("run.json")
    stored = json.loads(manifest.read_text())
    del stored["settings"]["interpolation"]
    manifest.write_text(json.dumps(stored))
    for entry in (site.output / "log").iterdir():
        entry.write_text(entry.read_text().replace('"protocol": "', '"protocol": "older'))
    assert "nothing has changed" in night(2).stderr

    site.configure(settings={"interpolation": "r40"})
    assert (night(2).status, site.runs()) == (0, 2)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"gate": []}, "Did you mean 'gates'?"),
        ({"benchmark": "boxs"}, "Did you mean 'boxes'?"),
        ({"settings": {"interpolaton": "r40"}}, "Did you mean 'interpolation'?"),
        ({"gates": [{"metric": METRIC, "max_regresion": 0}]}, "Did you mean 'max_regression'?"),
        ({"benchmark": "nuscenes", "gates": [{"metric": "ndss", "min": 0}]}, "mean 'nds'?"),
        (
            {"benchmark": "nuscenes", "gates": [{"metric": "nds", "slice": "nigth", "min": 0}]},
            "Did you mean 'night'?",
        ),
        ({"gates": [{"metric": "mAP@0.50", "min": 0}]}, "Did you mean 'mAP@0.5'?"),
        ({"gates": [{"metric": "AP/*", "max_regression": 1}]}, "max_regression 1 can never fail"),
        ({"baseline": "last-passed"}, "Did you mean 'last_passed'?"),
        ({"baseline": "01/03/2026"}, "Write a date as YYYY-MM-DD."),
        ({"runner_config": "flnk"}, "Did you mean 'flink'?"),
        ({"timezone": "Europe/Berln"}, "unknown time zone"),
        ({"predictions": "{dat}.csv"}, "Did you mean 'date'?"),
        ({"predictions": "latest.csv"}, "needs {date}"),
        ({"predictions": None}, "model 'lidar' needs 'predictions'"),
        ({"models": [{"name": "lidar"}, {"name": "Lidar"}]}, "two models are named"),
        ({"models": [{"name": "lidar"}, {"name": "b", "benchmark": "kiti"}]}, "model 'b'"),
    ],
)
def test_a_typo_is_named_before_any_work(site, night, keys, message):
    site.deliver(2, found=100)
    site.configure(**keys)
    ended = night(2)
    assert ended.status == 2
    assert message in ended.stderr
    assert not site.output.exists()


def start(site, day):
    command = [sys.executable, "-m", "highbeam", *site.arguments(day)]
    return subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)


@pytest.mark.slow
def test_overlapping_invocations_score_each_night_once(site):
    site.deliver(2, found=100)
    site.deliver(3, found=101)
    jobs = [start(site, day) for day in (2, 3, 2)]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert [status for status, _ in site.history().values()] in (
        ["baseline", "passed"],
        ["baseline", "baseline"],
    )
    assert site.runs() == 2


@pytest.mark.slow
def test_a_killed_night_shows_as_unfinished_and_simply_runs_again(site, night):
    site.deliver(2, found=100)
    job = start(site, 2)
    while job.poll() is None and not list(site.output.glob("runs/*/*/*/run")):
        time.sleep(0.01)
    os.killpg(job.pid, signal.SIGKILL)
    job.wait()
    assert site.history() == {2: ("unfinished", None)}
    assert night(2).status == 0
    assert len(list(site.output.glob("runs/*/*/*"))) == 1
