"""Follows docs/adding-a-benchmark.md, with the page's own code, files and command."""

import re
import shlex
import sys
from ast import literal_eval
from pathlib import Path

import pytest

import highbeam
from highbeam import protocols
from highbeam.protocols.catalogue import BENCHMARKS

GUIDE = (Path(__file__).parents[2] / "docs" / "adding-a-benchmark.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    module, line = blocks("python")
    (tmp_path / "counting.py").write_text(module)
    monkeypatch.setattr(protocols, "__path__", [*protocols.__path__, str(tmp_path)])
    ((name, home),) = literal_eval(f"{{{line}}}").items()
    monkeypatch.setitem(BENCHMARKS, name, home)
    for file, text in zip(["truth.csv", "predictions.csv"], blocks("csv"), strict=True):
        (tmp_path / file).write_text(text)
    monkeypatch.chdir(tmp_path)
    yield shlex.split(blocks("sh")[0])[1:]
    sys.modules.pop(home, None)


def test_the_guide_gives_a_whole_run(arguments, command):
    ended = command(*arguments, "--shards", 2)
    assert ended.status == 0, ended.stderr
    run = highbeam.load_run("runs/counting")
    assert run.metrics == {"F1": 0.75, "F1/chair": 0.5, "F1/desk": 1.0}
    assert run.matches().filter(matched=False)["row"].sort().to_list() == [1, 2]
    assert "F1 by class" in Path("runs/counting/report.html").read_text()


def test_its_setting_takes_effect(arguments, command):
    assert command(*arguments, "--set", "ignored_classes=[chair]").status == 0
    assert highbeam.load_run("runs/counting").metrics == {"F1": 1.0, "F1/desk": 1.0}


def test_its_check_blocks_a_run(arguments, command):
    Path("predictions.csv").write_text("sample,class\nkitchen,chair\noffice,\n")
    ended = command(*arguments)
    assert ended.status == 3
    assert "predictions.csv, line 3" in ended.stderr
