"""The cache of truth changes the time of a run, and nothing else."""

import json
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import polars as pl
import pytest

import highbeam
from highbeam.protocols.nuscenes.reading import tables
from highbeam.storage import cache

TABLE = pl.DataFrame({"token": ["a", "b"]})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HIGHBEAM_CACHE_DIR", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def score(synthetic, tmp_path, monkeypatch):
    """Gives a run, and how many of the large tables it read."""
    opened, numbers, open_array = [], count(), tables.open_array
    monkeypatch.setattr(tables, "open_array", lambda *a: opened.append(a) or open_array(*a))

    def run(truth=synthetic.truth, split="demo"):
        opened.clear()
        inputs = {"truth": truth, "predictions": synthetic.baseline, "split": split}
        output = tmp_path / f"run-{next(numbers)}"
        return highbeam.evaluate("nuscenes", **inputs, output=output), len(opened)

    return run


def test_the_same_content_anywhere_is_read_once_and_scores_bit_for_bit(
    folder, score, synthetic, tmp_path
):
    (first, read), (second, again) = (
        score(),
        score(shutil.copytree(synthetic.truth, tmp_path / "b")),
    )
    assert (read, again) == (3, 0)
    assert (second.metrics, second.checks()) == (first.metrics, first.checks())
    assert second.matches().equals(first.matches())
    assert second.samples().equals(first.samples())


def test_another_split_an_edit_and_another_reader_each_read_again(
    folder, score, synthetic, tmp_path, monkeypatch
):
    truth = Path(shutil.copytree(synthetic.truth, tmp_path / "truth"))
    first, _ = score(truth)
    (split := tmp_path / "split.json").write_text('["synthetic-2"]')
    assert score(truth, split)[1] == 3

    (path,) = truth.glob("*/sample_annotation.json")
    before, rows = path.stat(), json.loads(path.read_text())
    path.write_text(json.dumps([row | {"size": [1, 1, 1]} for row in rows]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert score(truth)[0].metrics["nds"] < first.metrics["nds"]

    monkeypatch.setattr(tables, "_reader_version", lambda: "later")
    assert score(truth)[1] == 3


def test_a_damaged_entry_is_read_again_and_mended(folder, score):
    first, _ = score()
    flipped, cut, empty = sorted(folder.iterdir())
    flipped.write_bytes(flipped.read_bytes().replace(b"PAR1", b"PAR2"))
    cut.write_bytes(cut.read_bytes()[:-9])
    empty.write_bytes(b"")
    second, read = score()
    assert (second.metrics, read, score()[1]) == (first.metrics, 3, 0)


@pytest.mark.parametrize("setting", ["", "a file/cache"], ids=["off", "cannot be written"])
def test_without_a_cache_a_run_only_takes_longer(score, tmp_path, monkeypatch, setting):
    monkeypatch.chdir(tmp_path)
    Path("a file").touch()
    monkeypatch.setenv("HIGHBEAM_CACHE_DIR", setting)
    assert [score()[1], score()[1]] == [3, 3]


def test_what_was_read_while_the_truth_changed_is_not_kept(
    folder, score, synthetic, tmp_path, monkeypatch
):
    truth, offer = Path(shutil.copytree(synthetic.truth, tmp_path / "truth")), cache.Cache.offer

    def change_meanwhile(*arguments):
        offer(*arguments)
        (path,) = truth.glob("*/log.json")
        path.write_text(path.read_text() + " ")

    monkeypatch.setattr(cache.Cache, "offer", change_meanwhile)
    with pytest.raises(highbeam.InputError, match="changed while it was being read"):
        score(truth)
    assert not folder.exists()


def keep(folder, scratch, key):
    (own := cache.Cache(str(folder), str(scratch))).offer(TABLE, key)
    own.keep_offered()
    return own


def test_past_its_limit_it_drops_what_was_used_longest_ago_and_no_other_file(
    folder, tmp_path, monkeypatch
):
    own = keep(folder, tmp_path / "a", "a")
    keep(folder, tmp_path / "b", "b")
    for entry in folder.iterdir():
        os.utime(entry, (0, 0))
    monkeypatch.setattr(cache, "LIMIT_BYTES", 2 * entry.stat().st_size)
    (folder / "mine.txt").write_text("x" * 10_000)
    own.get("a")
    keep(folder, tmp_path / "c", "c")
    assert [own.get(key) is not None for key in "abc"] == [True, False, True]
    assert (folder / "mine.txt").exists()


def test_runs_that_write_and_evict_at_once_get_a_whole_table_or_none(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "LIMIT_BYTES", 1500)
    with ThreadPoolExecutor(8) as threads:
        found = threads.map(lambda n: keep(folder, tmp_path / str(n), n % 5).get(n % 5), range(80))
        whole = [each.equals(TABLE) for each in found if each is not None]
    assert set(whole) == {True}
