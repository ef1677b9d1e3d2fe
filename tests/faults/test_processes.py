"""Faults that strike a real launcher and its workers."""

import resource
import shutil
import signal

import pytest

from tests.faults import launcher as at
from tests.faults.launcher import WORKERS, launched

pytestmark = pytest.mark.slow

HERE_OR_ON_WORKERS = pytest.mark.parametrize("flags", [(), WORKERS], ids=["here", "workers"])


@pytest.mark.parametrize(
    ("moment", "flags", "survivor"),
    [
        (at.STARTING, WORKERS, "baseline"),
        (at.READING, (), "baseline"),
        (at.MATCHING, WORKERS, "baseline"),
        (at.COMMITTING, (), "baseline"),
        (at.MOVING_IN, WORKERS, "candidate"),
    ],
    ids=["starting", "reading", "matching", "committing", "moving in"],
)
def test_a_killed_launcher_leaves_a_whole_run_and_no_process(
    rerun, command, moment, flags, survivor
):
    with launched(*rerun.arguments(), *flags, until=moment) as run:
        assert run.children
        run.process.kill()
        run.end()

    assert rerun.holds() == survivor
    assert command(*rerun.arguments()).status == 0
    assert (rerun.holds(), rerun.tidy) == ("candidate", True)


@pytest.mark.parametrize("victim", ["a worker", "the workers' parent"])
def test_a_dead_worker_fails_the_run(rerun, command, victim):
    with launched(*rerun.arguments(), *WORKERS, until=at.MATCHING) as run:
        (run.paused if victim == "a worker" else run.paused.parent()).kill()
        ended = run.end()

    assert (ended.status, ended.stdout) == (1, "")
    assert "A worker process died" in ended.stderr.splitlines()[-1]
    assert "Traceback" not in ended.stderr
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)
    assert command(*rerun.arguments()).status == 0


def test_a_run_does_without_the_process_that_warms_up_its_checks(rerun):
    with launched(*rerun.arguments(), until=at.MATCHING) as run:
        (warming_up,) = run.children
        warming_up.kill()
        run.resume()
        assert run.end().status == 0

    assert rerun.holds() == "candidate"


@pytest.mark.parametrize(
    ("moment", "flags"),
    [(at.STARTING, WORKERS), (at.MATCHING, ()), (at.MATCHING, WORKERS)],
    ids=["starting", "here", "workers"],
)
def test_ctrl_c_stops_the_run_and_clears_up(rerun, moment, flags):
    with launched(*rerun.arguments(), *flags, until=moment) as run:
        run.press_ctrl_c()
        ended = run.end()

    assert (ended.status, ended.stdout) == (130, "")
    assert ended.stderr.endswith("highbeam: Interrupted.\n")
    assert "Traceback" not in ended.stderr
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


def test_a_schedulers_sigterm_clears_up_too(rerun):
    with launched(*rerun.arguments(), until=at.MATCHING) as run:
        run.process.terminate()
        assert run.end().status == 128 + signal.SIGTERM

    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


@HERE_OR_ON_WORKERS
def test_a_write_that_the_system_refuses_fails_the_run(rerun, flags):
    with launched(*rerun.arguments(), *flags, until=at.MATCHING) as run:
        for process in {run.paused, *run.children}:
            process.rlimit(resource.RLIMIT_FSIZE, (1000, 1000))
        run.resume()
        ended = run.end()

    assert (ended.status, ended.stdout) == (1, "")
    message = ended.stderr.splitlines()[-1]
    assert message.startswith(f"highbeam: Cannot write {rerun.output}")
    assert message.endswith("File too large. Free some space, or choose another --output.")
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


def test_a_second_run_on_a_folder_is_refused_and_leaves_the_first_alone(rerun, command):
    with launched(*rerun.arguments(), *WORKERS, until=at.REPORTING) as first:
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
