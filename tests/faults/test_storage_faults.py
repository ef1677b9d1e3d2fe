"""Faults of the storage and the inputs, injected into runs in this process."""

import errno
import itertools
import os
import shutil
from pathlib import Path

import pytest

from highbeam.storage import documents, files
from highbeam.storage.staging import Staging
from tests.nights import CARS
from tests.storage.test_staging import CrashError, before_step, crash


def on_writing(monkeypatch, name, act):
    """Calls `act` whenever a file whose path ends in `name` is about to appear."""
    replace = Path.replace

    def watched(source, target):
        if str(target).endswith(name):
            act()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", watched)


def fill_the_disk():
    raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))


def crashes_in_publishing(run, output, step):
    """Publishes a copy of `run`, and crashes before the storage changes for the `step`th time."""
    staging = Staging(str(output))
    with staging.claim(overwrite=True), pytest.MonkeyPatch.context() as patch:
        shutil.copytree(run.path, staging.staged(""))
        manifest = documents.read(f"{run.path}/run.json", dict) | {"run_id": staging.run_id}
        before_step(patch, step, crash)
        try:
            staging.publish(manifest)
        except CrashError:
            return True
    return False


def test_crashes_at_every_step_of_replacing_and_recovering_leave_a_whole_run(rerun, finished_runs):
    for step in itertools.count():
        crashes_in_publishing(finished_runs["baseline"], rerun.output, step=None)
        if not crashes_in_publishing(finished_runs["candidate"], rerun.output, step):
            break
        if (rerun.output / "run.json").exists():
            rerun.holds()
        for step_of_recovery in itertools.count():
            with pytest.MonkeyPatch.context() as patch:
                before_step(patch, step_of_recovery, crash)
                try:
                    Staging(str(rerun.output)).recover()
                    break
                except CrashError:
                    pass
        assert rerun.holds() == ("candidate" if step else "baseline")
    assert step > len(finished_runs["candidate"].manifest.files)


def test_a_first_run_that_crashed_in_publishing_simply_runs_again(
    rerun, finished_runs, command, tmp_path
):
    output = tmp_path / "first"
    assert crashes_in_publishing(finished_runs["candidate"], output, step=5)

    assert command(*rerun.arguments(output)).status == 0
    assert rerun.holds(output) == "candidate"


def test_a_crash_in_replacing_a_run_does_not_open_it_to_others(rerun, finished_runs, command):
    assert crashes_in_publishing(finished_runs["baseline"], rerun.output, step=5)

    assert "--overwrite" in command(*rerun.arguments(rerun.output)).stderr
    assert rerun.holds() == "baseline"


@pytest.mark.parametrize(
    ("name", "survivor"),
    [
        ("owner", "baseline"),
        ("part-00001.parquet", "baseline"),
        (".highbeam/run.json", "baseline"),
        ("output/run.json", "candidate"),
    ],
)
def test_a_full_disk_fails_the_run_and_leaves_a_whole_one(rerun, command, name, survivor):
    with pytest.MonkeyPatch.context() as patch:
        on_writing(patch, name, fill_the_disk)
        ended = command(*rerun.arguments())

    assert (ended.status, ended.stdout) == (1, "")
    assert ended.stderr.endswith(
        f"{name}: No space left on device. Free some space, or choose another --output.\n"
    )
    assert rerun.holds() == survivor
    assert not list(rerun.output.rglob("*.tmp"))


CHANGES = {
    "rewritten at the same size": lambda path: path.write_text(path.read_text().replace("3", "4")),
    "cut short": lambda path: path.write_text("{"),
    "removed": lambda path: path.unlink(missing_ok=True),
}


@pytest.mark.parametrize(
    ("change", "moment"),
    [
        ("rewritten at the same size", "working/00001/samples.parquet"),
        ("cut short", "working/00000/samples.parquet"),
        ("removed", "working/00000/samples.parquet"),
    ],
)
def test_an_input_that_changes_in_mid_run_is_named(rerun, command, monkeypatch, change, moment):
    on_writing(monkeypatch, moment, lambda: CHANGES[change](rerun.predictions))

    ended = command(*rerun.arguments())

    assert ended.status == 2
    assert f"{rerun.predictions} changed while it was being read" in ended.stderr
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)


def test_a_blocked_run_leaves_the_finished_one_and_its_checks(rerun, command):
    before = (rerun.output / "quality.json").read_bytes()
    rerun.predictions.write_text(rerun.predictions.read_text().replace('"car"', '"automobile"'))

    assert command(*rerun.arguments()).status == 3
    assert (rerun.holds(), rerun.tidy) == ("baseline", True)
    assert (rerun.output / "quality.json").read_bytes() == before
    assert "automobile" in (rerun.output / "quality.blocked.json").read_text()


def test_a_run_and_prepared_truth_never_share_a_folder(rerun, command, tmp_path):
    """Each has a `samples.parquet`."""
    prepare = "prepare", "nuscenes", "--truth", rerun.truth, "--split", "demo", "--overwrite"
    prepared = tmp_path / "prepared"
    assert command(*prepare, "--output", prepared).status == 0

    into_a_run = command(*prepare, "--output", rerun.output)
    into_truth = command(*rerun.arguments(prepared), "--overwrite")

    assert (into_a_run.status, into_truth.status) == (2, 2)
    assert "holds a run" in into_a_run.stderr
    assert "holds prepared truth" in into_truth.stderr
    assert rerun.holds() == "baseline"


def test_a_run_never_replaces_its_own_input(command, tmp_path):
    files.write(str(truth := tmp_path / "samples.parquet"), CARS)
    CARS.with_columns(score=0.5).write_csv(predictions := tmp_path / "predictions.csv")
    before = truth.read_bytes()

    ended = command(
        "evaluate", "boxes", "--truth", truth, "--predictions", predictions, "--output", tmp_path
    )

    assert ended.status == 2
    assert f"{truth} is an input" in ended.stderr
    assert truth.read_bytes() == before


def test_another_programs_manifest_is_never_replaced(rerun, command):
    (rerun.output / "run.json").write_text('{"loss": 0.3}')

    assert "highbeam did not write it" in command(*rerun.arguments()).stderr
    assert (rerun.output / "run.json").read_text() == '{"loss": 0.3}'
