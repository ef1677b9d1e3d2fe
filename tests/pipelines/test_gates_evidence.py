"""A gate passes only on evidence, and an interval needs eight units that are known."""

import json
import re
from contextlib import contextmanager
from pathlib import Path

import polars as pl
import pytest

import highbeam
from highbeam.pipelines.compare import intervals
from tests.driving import collision, record, write_results
from tests.fleets import IS_BICYCLE, evaluate, fleet
from tests.kitti_files import line, write_frames
from tests.nights import METRIC, Site
from tests.segmentation import scene, write_scenes

RARE = fleet(30, rare_scenes=3)
CAR = "Car_3d/moderate_R40"


def noisy(metric, **more):
    return {"metric": metric, "max_regression": 0.005, "significant": True, **more}


def compare(baseline, candidate, *gates):
    output = f"{candidate.path}-compared"
    return highbeam.compare(baseline, candidate, output=output, gates=gates, replicates=200)


@pytest.fixture(scope="module")
def perfect(tmp_path_factory):
    return evaluate(RARE, RARE, tmp_path_factory.mktemp("runs") / "perfect")


def test_a_class_in_three_scenes_is_not_lost_to_noise(tmp_path):
    truth = RARE.with_columns(ego_x=0.0, ego_y=0.0)
    baseline, candidate = (
        evaluate(truth, boxes, tmp_path / name, "nuscenes")
        for name, boxes in {"all": RARE, "cars": RARE.filter(~IS_BICYCLE)}.items()
    )
    result = compare(baseline, candidate, noisy("nds"), noisy("map_bicycle"))
    whole, bicycles = result.gates
    assert (whole.outcome, bicycles.outcome) == ("failed", "failed")
    assert "inconclusive" in whole.reason
    assert "too few scenes for an interval: 3," in bicycles.reason
    assert "Failed: nds, map_bicycle." in result.verdict
    assert "may be noise" not in result.verdict

    ranking = highbeam.rank([baseline, candidate], output=tmp_path / "ranking")
    assert ranking.table["tied"].to_list() == [True, None]


@pytest.mark.parametrize("rare_scenes", [7, 8])
def test_eight_scenes_are_needed_by_a_class_and_by_every_kind_of_slice(tmp_path, rare_scenes):
    truth = fleet(30, rare_scenes, cars=2)
    labels = truth.with_columns(hidden=pl.when(IS_BICYCLE).then(pl.lit("mostly")))
    run = evaluate(labels, truth, tmp_path / "run", slices=[{"by": "hidden"}])
    changes = compare(run, run).changes
    figures = [(None, "AP/bicycle@0.5"), ("distance=30-40", METRIC), ("hidden=mostly", "recall")]
    for slice_name, metric in figures:
        row = changes.filter(pl.col("slice").eq_missing(slice_name), metric=metric)
        assert row["low"].item() == (0 if rare_scenes == 8 else None)
    assert changes.filter(pl.col("slice").is_null(), metric=METRIC)["low"].item() == 0


def test_and_by_a_class_of_a_benchmark_without_boxes(tmp_path):
    def room(*instances):
        return scene(instances, [(*each, 0.9) for each in instances], points=200)

    rooms = [room((0, 0, 100), (1, 100, 200))] * 7 + [room((0, 0, 100))] * 3
    run = highbeam.evaluate("scannet", **write_scenes(tmp_path, rooms), output=tmp_path / "run")
    notes = dict(compare(run, run).changes.select("metric", "note").rows())
    assert notes["AP/bed"] == "too few scenes for an interval: 7, and it takes 8"
    assert (notes["AP/cabinet"], notes["mAP"]) == (None, None)


@pytest.mark.parametrize(
    "truth",
    [RARE.drop("scene"), RARE.with_columns(pl.when(pl.col("sample") > "001").then("scene"))],
    ids=["no scenes", "some scenes"],
)
def test_frames_are_independent_only_if_the_user_says_so(tmp_path, truth):
    baseline, candidate = (evaluate(truth, RARE[n:], tmp_path / str(n)) for n in (0, 1))
    result = compare(baseline, candidate, noisy(METRIC, max_regression=0))
    assert result.changes["low"].is_null().all()
    assert (result.resampling, result.passed, result.labels.height) == (None, False, 1)
    assert any(
        "independent_samples=true. Otherwise give each a scene" in w for w in result.warnings
    )

    ranking = highbeam.rank([baseline, candidate], output=tmp_path / "ranking")
    assert "not known to be independent" in ranking.verdict
    for folder in (result.path, ranking.path):
        page = Path(folder, "report.html").read_text()
        assert ("bootstrap" in page, "Whiskers" in page) == (False, False)

    said = evaluate(truth, RARE[1:], tmp_path / "said", independent_samples=True)
    assert compare(baseline, said).headline[METRIC].low < 0


