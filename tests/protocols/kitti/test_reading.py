import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam.protocols.kitti.object_files import read_objects
from highbeam.protocols.kitti.reading import plan_frames
from highbeam.protocols.kitti.settings import RESULT_NUMBERS, KittiSettings
from highbeam.schemas.benchmark import Job
from highbeam.schemas.errors import InputError
from tests.kitti_files import line, write_frames

NUMBERS = st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=15, max_size=15)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("résultats [1]")

    def read(text, name="000000.txt"):
        (folder / name).write_bytes((gzip.compress if ".gz" in name else bytes)(text.encode()))
        return read_objects([str(folder / name)], RESULT_NUMBERS, limit=50)

    return read


@given(
    st.lists(NUMBERS, max_size=3),
    st.sampled_from([" ", "  ", "\t", ";", ",", ", "]),
    st.sampled_from(["\n", "\r\n", "\r", " \n\n"]),
    st.sampled_from(["", "\ufeff", "\n  "]),
    st.sampled_from(["0.txt", "0.txt.gz"]),
)
def test_every_way_of_saving_gives_the_same_numbers(read, rows, between, ending, start, name):
    text = start + ending.join(between.join(["cAr", *map(repr, row)]) for row in rows)
    objects, findings = read(text, name)
    assert not any(finding.failed for finding in findings)
    assert objects.select("type", *RESULT_NUMBERS).rows() == [("Car", *row) for row in rows]


@given(
    st.lists(st.text("01.,;e- \tCn\x00é", max_size=6), min_size=1, max_size=2), st.integers(0, 15)
)
def test_a_damaged_line_is_read_or_reported_and_never_skipped(read, damage, column):
    fields = line(score=1).split()
    fields[column : column + 1] = damage
    objects, (miscounted, _) = read(" ".join(fields))
    assert objects.height + miscounted.failed == 1


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        (line(score="nan"), "score is 'nan'"),
        (line(z="1e999", score=1), "z is '1e999'"),
        (line(h="1_5", score=1), "h is '1_5'"),
        (line(h="1,5", score=1), "h is '1,5'"),
        (line(h="1,5"), "15 columns, not 16"),
        (line(score="1 7"), "17 columns, not 16"),
        (line(w="", score=1).replace(" ", ";"), "w is ''"),
    ],
)
def test_a_malformed_line_blocks_with_its_place_and_value(read, text, problem):
    _, findings = read(f"{line(score=1)}\n\n{text}")
    [example] = [example for finding in findings if finding.blocks for example in finding.examples]
    assert f"000000.txt, line 3: {problem}" in example


def test_too_many_objects_are_refused(read):
    with pytest.raises(InputError, match="has 51 objects, and the limit is 50"):
        read(f"{line(score=1)}\n" * 51)


def plan(folder, split):
    results = write_frames(folder, [[], []], [[], []])["predictions"]
    (folder / "split").write_text(split)
    return plan_frames(Job(str(folder), str(results), str(folder / "split"), KittiSettings(), ""))


def test_split_ids_may_lack_their_zeros_or_carry_an_extension(tmp_path):
    [frames] = plan(tmp_path, "1\n000000.txt\n000001\n").shards
    assert [frame.sample for frame in frames] == ["000001", "000000"]


def test_a_frame_of_the_split_without_labels_blocks(tmp_path):
    [finding] = plan(tmp_path, "000000\n000009\n").findings
    assert finding.blocks
    assert "has no 000009.txt" in finding.examples[0]
