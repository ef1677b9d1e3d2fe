import json
import subprocess
import sys
from itertools import pairwise

import pytest

from examples.closed_loop.__main__ import AGENTS, CONDITIONS, write_study
from tests.conftest import ROOT

LATENCIES = ["clean", "latency_100ms", "latency_200ms", "latency_500ms"]
GPS_NOISE = ["clean", "gps_5m", "gps_15m"]


def driving_scores(command, study):
    ended = command("study", study, "--output", study.parent / "study")
    assert ended.status == 0
    assert "do not follow from their infractions" not in ended.stderr
    outcomes = json.loads((study.parent / "study" / "study.json").read_text())["outcomes"]
    return {(each["model"], each["condition"]): each["driving_score"]["value"] for each in outcomes}


def test_the_driving_score_falls_as_latency_and_gps_noise_grow(command, tmp_path):
    scores = driving_scores(command, write_study(tmp_path, LATENCIES + GPS_NOISE[1:], 12))
    for model in AGENTS:
        assert scores[model, "clean"] == 100
        for milder, harsher in (*pairwise(LATENCIES), *pairwise(GPS_NOISE)):
            assert scores[model, harsher] < scores[model, milder]


@pytest.mark.slow
def test_the_example_runs_as_documented(command, tmp_path):
    subprocess.run(
        [sys.executable, "-m", "examples.closed_loop", "--output", tmp_path], cwd=ROOT, check=True
    )
    assert len(driving_scores(command, tmp_path / "study.yaml")) == len(AGENTS) * len(CONDITIONS)