def test_kitti_has_no_interval_without_its_drives(tmp_path):
    inputs = write_frames(tmp_path, [[line()]] * 9, [[line(score=1)]] * 9)
    run = highbeam.evaluate("kitti", **inputs, output=tmp_path / "run")
    result = compare(run, run)
    assert result.changes["low"].is_null().all()
    assert any("with the setting drives" in warning for warning in result.warnings)


@pytest.mark.parametrize(
    "gate", [{"metric": METRIC, "max_regression": 1}, {"metric": "AP/*", "min": 0}], ids=str
)
def test_a_limit_that_can_never_fail_is_refused(perfect, gate):
    with pytest.raises(highbeam.InputError, match="can never fail"):
        compare(perfect, perfect, gate)


def kitti_results(folder, *, mistaken):
    """The mistake is to give no image boxes, so that no detection counts."""
    image_box = {"x1": 0, "y1": 0, "x2": 1, "y2": 1} if mistaken else {}
    return write_frames(folder, [[line()]] * 12, [[line(score=1, **image_box)]] * 12)


def test_a_run_with_a_recognised_mistake_passes_no_gate_and_is_no_baseline(tmp_path):
    def run(name, accept=()):
        inputs = kitti_results(tmp_path / name, mistaken=name != "sound")
        output, settings = tmp_path / name / "run", {"accept": accept}
        return highbeam.evaluate("kitti", **inputs, output=output, settings=settings)

    sound, mistaken, meant = run("sound"), run("mistaken"), run("meant", "small_detections")
    bound, regression = ({"metric": CAR, key: 99} for key in ("max", "max_regression"))
    for baseline, candidate, outcomes in [
        (sound, mistaken, ["failed", "failed"]),
        (mistaken, sound, ["passed", "failed"]),
        (meant, sound, ["passed", "passed"]),
        (meant, meant, ["passed", "passed"]),
    ]:
        gates = compare(baseline, candidate, bound, regression).gates
        assert [gate.outcome for gate in gates] == outcomes
        assert all("accept=[small_detections]" in gate.reason for gate in gates if gate.failed)


@pytest.mark.parametrize(("gated", "status"), [(True, "failed"), (False, "blocked")])
def test_nor_is_it_one_at_night(tmp_path, command, gated, status):
    gates = [{"metric": CAR, "max_regression": 1}] * gated
    paths = {"truth": "2026-03-01/label_2", "predictions": "{date}/results"}
    site = Site(tmp_path, benchmark="kitti", gates=gates, **paths)
    for day in (1, 2):
        kitti_results(tmp_path / f"2026-03-0{day}", mistaken=day == 1)
        command(*site.arguments(day))
    assert site.history() == {1: (status, None), 2: ("baseline", None)}


def test_the_list_of_labels_opens_on_those_that_the_failed_gate_lost(perfect, tmp_path):
    lost = pl.when(IS_BICYCLE).then(pl.col("x") == 0).otherwise(pl.col("x") > 10)
    worse = evaluate(RARE, RARE.filter(~lost), tmp_path / "worse")
    result = compare(perfect, worse, noisy("AP/bicycle@0.5", slice="distance=30-40"))
    page = Path(result.path, "report.html").read_text()
    assert re.search(r'"lost", ?"(\w+)"', page)[1] == "bicycle"


def test_a_drafted_suite_blocks_a_model_that_finds_nothing(perfect, tmp_path, command):
    suite, misplaced = tmp_path / "suite.json", RARE.with_columns(z=1.2, score=0.9)
    assert command("expectations", perfect.path, "--output", suite).status == 0
    with pytest.raises(highbeam.QualityError, match="mAP"):
        highbeam.evaluate(
            "boxes",
            truth=RARE,
            predictions=misplaced,
            output=tmp_path / "run",
            expectations=[suite],
        )


