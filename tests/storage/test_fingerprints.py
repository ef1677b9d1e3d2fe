import itertools
import os

import pytest

from highbeam.schemas.errors import InputError
from highbeam.schemas.survey import resolve
from highbeam.storage import files, fingerprints


@pytest.fixture
def folder_of(tmp_path):
    numbers = itertools.count()

    def write(*contents):
        folder = f"{tmp_path}/{next(numbers)}"
        for number, content in enumerate(contents):
            files.write(f"{folder}/{number}.txt", content)
        return folder

    return write


def fingerprint(folder, output="/elsewhere"):
    return resolve(fingerprints.fingerprint({"truth": [folder]}, output))["truth"]


def test_a_digest_follows_the_content_and_not_the_place_or_date(folder_of):
    original, copy = folder_of(b"ab", b"c"), folder_of(b"ab", b"c")
    os.utime(f"{copy}/0.txt", (0, 0))
    others = [folder_of(b"ab", b"d"), folder_of(b"a", b"bc"), folder_of(b"ab", b"c", b"")]

    assert fingerprint(copy).digest == fingerprint(original).digest
    assert len({fingerprint(folder).digest for folder in [original, *others]}) == 4


def test_every_byte_of_a_file_that_several_tasks_share_counts(folder_of, monkeypatch):
    monkeypatch.setattr(fingerprints, "_TASK_BYTES", 5)
    monkeypatch.setattr(fingerprints, "_BLOCK_BYTES", 2)
    contents = [b"0" * place + b"1" + b"0" * (11 - place) for place in range(12)]

    assert len({fingerprint(folder_of(content)).digest for content in contents}) == 12


def test_a_runs_folder_inside_an_input_is_no_part_of_it(folder_of):
    folder = folder_of(b"ab")
    before = fingerprint(folder)
    files.write(f"{folder}/run/metrics.json", b"{}")

    assert fingerprint(folder, output=f"{folder}/run") == before


def test_an_input_that_is_also_the_output_still_counts(folder_of):
    folder = folder_of(b"ab", b"c")
    assert fingerprint(folder, output=folder) == fingerprint(folder)


@pytest.mark.parametrize(
    "change",
    [
        lambda folder: os.utime(f"{folder}/0.txt", (0, 0)),
        lambda folder: os.rename(f"{folder}/0.txt", f"{folder}/1.txt"),
        lambda folder: files.write(f"{folder}/new.txt", b""),
        files.delete_folder,
    ],
    ids=["written", "renamed", "added", "removed"],
)
def test_a_stamp_shows_a_change(folder_of, change):
    stamps = fingerprints.stamps({"truth": [folder := folder_of(b"ab")]}, "/elsewhere")
    fingerprints.require_unchanged(stamps, "/elsewhere")
    change(folder)

    with pytest.raises(InputError, match="changed while it was being read"):
        fingerprints.require_unchanged(stamps, "/elsewhere")
