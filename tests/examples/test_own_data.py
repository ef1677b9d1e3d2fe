"""Follows docs/inputs.md, with the page's own files and commands."""

import json
import re
import shlex
from pathlib import Path

import polars as pl
import pytest

import highbeam
from examples import fleet, warehouse

GUIDE = (Path(__file__).parents[2] / "docs" / "inputs.md").read_text()


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", GUIDE, re.MULTILINE | re.DOTALL)


def test_the_gate_catches_what_map_hides(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    warehouse.main(Path())
    for name, text in zip(["fleet.yaml", "gates.yaml"], blocks("yaml")[:2], strict=True):
        Path(name).write_text(text)

    statuses = [command(*shlex.split(line)[1:]).status for line in blocks("sh")[0].splitlines()]

    assert statuses == [0, 0, 4]
    result = json.loads(Path("runs/release/comparison.json").read_text())
    assert result["headline"]["mAP"]["direction"] == "better"
    (failed,) = [gate["subject"] for gate in result["gates"] if gate["outcome"] == "failed"]
    assert f"`{failed}`" in GUIDE

    Path("more.yaml").write_text("at_score: {pallet: 0.5}\nslices: [{by: length, bins: [0, 1]}]")
    assert command("slice", "runs/new", "--config", "more.yaml", "--output", "again").status == 0
    extra = {"at_score": {"pallet": 0.5}, "slices": [{"by": "length", "bins": [0, 1]}]}
    inputs = {"truth": "labels.csv", "predictions": "new.csv", "config": "fleet.yaml"}
    direct = highbeam.evaluate("boxes", **inputs, settings=extra, output="direct", shards=3)
    again = highbeam.load_run("again")
    assert again.metrics == direct.metrics
    assert again.slices().equals(direct.slices())
    refused = command("slice", "runs/new", "--set", "min_points=1", "--output", "other")
    assert (refused.status, "new evaluation" in refused.stderr) == (2, True)

    worse = pl.read_csv("new.csv").slice(1)
    highbeam.evaluate("boxes", **inputs | {"predictions": worse}, output="twin", name="a_b & 5%")
    ended = command("rank", "runs/old", "twin", "runs/new", "--output", "ranking")
    table = pl.read_parquet("ranking/ranking.parquet")
    assert table.select("run", "rank", "tied").rows() == [
        ("new", 1, True),
        ("a_b & 5%", 2, True),
        ("old", 3, False),
    ]
    paired = result["headline"]["mAP"]
    assert abs(table["low"][2] + paired["high"]) < 1e-12
    assert "cannot be told apart from a_b & 5%" in ended.stdout
    assert r"2 & a\_b \& 5\% &" in Path("ranking/ranking.tex").read_text()


@pytest.mark.beam
def test_logs_go_to_a_release_gate_as_they_are_recorded(tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    fleet.main(Path())
    for name, text in zip(["logs.yaml", "gates.yaml"], blocks("yaml")[2:], strict=True):
        Path(name).write_text(text)

    ended = [command(*shlex.split(line)[1:]) for line in blocks("sh")[1].splitlines()]

    assert [each.status for each in ended] == [0, 0, 0, 0, 4]
    assert "Frames paired by time" in ended[2].stdout
    assert "Offsets in time" in Path("runs/old/report.html").read_text()
    assert all(check.passed for check in highbeam.load_run("runs/old").checks())
    gates = json.loads(Path("runs/release/comparison.json").read_text())["gates"]
    assert [gate["subject"] for gate in gates if gate["outcome"] == "failed"] == ["AP/cyclist@0.5"]
    assert "slices are clearly worse, but of the classes only cyclist." in ended[-1].stdout
