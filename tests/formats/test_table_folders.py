"""A folder of files as one table."""

import pytest
from polars.testing import assert_frame_equal

from highbeam.schemas.errors import InputError
from tests.formats.table_files import CLEAN, CSV, read, save

pytestmark = pytest.mark.usefixtures("tiny_pieces")


def test_a_folder_is_one_table_with_the_columns_that_its_folders_name(tmp_path):
    save(tmp_path, "t/sample=007/0.parquet", CLEAN[0].drop("sample"))
    save(tmp_path, "t/sample=b/0.parquet", CLEAN[1].drop("sample", "points"))
    save(tmp_path, "t/_temporary/0.parquet", CLEAN)
    save(tmp_path, "t/README", "")
    assert_frame_equal(read(tmp_path / "t", tmp_path), CLEAN)
    save(tmp_path, "t/copy.csv", CSV)
    with pytest.raises(InputError, match="both CSV and Parquet"):
        read(tmp_path / "t", tmp_path)


@pytest.mark.parametrize("suffix", ["csv", "jsonl", "parquet"])
def test_folders_give_their_columns_to_every_format(tmp_path, suffix):
    folders = ("ignore=true/points=3", "ignore=false/points=__HIVE_DEFAULT_PARTITION__")
    for number, folder in enumerate(folders):
        rows = CLEAN[number].drop("ignore", "points")
        content = {"csv": rows.write_csv(), "jsonl": rows.write_ndjson(), "parquet": rows}[suffix]
        save(tmp_path, f"t/{folder}/0.{suffix}", content)
    assert_frame_equal(read(tmp_path / "t", tmp_path), CLEAN.reverse())


@pytest.mark.parametrize("twin", ["p.csv.gz", "p.tsv"])
def test_twins_by_name_are_refused(tmp_path, twin):
    paths = [save(tmp_path, f"t/{name}", CSV) for name in ("p.csv", twin)]
    with pytest.raises(InputError, match=f"{paths[0]} and {paths[1]} seem to be copies"):
        read(tmp_path / "t", tmp_path)


def test_a_file_is_read_once_however_it_is_reached(tmp_path):
    rows = CLEAN.drop("ignore").write_csv()
    path = save(tmp_path, "t/ignore=true/p.csv", rows)
    (tmp_path / "t/current").symlink_to("ignore=true")
    (tmp_path / "t/ignore=true/a.csv").symlink_to("p.csv")
    (tmp_path / "t/ignore=true/q.csv").hardlink_to(path)
    assert_frame_equal(read(tmp_path / "t", tmp_path), CLEAN.with_columns(ignore=True))


def test_one_stored_file_may_serve_two_partitions(tmp_path):
    cached = save(tmp_path, "cache", "x\n1\n")
    for sample in "ab":
        (folder := tmp_path / f"t/sample={sample}").mkdir(parents=True)
        (folder / "0.csv").symlink_to(cached)
    assert read(tmp_path / "t", tmp_path)["sample"].to_list() == ["a", "b"]
