"""tests/cluster/test_s3.py runs these in a bucket too."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import pytest

from highbeam.schemas.errors import InputError, RunError
from highbeam.storage import files
from highbeam.storage.staging import Staging

OLD = {"metrics.json": b"old", "matches/class=bus/part-00000.parquet": b"bus"}
NEW = {"metrics.json": b"new", "matches/class=car/part-00000.parquet": b"car"}


class CrashError(Exception):
    pass


@pytest.fixture
def folder(tmp_path):
    return str(tmp_path / "run [1]")


def staged(folder, contents):
    """A run that is ready to publish, and its manifest."""
    staging = Staging(folder)
    with staging.claim(overwrite=True):
        for name, content in contents.items():
            files.write(staging.staged(name), content)
    return staging, {"run_id": staging.run_id, "files": list(contents)}


def publish(folder, contents):
    staging, manifest = staged(folder, contents)
    staging.publish(manifest)
    return staging


def result(folder):
    found = {
        files.relative(file.path, folder): files.read_bytes(file.path)
        for file in files.list_files(folder)
    }
    return found if found.pop("run.json", None) else None


def before_step(patch, number, act):
    """Calls `act` just before the storage changes for the `number`th time. Tells if it did."""
    steps, acted = itertools.count(), []

    def watched(change):
        def call(*arguments, **keywords):
            if next(steps) == number:
                acted.append(True)
                act()
            return change(*arguments, **keywords)

        return call

    for name in ("write", "move", "delete", "delete_folder"):
        patch.setattr(files, name, watched(getattr(files, name)))
    return acted


def crash():
    raise CrashError


def test_publishing_replaces_the_old_result_and_keeps_the_users_files(folder):
    publish(folder, OLD)
    files.write(f"{folder}/notes.txt", b"mine")

    publish(folder, NEW)

    assert result(folder) == NEW | {"notes.txt": b"mine"}
    assert not files.list_files(f"{folder}/.highbeam")


def test_a_finished_result_is_replaced_only_when_asked(folder):
    publish(folder, OLD)

    with pytest.raises(InputError, match="--overwrite"), Staging(folder).claim(overwrite=False):
        pass


def test_a_crash_at_any_step_leaves_one_whole_result(folder):
    for step in itertools.count():
        publish(output := f"{folder}/{step}", OLD)
        staging, manifest = staged(output, NEW)
        with pytest.MonkeyPatch.context() as patch:
            before_step(patch, step, crash)
            try:
                staging.publish(manifest)
                break
            except CrashError:
                pass

        assert result(output) in (OLD, NEW, None)
        Staging(output).recover()
        assert result(output) == (NEW if step else OLD)
    assert step > 5


def test_a_second_attempt_may_overtake_the_first_at_any_step(folder):
    for step in itertools.count():
        publish(output := f"{folder}/{step}", OLD)
        staging, manifest = staged(output, NEW)
        with pytest.MonkeyPatch.context() as patch:
            overtaken = before_step(patch, step, lambda s=staging, m=manifest: s.publish(m))
            staging.publish(manifest)

        assert result(output) == NEW
        assert not files.list_files(f"{output}/.highbeam")
        if not overtaken:
            break
    assert step > 5


def test_attempts_that_write_one_file_at_once_leave_it_whole(folder):
    contents = [bytes([attempt]) * 300_000 for attempt in range(4)]

    with ThreadPoolExecutor() as attempts:
        list(attempts.map(files.write, [f"{folder}/part"] * 4, contents))

    (file,) = files.list_files(folder)
    assert files.read_bytes(file.path) in contents


def test_a_run_that_was_taken_over_publishes_nothing(folder):
    first, manifest = staged(folder, OLD)
    second, its_manifest = staged(folder, NEW)

    with pytest.raises(RunError, match="took over"):
        first.publish(manifest)
    first.discard()
    second.publish(its_manifest)

    assert result(folder) == NEW


def test_a_run_that_lacks_a_file_leaves_the_old_result(folder):
    publish(folder, OLD)
    staging, manifest = staged(folder, NEW)
    files.delete(staging.staged("metrics.json"))

    with pytest.raises(RunError, match=r"metrics\.json is missing"):
        staging.publish(manifest)

    assert result(folder) == OLD
