"""A table is read in pieces, and no row depends on where one ends."""

import json
import pickle

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from highbeam.formats.tables import parquet
from tests.formats.table_files import CLEAN, indexed, save


@settings(max_examples=40)
@given(
    notes=st.lists(st.text('a,;" \r\n', max_size=70), min_size=1, max_size=8),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    name=st.sampled_from(["t.csv", "t.csv.gz"]),
)
def test_a_piece_may_end_within_a_quoted_cell(tmp_path_factory, tiny_pieces, notes, ending, name):
    content, expected = f"sample,note,x{ending}", []
    for number, note in enumerate(notes):
        expected.append((float(number), f"line {len(content.splitlines()) + 1}"))
        content += 's,"' + note.replace('"', '""') + f'.",{number}{ending}'
    folder = tmp_path_factory.mktemp("notes")
    part = indexed(save(folder, name, content), folder).part(["s"])
    assert part.read().select("x", part.place.str.extract(r"(line \d+)$")).rows() == expected


@pytest.mark.parametrize(
    ("samples", "group_limit", "spilled"),
    [("aaaabbbbcccc", 3, False), ("abcabcabcabc", 3, True), ("aaaabbbbcccc", 2, True)],
)
def test_parquet_is_spilled_only_if_scattered_or_in_huge_groups(
    tmp_path, tiny_pieces, monkeypatch, samples, group_limit, spilled
):
    monkeypatch.setattr(parquet, "MAX_SHARED_GROUP_ROWS", group_limit)
    rows = pl.DataFrame({"sample": list(samples), "x": range(12)})
    table = indexed(save(tmp_path, "t.parquet", rows), tmp_path)
    assert table.part(["b"]).read()["x"].to_list() == rows.filter(sample="b")["x"].to_list()
    assert (tmp_path / ".scratch").exists() == spilled


def test_a_piece_may_start_at_the_last_quote_of_a_file(tmp_path, tiny_pieces):
    for length in range(1, 70):
        (folder := tmp_path / str(length)).mkdir()
        content = f'sample,x\n"{"a" * length}",1\n' + "b,2\n" * 40
        table = indexed(save(folder, "t.csv", content), folder)
        assert table.samples["rows"].to_list() == [1, 40]


SAMPLES = ["0", "00", "é", 'a "b"', "c,d;e"]
ROW = st.fixed_dictionaries(
    {
        "sample": st.sampled_from(SAMPLES),
        "x": st.none() | st.floats(allow_nan=False, allow_infinity=False),
        "points": st.none() | st.integers(-(2**62), 2**62),
        "ignore": st.none() | st.booleans(),
    }
)


@pytest.mark.parametrize("suffix", ["csv", "csv.gz", "jsonl", "parquet"])
@pytest.mark.slow
@settings(max_examples=20)
@given(
    files=st.lists(st.lists(ROW, max_size=12), min_size=1, max_size=3),
    wanted=st.sets(st.sampled_from(SAMPLES)),
    blank_lines=st.integers(0, 2),
)
def test_a_part_has_exactly_its_samples_rows_wherever_pieces_end(
    tmp_path_factory, tiny_pieces, suffix, files, wanted, blank_lines
):
    folder, expected = tmp_path_factory.mktemp("table"), []
    for number, rows in enumerate(files):
        content = frame = pl.DataFrame(rows, schema=CLEAN.schema)
        places = [f"row {index + 1}" for index in range(len(rows))]
        if suffix != "parquet":
            lines = (
                [*map(json.dumps, rows)] if suffix == "jsonl" else frame.write_csv().splitlines()
            )
            content = "".join("\n" * blank_lines + line + "\r\n" for line in lines)
            places = [f"line {(n + 1) * (blank_lines + 1)}" for n in range(len(lines))]
            places = places[len(lines) - len(rows) :]
        path = save(folder, f"{number}.{suffix}", content)
        expected += [row | {"place": f"{path}, {at}"} for row, at in zip(rows, places, strict=True)]
    expected = [row | {"row": number} for number, row in enumerate(expected)]

    table = indexed(folder, folder)
    part = pickle.loads(pickle.dumps(table.part(list(wanted))))
    found = part.read().with_columns(place=part.place)
    assert found.to_dicts() == [row for row in expected if row["sample"] in wanted]
    order = [row["sample"] for row in expected]
    assert table.samples.rows() == [
        (s, order.index(s), order.count(s)) for s in dict.fromkeys(order)
    ]
