import itertools
import os
import threading
import time

import pytest

from highbeam.protocols.catalogue import find_benchmark
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import resolve
from highbeam.storage import files, fingerprints
from tests.keypoint_scenes import write_data_set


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


def test_the_digest_that_stored_histories_hold_does_not_change(folder_of):
    folder = folder_of(*(bytes([number % 256]) * number**2 for number in range(0, 600, 2)))
    assert fingerprint(folder).digest == "xxh3:24821c542005285ec525ec90dd6ab039"


def test_after_a_slow_file_the_others_are_read_side_by_side(folder_of, monkeypatch):
    folder, open_file = folder_of(b"a", b"b", b"c"), files.open_file
    both_waiting = threading.Barrier(2, timeout=30)

    def open_with_the_other(path):
        if path.endswith("0.txt"):
            time.sleep(0.1)
        else:
            both_waiting.wait()
        return open_file(path)

    monkeypatch.setattr(files, "open_file", open_with_the_other)
    assert fingerprint(folder).files == 3


def truth_fingerprint(name, truth, split=None, **settings):
    benchmark = find_benchmark(name)
    (predictions := truth.with_name("predictions")).mkdir(exist_ok=True)
    job = Job(str(truth), str(predictions), split, benchmark.Settings(**settings), "")
    return resolve(fingerprints.fingerprint_job(benchmark(job.settings), job, "/elsewhere"))[
        "truth"
    ]


@pytest.mark.parametrize(
    ("benchmark", "listed", "scored", "others"),
    [
        (
            "kitti",
            None,
            ["training/label_2/000000.txt", "training/label_2/000001.txt"],
            ["training/calib/000000.txt", "training/velodyne/000000.bin", "testing/0.png"],
        ),
        ("kitti", "1", ["label_2/000001.txt"], ["label_2/000000.txt", "image_2/000001.png"]),
        ("kitti", None, ["000000.txt"], ["000000.png"]),
        ("scannet", None, ["a.txt", "b.txt"], ["a.ply", "scans/a.txt"]),
        ("scannet", "b", ["b.txt"], ["a.txt"]),
        ("shapenetpart", None, ["1/a.txt"], ["README.txt", "1/a.png"]),
        ("shapenetpart", "shape_data/1/b", ["1/b.txt"], ["1/a.txt"]),
        ("lyft", None, ["0.png", "1.png"], ["CameraRGB/0.png", "video.mp4"]),
        ("lyft", "2", ["car/b.png", "road/b.png"], ["car/a.png", "road/a.png", "rgb/b.png"]),
    ],
)
def test_only_the_truth_that_is_scored_counts(
    tmp_path, folder_of, benchmark, listed, scored, others
):
    for name in scored + others:
        files.write(f"{tmp_path}/root/{name}", name.encode())
    split = listed and f"{folder_of(listed.encode())}/0.txt"

    found = truth_fingerprint(benchmark, tmp_path / "root", split)

    assert found.digest == fingerprint(folder_of(*map(str.encode, scored))).digest


def test_a_split_of_the_shapenetpart_release_counts_as_truth(tmp_path):
    for name in ("1/a.txt", "1/b.txt"):
        files.write(f"{tmp_path}/root/{name}", b"0")
    for name in ("train", "test"):
        files.write(f"{tmp_path}/root/train_test_split/shuffled_{name}_file_list.json", b'["1/a"]')
    assert truth_fingerprint("shapenetpart", tmp_path / "root", "test").files == 2


def test_only_the_scored_scenes_of_a_keypoint_data_set_count(tmp_path):
    truth = write_data_set(tmp_path, noise=("0", "0.1"))["truth"]
    (truth / "preview.png").write_bytes(b"picture")
    scored = ["models/flat_plate_0.ply", "scene0.ini", "scene0.xf", "scene0_0.1.ply"]

    found = truth_fingerprint("keypoints", truth, noise_levels=[0.1])

    assert (found.files, found.bytes) == (4, sum((truth / name).stat().st_size for name in scored))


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
    stamps = fingerprints.stamps(
        fingerprints.list_inputs({"truth": [folder := folder_of(b"ab")]}, "/elsewhere")
    )
    fingerprints.require_unchanged(stamps, "/elsewhere")
    change(folder)

    with pytest.raises(InputError, match="changed while it was being read"):
        fingerprints.require_unchanged(stamps, "/elsewhere")
