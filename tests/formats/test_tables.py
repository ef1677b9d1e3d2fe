"""What one table file gives, as people save it or when it is faulty."""

from contextlib import suppress
from itertools import product
from pathlib import Path

import polars as pl
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from highbeam.formats.tables import OTHERS, feather, is_table, parquet, read_small_table
from highbeam.formats.tables.formats import table_spans
from highbeam.schemas.errors import InputError
from tests.formats.table_files import CLEAN, COLUMNS, CSV, HEADER, indexed, read, save
from tests.memory_maps import read_unmapped


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("é [1] *.csv", CSV),
        ("t.CSV", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("t.csv", "\n \n" + CSV.replace("\n", "\n\n,,,\n")),
        ("t.csv", CSV.rstrip()),
        ("t.csv", CSV.replace("\n", "\r")),
        ("t.csv", CSV.replace("\n", "\r\n", 1)),
        ("t.csv", 'Labels; by sample, 5" grid\n\n' + CSV),
        ("t.csv.gz", "\ufeffÉtiquettes,,,\rExported,2026-03-05,,\r,,,\r" + CSV),
        ("t.csv", 'sample,x,points,ignore,"a\nnote"\n007,1.5,3,1,"b,0,,,\r\n\n""c"""\nb,-2,,0,\n'),
        ("100%41 #?.parquet", CLEAN),
        ("t.csv.gz", CSV),
        ("t.tsv", CSV.replace(",", "\t")),
        ("t.csv", CSV.replace(",", ";").replace(".", ",")),
        ("t.csv", "sep=;\n" + CSV.replace(",", ";")),
        ("t.csv", CSV.replace(",", " , ")),
        (
            "t.csv",
            ',Ignore, X ,note,NUM_POINTS,"Sample"\n'
            '0,1,+15e-1,"a, ""b""",3.0, "007"\n1,No,-2,,NaN,b',
        ),
        (
            "t.jsonl",
            '\ufeff{"sample":"007","X":1.5,"points":3,"ignore":true,"more":[NaN]}\r\n\n'
            '{"ignore":0,"X":-2,"sample":"b"}',
        ),
        ("é [1] *.parquet", CLEAN),
        ("t.parquet.gz", CLEAN),
        ("t.feather", CLEAN),
        ("t.feather.gz", CLEAN.cast({"sample": pl.Categorical, "x": pl.Float32})),
        ("t.parquet", CLEAN.cast({"sample": pl.Categorical, "x": pl.Float32, "ignore": pl.Int8})),
        ("t.parquet", CLEAN.cast({"points": pl.Float64}).fill_null(float("nan"))),
    ],
)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, name, content):
    path = save(tmp_path, name, content)
    assert is_table(path)
    assert_frame_equal(read(path, tmp_path), CLEAN)
    assert_frame_equal(read_small_table(path, COLUMNS), CLEAN)


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_any_mix_of_titles_and_empty_rows_may_stand_above_the_header(tmp_path, separator, line_end):
    kinds = "Labels", "Labels,,,", '"Labels of\nMarch",,,', '5" grid', "", ",,,", '"","","",""'
    for above in product(kinds, repeat=2):
        content = "\n".join([*above, CSV]).replace(",", separator).replace("\n", line_end)
        assert read_small_table(save(tmp_path, "t.csv", content), COLUMNS).equals(CLEAN), above


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.csv", CSV + "\nc,1\n", "line 5 has 2 cells, and the header has 4"),
        ("t.csv", CSV + "c,1,5,1,true\n", "line 4 has 5 cells"),
        ("t.csv", CSV * 3, "line 4: x is 'x'. Write a number"),
        ("t.csv.gz", CSV + "c,1,,\n" * 40 + "c,1 m,,", "line 44: x is '1 m'"),
        ("t.csv", CSV + "c,1,,\n" * 40 + 'c,"1,5",,', "line 44: x is '1,5'"),
        ("t.csv", CSV + "c,1,1.5,\n", "line 4: points is '1.5'. Write a whole number"),
        ("t.csv", CSV + "c,1,1,2\n", "line 4: ignore is '2'"),
        ("t.csv", CSV + '"c,1,1,1\nd,1,1,1\n', "line 4 has a stray or unclosed quote"),
        ("t.csv", CSV + 'c",1,1,1\nd",1,1,1\n', "line 4 has a stray or unclosed quote"),
        ("t.csv", "Title\r" + HEADER + '"c\nd",1,1,1\re,far,,', "line 5: x is 'far'"),
        ("t.csv", "a,1,1,1\n" + CSV, "line 1 is a row. Put the header above it"),
        ("t.csv", "sample;x\na;1.234,5\n", "line 2: x is '1.234,5'"),
        ("t.csv", "sample,x,X\na,1,2\n", "both 'x' and 'X'"),
        ("t.csv", "", "is empty"),
        ("t.csv", CSV.replace("ignore", '"ignore'), "the header has a stray or unclosed quote"),
        ("t.csv", CSV.encode("utf-16"), "not UTF-8"),
        ("t.jsonl", '{"sample":"a","x":1,"x":2}', "line 1 repeats the key 'x'"),
        ("t.jsonl", '\n{"sample":"a:b","x" :NaN,"\\u0078":2}', "line 2 repeats the key 'x'"),
        ("t.jsonl", '{"sample":"a","x" :1,"x":2}', "line 1 repeats the key 'x'"),
        ("t.jsonl", '{"sample":"a","x":{"m":1}}', "line 1: x is a list or an object"),
        ("t.jsonl", '{"sample":"a","x":1}\n\n{"sample":"a","x":', "line 3 is not a JSON object"),
        ("t.jsonl", '[{"sample":"a","x":1}]', "line 1 is not a JSON object"),
        ("t.jsonl", '{"sample":"a","x":true}', "line 1: x is 'True'"),
        ("t.jsonl", '{"sample":"a","x":[1]}', "line 1: x is a list"),
        ("t.jsonl", '{"sample":"\\ud800","x":1}', "line 1 holds a broken"),
        ("t.jsonl", '{"sample":"a","x":1,"\\ud800":1}', "line 1 holds a broken"),
        pytest.param("t.jsonl", '{"x":' + "[" * 99_999, "not a JSON object", id="nested"),
        pytest.param("t.csv.gz", CSV + "0" * (2 << 20), "line 4 is longer than", id="long line"),
        pytest.param("t.csv", "x" + "," * 10_000, "10,001 columns", id="wide"),
        ("t.parquet", CSV, "not a whole Parquet file"),
        ("t.feather", CSV, "not a whole Feather file"),
        ("t.parquet", CLEAN.with_columns(x=pl.Series(["1", "far"])), "row 2: x is 'far'"),
        ("t.parquet", CLEAN.with_columns(x=[1.0]), "row 1: x is a List"),
        ("t.xlsx", CSV, "is not a table"),
    ],
)
def test_a_fault_is_named_by_file_and_place(tmp_path, tiny_pieces, name, content, message):
    path = save(tmp_path, name, content)
    with pytest.raises(InputError, match=message) as raised:
        read(path, tmp_path)
    assert path in str(raised.value)


