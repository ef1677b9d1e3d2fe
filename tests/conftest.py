import os
import sys
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import settings

from highbeam import cli, processes
from highbeam.runners.runner import Runner
from highbeam.synthetic.demo import write_demo_data
from highbeam.synthetic.world import World

ROOT = Path(__file__).parent.parent

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

# No test may look for cloud credentials at a metadata address.
os.environ |= {"AWS_EC2_METADATA_DISABLED": "true", "NO_GCE_CHECK": "true"}
os.environ["HIGHBEAM_CACHE_DIR"] = ""  # Nor may one fill the user's cache.


ON_BEAM, START_EXPECTATIONS = Runner.run, processes.start_expectations


def without_beam(runner, workflow, inputs=()):
    """The same stages in a plain loop, unless the test has given Beam some options."""
    if runner.local and not runner.options:
        workflow.run_here()
    else:
        ON_BEAM(runner, workflow, inputs)


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    """Launching Beam would take most of a small case's time."""
    for_real = item.get_closest_marker("beam")
    Runner.run = ON_BEAM if for_real else without_beam
    processes.start_expectations = START_EXPECTATIONS if for_real else lambda: None


@pytest.fixture(scope="session")
def data():
    """The folder of real benchmark files, which their licences keep out of this repository."""
    folder = Path(os.environ.get("HIGHBEAM_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        reason = f"no real benchmark files at {folder}: set HIGHBEAM_TEST_DATA"
        if os.environ.get("CI"):
            pytest.fail(reason)
        pytest.skip(reason)
    return folder


class Ended(NamedTuple):
    status: int
    stdout: str
    stderr: str


@pytest.fixture
def command(capsys, monkeypatch):
    """Runs `highbeam ARGUMENT...` in this process, which spares each test the imports."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["highbeam", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            cli.main()
        return Ended(ended.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def synthetic(tmp_path_factory):
    """A small synthetic data root with the split `demo`, and two models' submissions."""
    world = World([f"synthetic-{number}" for number in range(4)], samples_per_scene=5)
    return write_demo_data(str(tmp_path_factory.mktemp("synthetic")), world)