def test_a_ranking_marks_partial_runs_in_every_file(tmp_path):
    runs = [
        evaluate(RARE, RARE[start:120], tmp_path / name, missing_samples="skip")
        for start, name in enumerate("ab")
    ]
    ranking = highbeam.rank(runs, output=tmp_path / "ranking")
    assert ranking.table["partial"].all()
    for name in ("report.html", "ranking.md", "ranking.tex", "ranking.json"):
        assert "a (partial)" in Path(ranking.path, name).read_text().replace("\\", "")


def test_runs_under_other_rules_compare_on_what_means_the_same(tmp_path):
    results = write_results(tmp_path / "results.json", record(1), collision(2))
    old, new = (
        highbeam.evaluate(
            "bench2drive", predictions=results, output=tmp_path / name, settings={"routes": 2}
        )
        for name in ("old", "new")
    )
    stored = json.loads((manifest := Path(old.path, "run.json")).read_text())
    stored["settings"] = {"routes": 2, "missing_samples": "empty", "traffic_signs_version": "0.0.3"}
    manifest.write_text(json.dumps(stored))
    gates = [{"metric": name, "max_regression": 1} for name in ("driving_score", "ability/mean/*")]
    result = compare(old.path, new, gates[0])
    assert result.passed
    notes = dict(result.changes.filter(pl.col("slice").is_null()).select("metric", "note").rows())
    assert "version gives it another meaning" in notes["comfort"]
    assert not compare(old.path, new, gates[1]).passed


def test_zones_are_compared_by_their_content_and_not_by_their_path(tmp_path):
    def run(name, file, x):
        (tmp_path / file).write_text(f"x,y,length,width,yaw\n{x},500,10,10,0\n")
        return evaluate(RARE[:12], RARE[:12], tmp_path / name, ignore_zones=str(tmp_path / file))

    first, copied, edited = run("a", "a.csv", 0), run("b", "b.csv", 0), run("c", "a.csv", 1)
    assert compare(first, copied, noisy(METRIC)).passed
    with pytest.raises(highbeam.InputError, match="ignore_zones has other content"):
        compare(first, edited)


def test_a_comparison_shows_its_progress_while_it_resamples(perfect, monkeypatch):
    @contextmanager
    def show_progress(look):
        yield
        seen.append(look())

    seen = []
    monkeypatch.setattr(intervals, "show_progress", show_progress)
    compare(perfect, perfect)
    ((stage, done, classes),) = seen
    assert (stage, done) == ("resampling", classes - 1)


def test_a_threshold_is_neither_better_nor_worse(tmp_path):
    baseline, candidate = (
        evaluate(RARE, RARE.with_columns(score=score), tmp_path / str(score), at_precision=0.9)
        for score in (0.9, 0.7)
    )
    result = compare(baseline, candidate, {"metric": "score_at_p90_car", "max_regression": 0.1})
    assert "worse" not in result.changes["direction"]
    assert result.gates[0].reason.startswith("moved by 0.2")
    with pytest.raises(highbeam.InputError, match="No value of score_at_p90_car is better"):
        highbeam.rank([baseline, candidate], output=tmp_path / "ranking", metric="score_at_p90_car")


@pytest.mark.parametrize(
    ("lost", "broad"), [(pl.col("x") > 20, False), (pl.col("x") % 10 > 0, True)]
)
def test_a_drop_is_broad_only_if_it_is_so_however_the_run_is_sliced(tmp_path, lost, broad):
    truth = fleet(16, 0, cars=8).with_columns(light=pl.col("scene").rank("dense") % 2)
    kept = truth.filter(~(lost & (broad or pl.col("light") == 1))).drop("light")
    slices = [{"by": "light"}, {"by": ["light", "distance"]}]
    baseline, candidate = (
        evaluate(truth, boxes, tmp_path / name, slices=slices)
        for name, boxes in {"all": truth.drop("light"), "fewer": kept}.items()
    )
    result = compare(baseline, candidate, noisy("AP/car@0.5", slice="distance=30-40"))
    assert ("The drop is broad" in result.verdict) == broad
    assert "Slices that failed a gate" in Path(result.path, "report.html").read_text()
