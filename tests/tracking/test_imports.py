"""The two benchmarks show what a benchmark of one's own can do."""

import re

import pytest

from tests.tracking_files import ROOT


@pytest.mark.parametrize("name", ["tracks", "kitti_tracking"])
def test_a_tracking_benchmark_imports_only_the_plugin_and_what_the_two_share(name):
    folder = ROOT / "src/highbeam/protocols" / name
    source = "".join(file.read_text() for file in folder.glob("*.py"))
    imported = set(re.findall(r"(?:from|import) (highbeam[\w.]*)", source))
    foreign = {each for each in imported if not each.startswith(f"highbeam.protocols.{name}")}
    assert foreign == {"highbeam.plugin", "highbeam.tracking"}
