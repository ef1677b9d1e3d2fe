"""Everything that each release stored opens whole, and can be put to use."""

import json

import polars as pl
import pytest

import highbeam
from highbeam.protocols.bench2drive.study.documents import Study
from highbeam.schemas import comparison, ranking
from highbeam.storage import documents
from tests.nights import METRIC, Site
from tests.releases import RELEASES, contents

LATER = [release for release in RELEASES if release != "1ad0eb0"]
later_releases = pytest.mark.parametrize("stored", LATER, indirect=True)


@pytest.fixture(params=RELEASES)
def stored(request, tmp_path):
    for name, content in contents(request.param).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    return tmp_path


def nights(stored):
    return sorted(stored.glob("nightly/out/runs/*/*/*/run"))


def opened(path, shape):
    """A manifest in today's class. It must lose no key, and each file that it lists must read."""
    manifest = documents.read(str(path), shape)
    assert holds(json.loads(documents.encode(manifest)), json.loads(path.read_bytes()))
    readers = {".parquet": pl.read_parquet, ".json": json.loads}
    for file in (path.parent / name for name in manifest.files):
        assert readers.get(file.suffix, bytes.decode)(file.read_bytes()) is not None
    return manifest


def holds(new, old):
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_same_figures(new, old, keys, figures):
    new, old = (pl.read_parquet(each) for each in (new, old))
    assert set(old.columns) <= set(new.columns)
    both = old.join(new, on=keys, nulls_equal=True)
    assert both.height == old.height > 0
    for name in figures:
        assert both[f"{name}_right"].to_list() == pytest.approx(both[name].to_list())


def test_every_run_opens_whole(stored):
    manifests = list(stored.rglob("run.json"))
    assert len(manifests) >= 4
    for path in manifests:
        run = highbeam.load_run(path.parent)
        opened(path, type(run.manifest))
        assert run.metrics == json.loads((path.parent / "metrics.json").read_bytes())
        records = (pl.read_parquet(each.read_bytes()) for each in path.parent.glob("matches/*/*"))
        assert run.matches().height == sum(map(len, records)) > 0
        assert run.samples().height == run.manifest.samples
        assert not any(check.blocks for check in run.checks())


@later_releases
def test_a_run_gives_its_analysis_and_is_sliced_again(stored):
    for name in ("run", "waymo"):
        old = highbeam.load_run(stored / name)
        assert old.slices().height > 0
        assert old.diagnosis()
        assert old.profile().height == old.manifest.samples
        new = highbeam.reslice(old, output=stored / f"{name}-2", settings={"distance_bands": [15]})
        assert {key: new.metrics[key] for key in old.metrics} == pytest.approx(old.metrics)


def test_every_run_is_exported_for_a_paper(stored, command):
    for folder in (path.parent for path in list(stored.rglob("run.json"))):
        ended = command("export", folder, "--to", "csv", "--output", folder / "csv")
        assert ended.status == 0, ended.stderr
        written = pl.read_csv(folder / "csv/metrics.csv", schema_overrides={"value": pl.Float64})
        assert dict(written["metric", "value"].rows()) == highbeam.load_run(folder).metrics


def assert_scores_as_it_did(stored, name, **inputs):
    old = highbeam.load_run(stored / name)
    new = highbeam.evaluate(old.manifest.benchmark, output=stored / "today", **inputs)
    assert set(old.matches().columns) <= set(new.matches().columns)
    changes = highbeam.compare(old, new, output=stored / "changes", replicates=100).changes
    assert set(old.manifest.headline.values()) <= set(changes["metric"])
    assert changes["change"].drop_nulls().abs().max() < 1e-9


def test_prepared_truth_scores_as_it_did(stored):
    inputs = {"truth": stored / "prepared", "predictions": stored / "submission.json"}
    assert_scores_as_it_did(stored, "run", **inputs)


def test_a_bench2drive_run_compares_with_one_of_today(stored):
    inputs = {"predictions": stored / "clean.json", "settings": {"routes": 10}}
    assert_scores_as_it_did(stored, "bench2drive", **inputs)


@later_releases
def test_a_waymo_run_compares_with_one_of_today(stored):
    inputs = {name: stored / f"waymo-{name}.csv" for name in ("truth", "predictions")}
    assert_scores_as_it_did(stored, "waymo", **inputs)


def test_a_history_goes_on_from_its_own_baseline(stored, command):
    site = Site(stored / "nightly")
    site.deliver(5, found=110)

    assert command(*site.arguments(3)).status == 4
    assert site.runs() == 2  # The stored night is not scored again.
    assert command(*site.arguments(5)).status == 0
    statuses = {2: ("passed", None), 3: ("failed", 2), 4: ("missing", None), 5: ("passed", 2)}
    assert site.history() == statuses
    assert site.scores() == pytest.approx({2: 100 / 120, 3: 60 / 120, 5: 110 / 120})


def test_a_comparison_opens_and_its_runs_compare_as_they_did(stored):
    old = opened(stored / "comparison/comparison.json", comparison.Manifest)
    gates = [{"metric": METRIC, "max_regression": 0.05}]
    new = highbeam.compare(*nights(stored), output=stored / "today", gates=gates)

    assert new.passed is old.passed is False
    tables = stored / "today/changes.parquet", stored / "comparison/changes.parquet"
    assert_same_figures(*tables, ["slice", "metric"], ["baseline", "candidate", "change"])


@later_releases
def test_a_ranking_opens_and_its_runs_rank_as_they_did(stored):
    opened(stored / "ranking/ranking.json", ranking.Manifest)
    highbeam.rank(nights(stored), output=stored / "today")

    tables = stored / "today/ranking.parquet", stored / "ranking/ranking.parquet"
    assert_same_figures(*tables, ["run", "metric"], ["rank", "value", "low", "high"])


def test_a_study_opens_and_its_runs_give_the_same_study(stored, command):
    old = opened(stored / "study/study.json", Study)
    assert command("study", stored / "study.yaml", "--output", stored / "today").status == 0

    new = opened(stored / "today/study.json", Study)
    retentions = ([each.retention.value for each in study.outcomes] for study in (old, new))
    assert next(retentions) == next(retentions) == pytest.approx([1, 0.96])