def blocking(table):
    return [(each.check.name, *each.examples) for each in table.findings if each.blocks]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_a_missing_column_blocks_with_the_nearest_name(tmp_path, name):
    rows = CLEAN.rename({"sample": "sample_id"})
    content = {"t.csv": rows.write_csv(), "t.jsonl": rows.write_ndjson(), "t.parquet": rows}[name]
    path = save(tmp_path, name, content)
    message = f"{path}: no column 'sample'; the nearest is 'sample_id'"
    assert blocking(indexed(path, tmp_path)) == [("missing_columns", message)]
    with pytest.raises(InputError, match="no column 'sample'"):
        read_small_table(path, COLUMNS)


def test_a_row_without_a_sample_blocks(tmp_path):
    for name, content, place in [
        ("t.csv", CSV + " ,1,,\n", "line 4"),
        ("t.parquet", pl.DataFrame({"sample": [None, "a", None], "x": 1.0}), "row 1"),
    ]:
        path = save(tmp_path, name, content)
        assert blocking(indexed(path, tmp_path))[0][:2] == (
            "rows_without_sample",
            f"{path}, {place}",
        )


def test_empty_and_nan_cells_come_through_and_absent_columns_are_null(tmp_path):
    table = indexed(save(tmp_path, "t.csv", "sample,x\na,\na,nan\n"), tmp_path)
    rows = table.part(["a", "unknown"]).read()
    assert table.present.keys() == {"sample", "x"}
    assert rows["x"].is_nan().to_list() == [None, True]
    assert rows["ignore"].to_list() == [None, None]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("t.csv", HEADER),
        ("t.jsonl", ""),
        ("t.parquet", CLEAN.clear()),
        ("t.feather", CLEAN.clear()),
    ],
)
def test_a_table_may_have_no_rows(tmp_path, name, content):
    assert_frame_equal(read(save(tmp_path, name, content), tmp_path), CLEAN.clear())


