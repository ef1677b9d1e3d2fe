import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam import InputError
from highbeam.formats.splits import locate_split, read_split


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("val.txt", "\ufeff000123\r\n\r\n 7\t\r\n000123"),
        ("val.JSON", '\ufeff[\r\n  "000123",\r\n  7\r\n]'),
    ],
)
def test_a_split_is_lines_or_a_json_list(tmp_path, name, content):
    (path := tmp_path / name).write_bytes(content.encode())
    assert read_split(str(path)) == ["000123", "7"]


@pytest.mark.parametrize(
    "content", ['{"val": ["a"]}', '["a", 1.5]', '["a"', "[" * 100_000], ids=len
)
def test_other_json_is_not_taken_for_lines(tmp_path, content):
    (path := tmp_path / "val.json").write_text(content)
    with pytest.raises(InputError, match="not a JSON list"):
        read_split(str(path))


def test_a_name_is_never_opened_from_the_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "val").write_text("a")
    with pytest.raises(InputError, match="no such file"):
        read_split("val")


@pytest.mark.parametrize("content", ["scene,Sample\nd,007\nd,b\nd,007\n", "007\nb\n"])
def test_a_csv_file_is_a_table_of_samples_or_a_bare_list(tmp_path, content):
    (path := tmp_path / "val.csv").write_text(content)
    assert read_split(str(path)) == ["007", "b"]


def test_a_file_becomes_absolute_and_a_name_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (path := tmp_path / "mine.txt").touch()
    assert locate_split("mine.txt") == locate_split("~/mine.txt") == str(path)
    assert (locate_split("val"), locate_split(None)) == ("val", None)


@given(
    st.lists(st.text('01aé/ ,"#', max_size=4).map(str.strip)),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n\t"]),
    st.sampled_from(["", "\ufeff"]),
)
def test_ids_keep_their_order_and_count_once_in_either_form(tmp_path_factory, ids, ending, start):
    expected = sorted(set(ids) - {""}, key=ids.index)
    for name, text in (("ids.txt", ending.join(ids)), ("ids.json", json.dumps(ids))):
        (path := tmp_path_factory.getbasetemp() / name).write_bytes((start + text).encode())
        assert read_split(str(path)) == expected
