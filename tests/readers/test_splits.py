import pytest

from highbeam import InputError
from highbeam.readers.splits import locate_split, read_split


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


def test_a_file_becomes_absolute_and_a_name_stays(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    (path := tmp_path / "mine.txt").touch()
    assert locate_split("mine.txt") == locate_split("~/mine.txt") == str(path)
    assert (locate_split("val"), locate_split(None)) == ("val", None)