def test_ids_stored_as_numbers_stand_for_their_digits(tmp_path):
    for ids in ([12, 100], [12.0, 100.0]):
        rows = pl.DataFrame({"sample": ids, "x": 0})
        for name, content in [("t.parquet", rows), ("t.jsonl", rows.write_ndjson())]:
            assert read(save(tmp_path, name, content), tmp_path)["sample"].to_list() == [
                "12",
                "100",
            ]


def test_a_json_id_is_the_same_with_and_without_a_point(tmp_path):
    lines = (f'{{"sample":{each},"x":0}}' for each in ("12", "12.0", "1.2e1", '"12"', '"12.0"'))
    table = indexed(save(tmp_path, "t.jsonl", "\n".join(lines)), tmp_path)
    assert table.samples.select("sample", "rows").rows() == [("12", 4), ("12.0", 1)]


@pytest.mark.parametrize("name", ["t.csv", "t.jsonl", "t.parquet"])
def test_an_accent_is_the_same_as_one_character_or_as_two(tmp_path, name):
    rows = pl.DataFrame({"sample": ["\u00e9", "e\u0301"], "x": 0})
    content = {"t.csv": rows.write_csv(), "t.jsonl": rows.write_ndjson(), "t.parquet": rows}[name]
    assert read(save(tmp_path, name, content), tmp_path)["sample"].to_list() == ["\u00e9"] * 2


def test_columns_that_are_not_declared_can_be_read_as_text(tmp_path):
    path = save(tmp_path, "t.csv", "Tags\n,Sample ,Rain\n0,007,1.0\n")
    assert read_small_table(path, [COLUMNS[0], OTHERS]).to_dicts() == [
        {"sample": "007", "rain": "1.0"}
    ]


@pytest.mark.parametrize("group_limit", [0, 3])
def test_damaged_parquet_is_refused_by_name_or_keeps_its_rows(tmp_path, monkeypatch, group_limit):
    monkeypatch.setattr(parquet, "MAX_SHARED_GROUP_ROWS", group_limit)
    whole, refusals = Path(save(tmp_path, "t.parquet", CLEAN)).read_bytes(), []
    for at in range(0, len(whole), 11):
        path = save(tmp_path, "t.parquet", whole[:at] + b"\xff" * 2 + whole[at + 2 :])
        try:
            assert len(read_small_table(path, COLUMNS).rows()) == 2
        except InputError as error:
            refusals.append(str(error))
    assert len(refusals) > 20
    assert [message for message in refusals if path not in message] == []


def test_parquet_is_not_mapped_into_memory(tmp_path):
    pl.select(sample=pl.lit("a"), x=pl.int_range(200_000)).write_parquet(path := tmp_path / "t.pq")
    assert read_unmapped(path, lambda: read_small_table(str(path), COLUMNS).height) == 200_000


@pytest.mark.parametrize("suffix", ["csv", "jsonl"])
@settings(max_examples=150)
@example(edits=[(16, 0, '"'), (39, 0, '"')])
@given(
    edits=st.lists(
        st.tuples(
            st.integers(0, 120), st.integers(0, 2), st.text('",;\t\r\n \0{}[]:\\e-1é', max_size=3)
        ),
        min_size=1,
        max_size=4,
    )
)
def test_damaged_text_is_refused_or_read_with_no_line_left_out(tmp_path_factory, suffix, edits):
    content = CSV if suffix == "csv" else CLEAN.write_ndjson()
    for at, removed, added in edits:
        at %= len(content)
        content = content[:at] + added + content[at + removed :]
    filled = [line for line in content.split("\n") if line.strip(",;\t\r ")]
    with suppress(InputError):
        rows = read_small_table(
            save(tmp_path_factory.getbasetemp(), f"t.{suffix}", content), COLUMNS
        )
        # Lines above the header are a title, and lines between quotes are one row.
        body = [line for line in filled if "007" in line or "-2" in line]
        assert rows.height >= len(body) - (content.count('"') > 1 and suffix == "csv")


def test_feather_is_read_in_spans_and_pieces_and_names_its_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(feather, "SPAN_BYTES", 1500)
    monkeypatch.setattr(parquet, "PIECE_ROWS", 4)
    rows = pl.DataFrame({"sample": [str(n % 7) for n in range(40)], "x": list(map(str, range(40)))})
    path = save(tmp_path, "t.feather", rows)
    assert len(table_spans(path)) > 2
    assert read(path, tmp_path)["x"].to_list() == list(range(40))
    path = save(tmp_path, "bad.feather", rows.with_columns(pl.col("x").replace("37", "far")))
    with pytest.raises(InputError, match="row 38: x is 'far'"):
        read(path, tmp_path)
