"""A result is read only as it was written, and a handle only while the folder holds its run."""

import json
import os
import shutil
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import highbeam
from highbeam.storage import files
from highbeam.storage.staging import Staging
from tests.memory_maps import read_unmapped
from tests.nights import CARS, METRIC

FIRST_FORMAT = Path(__file__).parents[1] / "fixtures" / "format-1"
RECORDS = "matches/class=car/part-00001.parquet"
LABELS = "labels/part-00000.parquet"
BOXES = CARS.with_columns(pl.Series("class", ["car", "bus"] * 60))


def zero_a_page(path):
    content = bytearray(path.read_bytes())
    start, stop = len(content) // 4, len(content) // 2
    content[start:stop] = bytes(stop - start)
    path.write_bytes(content)


def cut_short(path):
    path.write_bytes(path.read_bytes()[:-9])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Of two models, which find all the boxes and half of them."""
    folder = tmp_path_factory.mktemp("runs")
    BOXES.write_csv(truth := folder / "truth.csv")
    for name, found in {"good": BOXES, "bad": BOXES.filter(pl.col("x") < 50)}.items():
        found.with_columns(score=0.9).write_csv(path := folder / f"{name}.csv")
        highbeam.evaluate("boxes", truth=truth, predictions=path, output=folder / name, shards=2)
    return folder


@pytest.fixture
def folder(runs, tmp_path):
    return shutil.copytree(runs / "good", tmp_path / "run")


@pytest.fixture(scope="module")
def prepared(synthetic, tmp_path_factory):
    output = tmp_path_factory.mktemp("prepared")
    return highbeam.prepare("nuscenes", truth=synthetic.truth, split="demo", output=output)


def test_a_manifest_records_every_file(runs, prepared):
    for manifest in (runs / "good/run.json", Path(prepared, "truth.json")):
        stored = json.loads(manifest.read_bytes())
        sizes = {name: (manifest.parent / name).stat().st_size for name in stored["files"]}

        assert {name: each["bytes"] for name, each in stored["digests"].items()} == sizes


@pytest.mark.parametrize("damage", [zero_a_page, cut_short])
@pytest.mark.parametrize(
    ("name", "read"),
    [
        ("metrics.json", lambda run: run.metrics),
        ("quality.json", highbeam.Run.checks),
        ("samples.parquet", highbeam.Run.samples),
        (RECORDS, highbeam.Run.matches),
    ],
)
def test_a_damaged_file_of_a_run_is_named(folder, name, read, damage):
    damage(folder / name)

    with pytest.raises(highbeam.InputError, match=f"{name} is damaged.*evaluate again"):
        read(highbeam.load_run(folder))


def test_records_of_another_run_are_not_compared(runs, folder, tmp_path):
    shutil.copy(runs / "bad" / RECORDS, folder / RECORDS)

    with pytest.raises(highbeam.InputError, match=f"{RECORDS} is damaged"):
        highbeam.compare(runs / "bad", folder, output=tmp_path / "comparison")


def move_the_labels(path):
    pl.read_parquet(path.read_bytes()).with_columns(pl.col("x") + 1).write_parquet(path)


@pytest.mark.parametrize(
    ("name", "damage"),
    [(LABELS, zero_a_page), (LABELS, move_the_labels), ("samples.parquet", zero_a_page)],
)
def test_damaged_prepared_truth_gives_no_score(prepared, synthetic, tmp_path, name, damage):
    truth = shutil.copytree(prepared, tmp_path / "truth")
    damage(truth / name)

    with pytest.raises(highbeam.InputError, match=f"{name} is damaged.*Prepare the truth again"):
        highbeam.evaluate(
            "nuscenes", truth=truth, predictions=synthetic.baseline, output=tmp_path / "run"
        )


def test_the_slices_of_another_run_are_not_judged(tmp_path):
    labels = CARS.rename({"dx": "length", "dy": "width", "dz": "height"})
    labels = labels.with_columns(x=pl.col("x") / 2, ego_x=0.0, ego_y=0.0)
    for name, found in {"good": labels, "bad": labels.head(60)}.items():
        highbeam.evaluate(
            "nuscenes",
            truth=labels,
            predictions=found.with_columns(score=0.9),
            output=tmp_path / name,
            settings={"missing_samples": "empty"},
        )
    shutil.copy(tmp_path / "good/slices.parquet", tmp_path / "bad")

    with pytest.raises(highbeam.InputError, match=r"bad/slices\.parquet is damaged"):
        highbeam.compare(tmp_path / "good", tmp_path / "bad", output=tmp_path / "comparison")


def test_a_file_without_a_digest_is_named_if_it_cannot_be_decoded(tmp_path):
    folder = shutil.copytree(FIRST_FORMAT / "run", tmp_path / "run")
    cut_short(folder / "samples.parquet")

    with pytest.raises(highbeam.InputError, match=r"samples\.parquet is damaged"):
        highbeam.load_run(folder).samples()


@pytest.mark.parametrize("digests", [True, False], ids=["with digests", "without"])
def test_a_handle_notices_that_its_folder_holds_another_run(runs, folder, tmp_path, digests):
    if not digests:
        manifest = json.loads((folder / "run.json").read_bytes())
        del manifest["digests"]
        (folder / "run.json").write_text(json.dumps(manifest))
    stale, bad = highbeam.load_run(folder), highbeam.load_run(runs / "bad")
    unread = stale.scan_matches()
    inputs = {"truth": runs / "truth.csv", "predictions": runs / "bad.csv"}
    highbeam.evaluate("boxes", **inputs, output=folder, shards=2, overwrite=True)
    gates = [{"metric": METRIC, "max_regression": 0.05, "significant": True}]

    def compare():
        highbeam.compare(stale, bad, output=tmp_path / "comparison", gates=gates)

    for read in (compare, stale.matches, stale.samples, stale.checks, unread.collect):
        with pytest.raises(highbeam.InputError, match="no longer holds the run"):
            read()
    assert (stale.metrics[METRIC], highbeam.load_run(folder).metrics[METRIC]) == (1, 0.5)


@pytest.mark.parametrize(
    "query",
    [
        lambda rows: rows.head(0),
        lambda rows: rows.head(70).filter(kind="label"),
        lambda rows: rows.filter(pl.col("class") == "car", kind="label").head(40).select("x"),
        lambda rows: rows.slice(55, 100).select("row", "class"),
        lambda rows: rows.filter(pl.col("x") > pl.col("x").mean()).select("sample"),
        lambda rows: rows.filter(pl.col("x").map_batches(lambda x: x > 40, pl.Boolean)),
        lambda rows: rows.select(pl.len()),
        lambda rows: rows.select("class"),
    ],
)
def test_a_lazy_query_gives_what_it_would_on_the_whole_table(runs, query):
    run = highbeam.load_run(runs / "good")

    assert_frame_equal(query(run.scan_matches()).collect(), query(run.matches()))


def test_a_class_is_read_without_the_files_of_the_others(folder):
    (folder / RECORDS).unlink()
    classes = highbeam.load_run(folder).scan_classes()

    assert list(classes) == ["bus", "car"]
    assert classes["bus"].collect()["class"].to_list() == ["bus"] * 120


def test_a_runs_files_are_not_mapped_into_memory(folder):
    assert read_unmapped(folder, highbeam.load_run(folder).matches).height == 240


def test_files_reach_the_disk_before_the_manifest_that_vouches_for_them(tmp_path, monkeypatch):
    flushed, when_named, replace = set(), {}, Path.replace

    def watched(source, target):
        when_named[target] = set(flushed)
        return replace(source, target)

    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    monkeypatch.setattr(Path, "replace", watched)
    with (staging := Staging(str(tmp_path))).claim(overwrite=False):
        files.write(staging.staged(RECORDS), b"records")
        staging.publish({"run_id": staging.run_id, "files": [RECORDS]})

    records, manifest = tmp_path / RECORDS, tmp_path / "run.json"
    assert records.stat().st_ino in when_named[tmp_path / ".highbeam/run.json"]
    assert {path.stat().st_ino for path in (records.parent, manifest)} <= when_named[manifest]
