"""Waymo against the official figures."""

import json

import numpy as np
import pytest

from highbeam.protocols.waymo import Waymo
from highbeam.synthetic.waymo import make_frames, write_frames
from tests.plain_runs import run_plainly
from tools.timing.waymo import run_operator, save_for_operator


@pytest.mark.parametrize("case", ["official_fake", "nuscenes_fastbev", "awkward", "tied_labels"])
def test_a_case_with_official_results(data, case):
    folder = data / "waymo" / case
    # A quarter of the synthetic awkward frames are predicted and not labelled, on purpose.
    settings = {"unlabelled_samples": "empty"} if case == "awkward" else {}
    run = run_plainly(Waymo, folder / "truth.bin", folder / "predictions.bin", shards=2, **settings)
    expected = json.loads((folder / "expected.json").read_text())
    assert run.metrics == pytest.approx(expected, abs=1e-6)
    mistakes = [name for name, each in run.findings.items() if each.check.severity == "mistake"]
    assert mistakes == ["duplicate_labels"] * (case == "tied_labels")


def crowds(seed):
    """With tied scores, and with repeated labels and predictions that differ in level or zone."""
    for frame in make_frames(12, 30, 60, reach_m=(4, 12, 45)[seed % 3], seed=seed):
        for side in frame:
            side["boxes"][-4:], side["types"][-4:] = side["boxes"][:4], side["types"][:4]
        frame.predictions["scores"] = np.round(frame.predictions["scores"], 1 + seed % 2)
        yield frame


@pytest.mark.reference
def test_random_crowds_equal_the_operator(tmp_path):
    saved = [save_for_operator(crowds(seed), tmp_path / f"{seed}.npz") for seed in range(18)]
    for seed, expected in enumerate(run_operator(saved)):
        paths = str(tmp_path / "gt.bin"), str(tmp_path / "p.bin")
        write_frames(crowds(seed), *paths)
        metrics = run_plainly(Waymo, *paths).metrics
        del expected["seconds"]
        assert expected["ap_l2_vehicle"] > 0.1
        assert {name: metrics[name] for name in expected} == pytest.approx(expected, abs=1e-6)
