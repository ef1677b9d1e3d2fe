"""The real `highbeam` command in a process of its own, held still at a moment of its run."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.conftest import Ended

PATIENCE_S = 180
"""Only a hang takes this long."""

STARTING = r"import highbeam\.transforms\.stages"
READING = r"open .*/(candidate|sample_annotation)\.json"
MATCHING = r"os\.rename .*/working/00001/samples\.parquet"
REPORTING = r"os\.rename .*/files/report\.html"
COMMITTING = r"os\.rename .*/\.highbeam/(run|truth)\.json"
MOVING_IN = r"os\.rename .*/output/samples\.parquet"


class Launcher:
    def __init__(self, process, folder):
        self.process, self._folder = process, folder

    def wait_for_the_moment(self):
        paused = self._folder / "paused"
        wait_until(lambda: paused.is_symlink() or self.process.poll() is not None)
        assert paused.is_symlink(), self.process.communicate()

    @property
    def paused_pid(self):
        return int(os.readlink(self._folder / "paused"))

    def resume(self):
        (self._folder / "resume").touch()

    def press_ctrl_c(self):
        """A terminal signals the whole group in the foreground."""
        os.killpg(self.process.pid, signal.SIGINT)

    def end(self):
        output = self.process.communicate(timeout=PATIENCE_S)
        return Ended(self.process.returncode, *output)


@contextmanager
def launched(*arguments, until):
    with TemporaryDirectory() as folder:
        path = [str(Path(__file__).parent / "pause"), os.environ.get("PYTHONPATH")]
        pause = {"PYTHONPATH": os.pathsep.join(filter(None, path)), "PAUSE_FOLDER": folder}
        with subprocess.Popen(
            [sys.executable, "-m", "highbeam", *map(str, arguments)],
            env={**os.environ, **pause, "PAUSE_AT": until},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            # A test that runs in the background inherits an ignored SIGINT.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            launcher = Launcher(process, Path(folder))
            try:
                launcher.wait_for_the_moment()
                yield launcher
            finally:
                process.kill()


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, "it hangs"
        time.sleep(0.02)
