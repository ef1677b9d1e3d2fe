"""What a recognised mistake does to a run: it blocks, or bars it from gates, unless accepted."""

import json

import polars as pl
import pytest

import highbeam
from highbeam.storage.digests import digest_file

GATES = {"boxes": "mAP@0.5", "waymo": "ap_l2_vehicle"}


@pytest.fixture
def evaluate(tmp_path):
    """Scores twenty cars, whose predictions are right or have their length as their width."""
    car = {"class": "vehicle", "y": 0, "z": 1, "dx": 4.0, "dy": 2.0, "dz": 1.5, "yaw": 0.3}
    truth = pl.DataFrame([car | {"sample": f"s{n}", "x": 10 + n} for n in range(20)])

    def evaluate(benchmark, name, swapped=True, **settings):
        found = truth.with_columns(score=0.3, **({"dx": "dy", "dy": "dx"} if swapped else {}))
        return highbeam.evaluate(
            benchmark,
            truth=truth.with_columns(points=50),
            predictions=found,
            output=tmp_path / name,
            settings=settings,
        )

    return evaluate


def passes(baseline, candidate, folder):
    gates = [{"metric": GATES[candidate.manifest.benchmark], "max_regression": 0.1}]
    return highbeam.compare(baseline, candidate, output=folder, gates=gates, replicates=100).passed


def test_without_an_official_figure_a_mistake_blocks_until_it_is_accepted(evaluate, tmp_path):
    for accept in ([], ["yaw_in_degrees"]):
        with pytest.raises(highbeam.QualityError, match=r"accept=\[width_length_swapped\]"):
            evaluate("boxes", "run", accept=accept)
        assert not (tmp_path / "run/metrics.json").exists()
    run = evaluate("boxes", "run", accept=["width_length_swapped"])
    assert [(c.name, c.accepted) for c in run.checks() if not c.passed] == [
        ("width_length_swapped", True)
    ]
    assert run.manifest.settings["accept"] == ["width_length_swapped"]
    assert run.metrics["mAP@0.5"] == 0
    assert passes(run, run, tmp_path / "comparison")


def test_an_official_figure_stands_but_passes_no_gate_and_is_no_baseline(evaluate, tmp_path):
    with pytest.warns(highbeam.HighbeamWarning, match="this run passes no gate"):
        mistaken = evaluate("waymo", "mistaken")
    accepted = evaluate("waymo", "accepted", accept=["width_length_swapped"])
    sound = evaluate("waymo", "sound", swapped=False)

    assert mistaken.metrics == accepted.metrics
    assert [each.name for each in mistaken.mistakes()] == ["width_length_swapped"]
    assert not passes(accepted, mistaken, tmp_path / "as candidate")
    assert not passes(mistaken, sound, tmp_path / "as baseline")
    assert passes(accepted, accepted, tmp_path / "accepted twice")


@pytest.mark.filterwarnings("ignore::highbeam.HighbeamWarning")
def test_a_mistake_that_an_older_release_stored_as_a_warning_is_one(evaluate, tmp_path):
    evaluate("waymo", "run")
    quality, manifest = (tmp_path / "run" / name for name in ("quality.json", "run.json"))
    before, document = digest_file(str(quality)), json.loads(quality.read_text())
    for check in document["checks"]:
        del check["mistake"], check["accepted"]
    quality.write_text(json.dumps(document).ljust(before.bytes))
    after = digest_file(str(quality))
    manifest.write_text(manifest.read_text().replace(before.digest, after.digest))
    assert [c.name for c in highbeam.load_run(tmp_path / "run").mistakes()] == [
        "width_length_swapped"
    ]
