import re
import subprocess
import sys
from typing import Literal

import pytest
import typer
from pydantic import Field

from highbeam import cli, plugin
from highbeam.protocols import catalogue
from highbeam.protocols.boxes import Boxes
from tests.plugins import install_plugins

BUILT_IN = sorted(catalogue.installed())


@pytest.fixture
def described(command):
    """The help of each input and setting of a benchmark, by its key and in the order shown."""

    def read(name):
        ended = command("evaluate", name, "--help")
        assert ended.status == 0, ended.stderr
        inputs, settings = ended.stdout.split(f"\nSettings of {name}:\n")
        rows = inputs.partition("\nInputs of ")[2] + settings.partition("\n\n")[2]
        found = re.findall(r"(?m)^  (\S+)(.*(?:\n   .*)*)", rows)
        return {key: " ".join(text.split()) for key, text in found}

    return read


@pytest.fixture
def with_settings(described, monkeypatch):
    def read(model):
        monkeypatch.setattr(Boxes, "Settings", model)
        return described("boxes")

    return read


@pytest.mark.parametrize("name", BUILT_IN)
def test_every_input_and_setting_has_a_description(described, name):
    rows, keys = described(name), catalogue.find_benchmark(name).Settings.model_fields
    assert rows.keys() == {"--truth", "--predictions", "--split", *keys}
    sentence = r"[A-Z].{20,}\. (\[choices: .+\] )?\[default: .+\]"
    assert [key for key in keys if not re.fullmatch(sentence, rows[key])] == []


def test_a_setting_shows_its_choices_and_its_default_which_is_abridged_if_long(described):
    rows = described("nuscenes")
    assert rows["boundary"].endswith("[choices: strict, inclusive] [default: strict]")
    assert rows["dist_ths"].endswith("[default: [0.5, 1.0, 2.0, 4.0]]")
    assert rows["category_map"].endswith("{vehicle.car: car, vehicle.truck: truck, ...}]")
    assert rows["sample_tags"].endswith("[default: not set]")


def test_a_benchmarks_own_settings_come_before_shared_ones(described):
    keys = list(described("av2"))[3:]
    assert keys[:3] == ["roi", "max_range_m", "recall_samples"]
    assert keys[-3:] == ["missing_samples", "accept", "independent_samples"]


def test_a_setting_that_is_declared_again_keeps_or_replaces_its_description(with_settings):
    class Mine(plugin.Settings):
        missing_samples: Literal["skip"] = "skip"
        accept: tuple[str, ...] = ()
        """My own words."""
        ids: list[int] = Field(default_factory=lambda: list(range(5000)), description="A field's.")

    rows = with_settings(Mine)
    assert re.fullmatch(
        r"What to do .* \[choices: skip\] \[default: skip\]", rows["missing_samples"]
    )
    assert rows["accept"] == "My own words. [default: []]"
    assert re.fullmatch(r"A field's\. \[default: \[0, 1, .{,50}, \.\.\.\]\]", rows["ids"])


def test_settings_without_a_source_file_are_listed(with_settings):
    cell = {"__name__": "a_notebook", "plugin": plugin}
    exec("class Typed(plugin.Settings):\n    reach_m: float = 1.0", cell)
    assert with_settings(cell["Typed"])["reach_m"] == "[default: 1.0]"


def test_a_plugin_has_help_with_or_without_descriptions(described, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(install_plugins(tmp_path))
    lights = described("traffic-lights")
    assert lights["--predictions"] == "A table with the columns sample, light and class."
    assert lights["ignored_states"].endswith("are not scored. [default: ['off']]")
    assert described("nearby")["reach_m"].endswith("[default: 1.0]")


@pytest.mark.parametrize(
    "line",
    [
        "check kitti --help",
        "evaluate --help kitti",
        "evaluate --truth waymo --help --overwrite kitti --shards many",
        "evaluate kitti --help -- --direct_num_workers=2",
    ],
)
def test_the_benchmark_is_found_wherever_it_stands(command, line):
    ended = command(*line.split())
    assert ended.status == 0
    assert re.search(r"(?s)\nOptions:.*\nInputs of kitti .*\nSettings of kitti:", ended.stdout)


def test_an_unknown_benchmark_is_refused(command):
    ended = command("evaluate", "kiti", "--help")
    assert (ended.status, ended.stdout) == (2, "")
    assert "Unknown benchmark 'kiti'. Did you mean 'kitti'?" in ended.stderr


def test_the_plain_help_and_the_list_point_to_a_benchmarks_help(command):
    pointer = "`highbeam evaluate BENCHMARK --help`"
    assert pointer in " ".join(command("evaluate", "--truth", "kitti", "--help").stdout.split())
    listed = command("benchmarks")
    assert pointer in listed.stderr
    assert [line.split()[0] for line in listed.stdout.splitlines()] == BUILT_IN


@pytest.mark.parametrize(
    ("named", "unwanted"),
    [([], "polars|yaml"), (["nuscenes"], "apache_beam|great_expectations")],
)
def test_the_help_imports_only_what_it_needs(named, unwanted):
    line = [sys.executable, "-X", "importtime", "-m", "highbeam", "evaluate", *named, "--help"]
    imports = subprocess.run(line, capture_output=True, text=True, check=True).stderr
    assert "typer" in imports
    assert re.findall(rf"\| +({unwanted})\b", imports) == []


@pytest.mark.parametrize("name", ["", *typer.main.get_command(cli.app).commands])
def test_no_help_needs_knowledge_of_beam_or_of_the_internals(command, name):
    shown = " ".join(command(*name.split(), "--help").stdout.split())
    prose = re.sub(r"--[\w-]+|Apache Beam, the library that", "", shown)
    assert re.findall(r"\b(Beam|shards?|runners?|engine|profile|bootstrap)\b", prose) == []
