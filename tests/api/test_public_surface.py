"""What was released stays, and the reference lists what there is."""

import inspect
import re

import pytest

import highbeam
from highbeam.detection.settings import DetectionSettings
from tests.api.surface import REFERENCE, ROOT, benchmarks, exported, flags, surface

RELEASED = (ROOT / "tests/fixtures/public_surface.txt").read_text().splitlines()


def row(start):
    """The words of the reference's table rows that start so."""
    lines = (line for line in REFERENCE.splitlines() if re.match(rf"\| \[?`{start}[` ]", line))
    return set(re.findall(r"\w+", " ".join(lines)))


def is_still_taken(line):
    """Whether the line is of a setting that has given way to another, and is still understood."""
    benchmark, _, key = line.partition(" setting ")
    if not key:
        return False
    try:
        benchmarks()[benchmark].Settings.parse({key: None}, "Settings")
    except highbeam.InputError as error:
        return "unknown key" not in str(error)
    return True


def test_nothing_that_was_released_is_removed_or_renamed():
    assert len(RELEASED) > 1000
    gone = sorted(set(RELEASED) - set(surface()))
    assert [line for line in gone if not is_still_taken(line)] == []


def test_the_reference_lists_every_command_and_flag():
    for command, own in flags().items():
        assert row(f"highbeam {command}")
        assert [flag for flag in own if command not in row(flag)] == []


def test_the_reference_lists_every_setting():
    shared = DetectionSettings.model_fields.keys()
    assert [name for name in shared if f"`{name}`" not in REFERENCE] == []
    for name, benchmark in benchmarks().items():
        assert benchmark.Settings.model_fields.keys() - row(name) - shared == set(), name


def test_the_reference_lists_every_python_name_and_argument():
    assert dir(highbeam) == sorted(highbeam.__all__)
    names = (name for own in exported().values() for name in own)
    assert [name for name in names if not re.search(rf"[`.]{name}`", REFERENCE)] == []
    for name in highbeam.__all__:
        if inspect.isfunction(function := getattr(highbeam, name)):
            assert set(inspect.signature(function).parameters) <= row(name)


def test_the_debug_variable_lets_the_error_through(command, monkeypatch, tmp_path):
    arguments = ("compare", tmp_path, tmp_path, "--output", tmp_path / "comparison")
    monkeypatch.delenv("HIGHBEAM_DEBUG", raising=False)
    assert command(*arguments).status == 2
    monkeypatch.setenv("HIGHBEAM_DEBUG", "1")
    with pytest.raises(highbeam.InputError):
        command(*arguments)
