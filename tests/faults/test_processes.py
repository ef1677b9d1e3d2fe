"""Faults that strike a real launcher."""

import os
import resource
import shutil
import signal
import sys

import polars as pl
import psutil
import pytest

from highbeam import processes
from highbeam.quality.expectations import validate
from tests.faults import launcher as at
from tests.faults.launcher import launched

pytestmark = pytest.mark.slow

TWO_WORKERS = ("--", "--direct_num_workers=2")


def test_a_check_that_needs_scipy_s_statistics_works_in_the_process_that_postpones_them():
    even = {"values": [1, 2], "weights": [0.5, 0.5]}
    arguments = {"column": "n", "partition_object": even, "threshold": 0.1}
    check = {"type": "expect_column_kl_divergence_to_be_less_than", "kwargs": arguments}
    processes.start(processes.EXPECTATIONS, 1, ["great_expectations"])
    try:
        assert not processes.call(processes.EXPECTATIONS, lambda: "scipy.optimize" in sys.modules)
        results = [validate(pl.DataFrame({"n": n}), [check])[0] for n in ([1, 2], [1, 1, 1, 2])]
    finally:
        processes.stop(processes.EXPECTATIONS)
    assert [(each.passed, each.unjudged) for each in results] == [(True, None), (False, None)]


@pytest.mark.parametrize(
    ("moment", "survivor"),
    [
        (at.STARTING, "baseline"),
        (at.READING, "baseline"),
        (at.MATCHING, "baseline"),
        (at.COMMITTING, "baseline"),
        (at.MOVING_IN, "candidate"),
    ],
    ids=["starting", "reading", "matching", "committing", "moving in"],
)
def test_a_killed_launcher_leaves_a_whole_run(rerun, command, moment, survivor):
    with launched(*rerun.arguments(), until=moment) as run:
        run.process.kill()
        run.end()

    assert rerun.holds() == survivor
    assert command(*rerun.arguments()).status == 0
    assert (rerun.holds(), rerun.tidy) == ("candidate", True)


@pytest.mark.parametrize("moment", [at.STARTING, at.MATCHING], ids=["starting", "matching"])
def test_ctrl_c_stops_the_run_and_clears_up_though_a_step_never_returns(rerun, moment):
    with launched(*rerun.arguments(), until=moment) as run:
        run.press_ctrl_c()
        ended = run.end()

    assert (ended.status, ended.stdout) == (130, "")
    assert ended.stderr.endswith("highbeam: Interrupted.\n")
    assert "Traceback" not in ended.stderr
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


@pytest.mark.parametrize(
    ("moment", "survivor"),
    [(at.COMMITTING, "baseline"), (at.MOVING_IN, "candidate")],
    ids=["committing", "moving in"],
)
def test_ctrl_c_while_a_run_is_published_leaves_a_whole_one(rerun, moment, survivor):
    with launched(*rerun.arguments(), until=moment) as run:
        run.press_ctrl_c()
        run.end()

    assert (rerun.holds(), rerun.tidy) == (survivor, True)


@pytest.mark.parametrize("fault", ["kill -9", "Ctrl-C"])
def test_the_workers_end_with_their_launcher(rerun, fault):
    with launched(*rerun.arguments(), *TWO_WORKERS, until=at.MATCHING) as run:
        workers = psutil.Process(run.process.pid).children(recursive=True)
        # From then on, no result wakes the launcher.
        assert any("1 of 2 done" in line for line in run.process.stderr)
        run.process.kill() if fault == "kill -9" else run.press_ctrl_c()
        ended = run.end()  # They hold its pipes open for as long as they live.

    assert len(workers) >= 3
    at.wait_until(lambda: all(map(has_ended, workers)))
    assert "Traceback" not in ended.stderr
    assert rerun.holds() == "baseline"


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_worker_that_dies_fails_the_run_with_a_clear_error(rerun):
    with launched(*rerun.arguments(), *TWO_WORKERS, until=at.MATCHING) as run:
        assert run.paused_pid != run.process.pid
        os.kill(run.paused_pid, signal.SIGKILL)
        ended = run.end()

    assert (ended.status, ended.stdout) == (1, "")
    assert ended.stderr.splitlines()[-1].startswith("highbeam: A worker process died")
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


def test_a_schedulers_sigterm_clears_up_too(rerun):
    with launched(*rerun.arguments(), until=at.MATCHING) as run:
        run.process.terminate()
        assert run.end().status == 128 + signal.SIGTERM

    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


def test_a_write_that_the_system_refuses_fails_the_run(rerun):
    with launched(*rerun.arguments(), until=at.MATCHING) as run:
        resource.prlimit(run.process.pid, resource.RLIMIT_FSIZE, (1000, 1000))
        run.resume()
        ended = run.end()

    assert (ended.status, ended.stdout) == (1, "")
    message = ended.stderr.splitlines()[-1]
    assert message.startswith(f"highbeam: Cannot write {rerun.output}")
    assert message.endswith("File too large. Free some space, or choose another --output.")
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


def test_a_second_run_on_a_folder_is_refused_and_leaves_the_first_alone(rerun, command):
    with launched(*rerun.arguments(), until=at.REPORTING) as first:
        second = command(*rerun.arguments())
        assert rerun.holds() == "baseline"
        first.resume()
        assert first.end().status == 0

    assert second.status == 2
    assert f"Another run is writing to {rerun.output}" in second.stderr
    assert (rerun.holds(), rerun.tidy) == ("candidate", True)


@pytest.mark.parametrize("moment", [at.READING, at.MOVING_IN], ids=["reading", "moving in"])
def test_a_killed_preparation_simply_runs_again(rerun, command, tmp_path, moment):
    prepared = tmp_path / "prepared" / "output"
    prepare = "prepare", "nuscenes", "--truth", rerun.truth, "--split", "demo", "--output", prepared
    with launched(*prepare, until=moment) as run:
        run.process.kill()
        run.end()

    rerun.truth = prepared
    assert command(*rerun.arguments()).status == 2
    assert command(*prepare).status == 0
    assert command(*rerun.arguments()).status == 0
    assert rerun.holds() == "candidate"


def test_tables_that_change_while_they_are_prepared_are_refused(rerun, tmp_path):
    truth, prepared = shutil.copytree(rerun.truth, tmp_path / "truth"), tmp_path / "prepared"
    prepare = "prepare", "nuscenes", "--truth", truth, "--split", "demo", "--output", prepared
    with launched(*prepare, until=r"os\.rename .*/files/samples\.parquet") as run:
        (truth / "v1.0-synthetic" / "sample_annotation.json").write_text("[]")
        run.resume()
        ended = run.end()

    assert ended.status == 2
    assert "changed while it was being read" in ended.stderr
    assert not (prepared / "truth.json").exists()
