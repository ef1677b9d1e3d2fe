"""Workers must have the launcher's Beam, and a new minor version may change what highbeam uses."""

import re
import tomllib
from pathlib import Path

ROOT = Path(__file__).parent.parent


def version_in(name, before):
    return re.search(re.escape(before) + r"(\d+)\.(\d+)\.\d+", (ROOT / name).read_text())


PINNED = version_in("constraints.txt", "apache-beam==")


def test_the_image_has_the_pinned_beam():
    image = version_in("runner_configs/Dockerfile", "BEAM_VERSION=")

    assert image[0].partition("=")[2] == PINNED[0].partition("==")[2]


def test_only_versions_that_are_tested_may_be_installed():
    flink = version_in("runner_configs/flink_job_server/pom.xml", "<beam.version>")
    needed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]

    assert f"apache-beam>={flink[1]}.{flink[2]},<{PINNED[1]}.{int(PINNED[2]) + 1}" in needed
