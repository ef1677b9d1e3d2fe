import polars as pl
import pytest


@pytest.fixture
def converted(tmp_path, command):
    """Runs `highbeam convert`, and gives the table and what was printed."""

    def run(*arguments):
        ended = command("convert", *arguments, "--output", tmp_path / "out.parquet", "--overwrite")
        assert (ended.status, ended.stderr) == (0, "")
        return pl.read_parquet(tmp_path / "out.parquet"), ended.stdout

    return run


@pytest.fixture
def refused(tmp_path, command):
    """The message of a conversion that must fail, and leave no file behind."""

    def run(*arguments):
        before = {each for each in tmp_path.rglob("*") if each.is_file()}
        ended = command("convert", *arguments, "--output", tmp_path / "refused.parquet")
        assert ended.status == 2, ended
        assert {each for each in tmp_path.rglob("*") if each.is_file()} == before
        return ended.stderr

    return run


@pytest.fixture
def folder(tmp_path):
    """Writes files, by their relative names, into a new folder."""

    def write(texts, name="labels"):
        for file, text in texts.items():
            (tmp_path / name / file).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name / file).write_bytes(text.encode())
        return tmp_path / name

    return write
