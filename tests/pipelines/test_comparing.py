"""Comparisons from the command line and from Python, on small synthetic runs of `boxes`."""

import json
import shutil
import weakref
from types import SimpleNamespace
from xml.etree import ElementTree

import polars as pl
import pytest

import highbeam
from highbeam import compare
from highbeam.pipelines.compare import intervals
from highbeam.pipelines.compare.judging import check_gates, judge_run
from highbeam.protocols import boxes
from highbeam.schemas.benchmark import FRACTION, Names
from highbeam.schemas.gates import Gate
from tests.oriented_boxes import box, table

LABELS = [box(sample=f"{sample:03d}", x=5.0 * place) for sample in range(24) for place in range(2)]


def evaluate(folder, predicted, labels=LABELS, form="parquet", **options):
    """Two samples form a scene, and each holds two chairs."""
    folder.mkdir()
    truth = table(labels).with_columns(scene=pl.format("s{}", pl.col("sample").cast(int) // 2))
    getattr(truth, f"write_{form}")(folder / f"truth.{form}")
    table([each | {"score": 0.5} for each in predicted], True).write_parquet(folder / "p.parquet")
    paths = {"truth": folder / f"truth.{form}", "predictions": folder / "p.parquet"}
    return highbeam.evaluate("boxes", **paths, output=folder / "run", **options)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    """Misses the last label."""
    return evaluate(tmp_path_factory.mktemp("runs") / "old é [1]", LABELS[:-1])


@pytest.fixture(scope="module")
def candidate(tmp_path_factory):
    """Misses scene s0, and one label in each of eight more. Its truth is a CSV file, reversed."""
    predicted = [each for row, each in enumerate(LABELS) if row > 3 and (row % 4 or row > 32)]
    return evaluate(
        tmp_path_factory.mktemp("runs") / "new", predicted, LABELS[::-1], "csv", shards=3
    )


def test_a_comparison_says_what_changed_and_where(baseline, candidate, tmp_path):
    result = compare(baseline, candidate.path, output=tmp_path)

    change = result.headline["mAP@0.25"]
    assert (change.baseline, change.candidate) == pytest.approx((47 / 48, 36 / 48))
    assert change.low < change.change < change.high < 0
    assert result.verdict.startswith("mAP@0.25 is worse by 0.2292, which is more than noise.")
    assert result.passed
    assert not any("scene of its own" in warning for warning in result.warnings)
    assert result.labels["outcome"].value_counts(sort=True).rows() == [("lost", 12), ("gained", 1)]
    assert result.labels.filter(outcome="gained").select("sample", "x").rows() == [("023", 5.0)]
    assert result.movers.row(0) == ("s0", pytest.approx(7 / 44 - 11 / 48), 4, 4, 0)
    assert pl.read_parquet(tmp_path / "changes.parquet").equals(result.changes)


def test_a_comparison_holds_one_class_at_a_time(tmp_path, monkeypatch):
    def statistics(benchmark, records, totals):
        found = original(benchmark, records, totals)
        (name,) = records.collect()["class"].unique()
        loaded.append((name, weakref.ref(found[None].under)))
        held.append({name for name, under in loaded if under()})
        return found

    loaded, held, original = [], [], boxes.Boxes.statistics
    monkeypatch.setattr(boxes.Boxes, "statistics", statistics)
    labels = [each | {"class": name} for each in LABELS for name in ("bed", "chair")]
    before = evaluate(tmp_path / "before", labels, labels)
    after = evaluate(tmp_path / "after", [*labels[::2], box("lamp", "000")], labels)

    result = compare(before, after, output=tmp_path / "out")

    assert held == [{"bed"}, {"bed"}, {"chair"}, {"chair"}, {"lamp"}]
    change = result.headline["mAP@0.25"]
    assert (change.low, change.change, change.high) == (-0.5, -0.5, -0.5)
    assert result.labels["class"].value_counts().rows() == [("chair", 48)]
    assert set(result.movers.select("labels", "lost", "gained").rows()) == {(8, 4, 0)}


def test_the_seed_alone_decides_the_intervals(baseline, candidate, tmp_path):
    first, again, other = (
        compare(baseline, candidate, output=tmp_path, seed=seed, replicates=101).changes
        for seed in (1, 1, 2)
    )
    assert first.equals(again)
    assert not first.equals(other)


def test_a_run_does_not_differ_from_itself(baseline, tmp_path):
    result = compare(baseline, baseline, output=tmp_path)
    whole = result.changes.filter(pl.col("slice").is_null())
    assert set(whole.select("change", "low", "high").rows()) == {(0, 0, 0)}
    assert set(result.changes["change"]) == {0, None}
    assert result.labels.is_empty()
    assert "Both runs scored the same predictions." in result.warnings


def test_a_failed_gate_gives_status_4_and_every_file(baseline, candidate, tmp_path, command):
    gates, output = tmp_path / "gates.yaml", tmp_path / "out"
    gates.write_text(
        "gates:\n- {metric: mAP@0.5, min: 0.7}\n"
        "- {metric: AP/chair@0.5, max_regression: 0.1, significant: true}"
    )
    ended = command("compare", baseline.path, candidate.path, "--output", output, "--gates", gates)

    assert ended.status == 4
    assert ended.stdout.startswith("1 of 2 gates failed.")
    assert "AP/chair@0.5" in ended.stderr
    assert ElementTree.parse(output / "junit.xml").getroot().get("failures") == "1"
    assert "| failed | AP/chair@0.5 |" in (output / "summary.md").read_text()
    assert "1 of 2 gates failed." in (output / "report.html").read_text()

    (output / "notes.txt").write_text("mine")
    ended = command("compare", candidate.path, baseline.path, "--output", output, "--gates", gates)
    assert ended.status == 0
    assert json.loads((output / "comparison.json").read_text())["passed"]
    assert (output / "notes.txt").read_text() == "mine"


def test_a_misspelt_gate_is_named_before_any_work(baseline, candidate, tmp_path):
    with pytest.raises(highbeam.InputError, match=r"Did you mean 'mAP@0\.5'"):
        compare(baseline, candidate, output=tmp_path, gates=[{"metric": "map@0.5", "min": 0}])
    assert not list(tmp_path.iterdir())


def test_a_benchmark_that_knows_its_names_checks_gates_without_a_run():
    names = Names(["nds", "AP/*@0.5"], ["scene"])
    knowing = SimpleNamespace(names=lambda: names, scale=lambda _: FRACTION)
    check_gates([Gate(metric="AP/bed@0.5", slice="scene=a", min=0.5)], knowing, "file")
    with pytest.raises(highbeam.InputError, match="file: unknown metric 'nsd'"):
        check_gates([Gate(metric="nsd", min=0)], knowing, "file")
    with pytest.raises(highbeam.InputError, match="Did you mean 'scene'"):
        check_gates([Gate(metric="nds", slice="scen=a", min=0)], knowing, "file")


def test_a_run_is_judged_without_a_baseline(candidate):
    gates = [Gate(metric="mAP@0.5", **each) for each in ({"min": 0.8}, {"max_regression": 0})]
    assert [each.outcome for each in judge_run(candidate, gates)] == ["failed", "skipped"]


def test_a_benchmark_without_a_bootstrap_has_changes_and_gates(
    baseline, candidate, tmp_path, monkeypatch
):
    compare(baseline, candidate, output=tmp_path)
    monkeypatch.setattr(intervals, "Resampling", type("Other", (), {}))
    gates = [{"metric": "mAP@0.5", "max_regression": 0.1}]
    result = compare(baseline, candidate, output=tmp_path, gates=gates)
    assert result.verdict == (
        "1 of 1 gate failed. Failed: mAP@0.5. A likely cause is drift: median chair range went "
        "from 0 to 5 in the predictions. mAP@0.25 is worse by 0.2292 (no interval)."
    )
    assert not (tmp_path / "labels.parquet").exists()


def test_other_truth_is_refused(baseline, tmp_path):
    other = evaluate(tmp_path / "moved", LABELS, [LABELS[0] | {"y": 1e-6}, *LABELS[1:]])
    with pytest.raises(highbeam.InputError, match=r"truth differs in 1 sample \(000\)"):
        compare(baseline, other, output=tmp_path / "out")


def test_other_samples_are_refused_and_few_scenes_give_no_interval(baseline, tmp_path):
    (tmp_path / "split.txt").write_text("000\n001\n002\n")
    few = evaluate(tmp_path / "few", LABELS, split=tmp_path / "split.txt")
    with pytest.raises(highbeam.InputError, match=r"21 samples \(003, .* only in the baseline"):
        compare(baseline, few, output=tmp_path / "out")
    change = compare(few, few, output=tmp_path / "out").headline["mAP@0.5"]
    assert (change.low, change.significant) == (None, None)
    assert change.note == "too few scenes for an interval: 2, and it takes 8"


def test_a_sample_that_only_one_model_saw_objects_in_is_no_obstacle(baseline, tmp_path):
    other = evaluate(tmp_path / "more", [*LABELS, box(sample="empty room")])
    result = compare(baseline, other, output=tmp_path / "out")
    assert result.headline["mAP@0.5"].low is not None
    assert "empty room" in result.movers["scene"]


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        ({"benchmark": "kitti"}, "benchmarks differ: kitti and boxes"),
        (
            {"settings": {"interpolation": "r40"}},
            'interpolation is "r40" in the baseline and "all"',
        ),
    ],
)
def test_another_protocol_is_refused(baseline, tmp_path, command, edit, words):
    manifest = shutil.copytree(baseline.path, tmp_path / "other") / "run.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | edit))
    ended = command("compare", manifest.parent, baseline.path, "--output", tmp_path / "out")
    assert ended.status == 2
    assert words in ended.stderr


def test_a_run_is_not_written_over(baseline, candidate):
    with pytest.raises(highbeam.InputError, match="holds a run"):
        compare(baseline, candidate, output=candidate.path)
