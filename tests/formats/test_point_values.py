import gzip
import io
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam import InputError
from highbeam.formats import point_values
from highbeam.formats.point_values import read_array, read_column, read_mask
from highbeam.protocols.scannet.reading import read_rows


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("é [1]")

    def save(content, name="values.txt"):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return str(folder / name)

    return save


@st.composite
def layouts(draw):
    """A function that writes rows of fields in one of the ways that people save them."""
    start = draw(st.sampled_from(["", "", "\ufeff", "\n", "# x y z\n"]))
    separator = draw(st.sampled_from([" ", " ", "\t", "  ", ",", ", ", ";"]))
    end = draw(st.sampled_from(["\n", "\n", "\r\n", "\r", " \n", "\n\n"]))
    last = draw(st.sampled_from([end, ""]))
    return lambda rows: start + end.join(separator.join(map(str, row)) for row in rows) + last


spellings = st.sampled_from(["{}", "{}", "{:.6f}", "{:.18e}"])


@given(st.lists(st.integers(0, 40_000)), st.integers(0, 6), spellings, layouts())
def test_the_last_column_survives_any_layout(saved, values, before, spelling, write):
    text = write([["-0.25"] * before + [spelling.format(value)] for value in values])
    assert read_column(saved(text), last_of_many=True).tolist() == values


@given(st.lists(st.sampled_from([0, 0, 0, 1, 1, 2, 10, 101, -1])), spellings, layouts())
def test_a_mask_survives_any_layout(saved, values, spelling, write):
    mask = read_mask(saved(write([[spelling.format(value)] for value in values])))
    assert (mask.length, list(mask.members)) == (len(values), list(np.flatnonzero(values)))


@given(
    st.lists(
        st.tuples(
            st.sampled_from(["m/a.txt", "my masks/é [1], 2.txt", "000123", "a;b/0.txt"]),
            st.sampled_from([3, 39.0, -1]),
            st.floats(allow_nan=False),
        )
    ),
    layouts(),
)
def test_prediction_rows_survive_any_layout(saved, rows, write):
    assert [row[2:] for row in read_rows(saved(write(rows)))] == rows


@given(st.text("01 \n\r\t,;.-e#x\0"))
def test_the_fast_paths_agree_with_the_plain_parser(saved, text):
    def outcome(read, content):
        with suppress(InputError):
            return read(saved(content))

    for read in (
        lambda path: read_column(path).tolist(),
        lambda path: (read_mask(path).length, read_mask(path).members.tolist()),
        lambda path: [row.mask for row in read_rows(path)],
    ):
        assert outcome(read, "0\n" + text) == outcome(read, "\ufeff0\n" + text)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 2 3 6\n1 2 3\n", "line 2: 3 columns"),
        ("1 2 3 6\n\n1 2 3 6 7\n", "line 3: 5 columns"),
        ("x y z label\n1 2 3 6\n", "line 1: 'label' is not a number"),
        ("0,1 0,2 0,3 6,0\n", "decimal point"),
        ("0,1;0,2;0,3;6,0\n", "decimal point"),
        ("0 " * 6000, "limit of 10,000 characters"),
    ],
)
def test_an_unclear_line_is_named(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_column(saved(text), last_of_many=True)


@pytest.mark.parametrize("row", ["a.txt 3", "a.txt 3 1.0 7", "a.txt 3 0,5", "a.txt,3,0,5", "a b c"])
def test_an_unclear_prediction_row_is_named(saved, row):
    with pytest.raises(InputError, match="line 2"):
        read_rows(saved(f"a.txt 3 0.5\n{row}\n"))


def test_too_many_points_are_refused_after_decompression(saved, monkeypatch):
    monkeypatch.setattr(point_values, "MAX_POINTS", 10)
    assert read_mask(saved(gzip.compress(b"1\n" * 10), "mask.txt.gz")).length == 10
    with pytest.raises(InputError, match="limit of 10"):
        read_mask(saved(gzip.compress(b"1\n" * 11), "mask.txt.gz"))


def npy(array):
    np.save(stream := io.BytesIO(), array)
    return stream.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        npy(np.array([{"a": 1}], dtype=object)),
        npy(np.array(["6"])),
        npy(np.arange(9))[:-1],
        npy(np.arange(9)) * 2,
        npy(np.arange(9)).replace(b"(9,), }            ", b"(9000000000000,), }"),
        b"",
    ],
    ids=["pickle", "text", "cut", "appended", "huge", "empty"],
)
def test_only_a_whole_array_of_numbers_is_read(saved, content):
    with pytest.raises(InputError, match=r"values\.npy"):
        read_array(saved(content, "values.npy"))


@given(st.integers(0, 127), st.integers(0, 255))
def test_a_damaged_npy_header_is_an_input_error_or_harmless(saved, place, byte):
    content = bytearray(npy(np.arange(9)))
    content[place] = byte
    with suppress(InputError):
        assert read_array(saved(bytes(content), "values.npy")).nbytes == 72
