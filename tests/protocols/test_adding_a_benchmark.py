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
    (tmp_path / "nearby").mkdir()
    (tmp_path / "nearby/__init__.py").write_text(module)
    monkeypatch.setattr(protocols, "__path__", [*protocols.__path__, str(tmp_path)])
    ((name, home),) = literal_eval(f"{{{line}}}").items()
    monkeypatch.setitem(BENCHMARKS, name, home)
    for file, text in zip(["truth.csv", "predictions.csv"], blocks("csv"), strict=True):
        (tmp_path / file).write_text(text)
    monkeypatch.chdir(tmp_path)
    yield shlex.split(blocks("sh")[0])[1:]
    sys.modules.pop(home, None)


def test_the_guide_gives_a_whole_run_with_slices_a_diagnosis_and_a_page(arguments, command):
    ended = command(*arguments, "--shards", 2)
    assert ended.status == 0, ended.stderr
    run = highbeam.load_run("runs/nearby")
    assert run.metrics == {"mAP": 0.75, "AP/chair": 0.5, "AP/desk": 1.0}
    chairs = dict(run.slices().filter(metric="AP/chair").select("slice", "value").rows())
    assert (chairs["distance=0-10"], chairs["distance=10-20"]) == (1, 0)
    errors = run.diagnosis()["chair"]["errors"]
    assert (errors["missed"], errors["background"]) == (1, 1)
    assert "kitchen" in Path("runs/nearby/report.html").read_text()
    assert "<td>0.7500</td>" in run._repr_html_()


def test_its_setting_takes_effect_and_a_comparison_has_intervals(arguments, command):
    rows = [f"room{number},chair,{number / 20},0" for number in range(20)]
    Path("truth.csv").write_text("\n".join(["sample,class,x,y", *rows]))
    for name, x in {"a": 0.5, "b": 0.0}.items():
        found = [f"room{number},chair,{x},0,0.5" for number in range(20)]
        Path("predictions.csv").write_text("\n".join(["sample,class,x,y,score", *found]))
        assert command(*arguments[:-1], name, "--set", "reach_m=0.52").status == 0
    result = highbeam.compare("a", "b", output="compared")
    change = result.headline["mAP"]
    assert change.low < change.change == pytest.approx(-0.45)
    assert change.high < 0
    assert result.labels["outcome"].to_list() == ["lost"] * 9
    assert "<table>" in result._repr_html_()


def test_its_check_blocks_a_run(arguments, command):
    Path("predictions.csv").write_text("sample,class,x,y,score\nkitchen,a,0,0,1\noffice,a,0,,1\n")
    ended = command(*arguments)
    assert ended.status == 3
    assert "predictions.csv, line 3" in ended.stderr
