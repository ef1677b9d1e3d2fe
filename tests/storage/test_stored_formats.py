"""What a release stored opens in every later one. Never change a fixture: add one beside it."""

import json
import shutil
from pathlib import Path

import polars as pl
import pytest

import highbeam
from highbeam.protocols.nuscenes.reading import truth
from highbeam.schemas import history, run
from tests.nights import METRIC, Site

FIXTURES = sorted((Path(__file__).parent.parent / "fixtures").glob("format-*"))


@pytest.fixture(params=FIXTURES, ids=lambda folder: folder.name)
def stored(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "moved [é]")


def evaluation(stored):
    inputs = "--truth", stored / "prepared", "--predictions", stored / "submission.json"
    return "evaluate", "nuscenes", *inputs, "--output", stored / "today"


@pytest.mark.parametrize(
    ("manifest", "version"),
    [
        ("run/run.json", run.FORMAT_VERSION),
        ("prepared/truth.json", truth.FORMAT_VERSION),
        ("nightly/out/log/*.json", history.FORMAT_VERSION),
    ],
)
def test_every_format_version_has_a_fixture(manifest, version):
    paths = [path for folder in FIXTURES for path in folder.glob(manifest)]
    versions = {json.loads(path.read_bytes())["format_version"] for path in paths}
    assert versions == set(range(1, version + 1))


def test_a_stored_run_opens_whole(stored):
    old = highbeam.load_run(stored / "run")

    assert old.metrics == json.loads((stored / "run/metrics.json").read_bytes())
    assert 0 < old.metrics["nds"] < 1
    kept, kinds = old.manifest.counts[-1], old.matches()["kind"]
    assert (kinds == "label").sum() == kept.labels > 0
    assert (kinds == "prediction").sum() == kept.predictions > 0
    assert old.samples().height == old.manifest.samples
    assert {check.suite for check in old.checks()} == {"inputs", "results"}


def test_stored_truth_scores_as_it_did_and_the_stored_run_compares_with_todays(stored, command):
    assert command(*evaluation(stored)).status == 0
    old, today = highbeam.load_run(stored / "run"), highbeam.load_run(stored / "today")

    assert {name: today.metrics[name] for name in old.metrics} == pytest.approx(old.metrics)
    assert set(old.matches().columns) <= set(today.matches().columns)
    changes = highbeam.compare(old, today, output=stored / "comparison").changes
    assert changes["change"].drop_nulls().abs().max() < 1e-9


def test_a_stored_history_goes_on_from_its_own_baseline(stored, command):
    site = Site(stored / "nightly")
    site.deliver(5, found=110)
    first_entry = json.loads(min(site.output.glob("log/*.json")).read_bytes())
    first_status = "passed" if first_entry["format_version"] == 1 else "baseline"

    assert command(*site.arguments(3)).status == 4
    assert site.runs() == 2  # The stored night is not scored again.
    assert command(*site.arguments(5)).status == 0
    assert site.history() == {
        2: (first_status, None),
        3: ("failed", 2),
        4: ("missing", None),
        5: ("passed", 2),
    }
    trend = pl.read_parquet(site.output / "metrics.parquet", glob=False).filter(metric=METRIC)
    assert (trend["value"] * 120).to_list() == pytest.approx([100, 60, 110])


@pytest.mark.parametrize(
    ("manifest", "arguments"),
    [
        ("run/run.json", lambda at: ("compare", at / "run", at / "run", "--output", at / "today")),
        ("prepared/truth.json", evaluation),
        ("nightly/out/log/00000002-*.json", lambda at: Site(at / "nightly").arguments(5)),
    ],
    ids=["run", "prepared truth", "history"],
)
def test_a_newer_version_is_refused_whatever_else_it_holds(stored, command, manifest, arguments):
    (path,) = stored.glob(manifest)
    path.write_text('{"format_version": 999}')

    ended = command(*arguments(stored))

    assert ended.status == 2
    assert f"{path} has format version 999" in ended.stderr
    assert "Upgrade highbeam" in ended.stderr
