import gzip
import json
import time
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from highbeam.formats import json_members, json_pieces
from highbeam.formats.json_members import open_array, open_object
from highbeam.formats.json_pieces import PIECE_BYTES
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import resolve

text = st.text(st.sampled_from('"\\[]{},: aé\n') | st.characters(codec="utf-8"), max_size=8)
values = st.recursive(
    st.none() | st.integers() | st.floats() | text,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(text, inner, max_size=3),
    max_leaves=8,
)
layouts = st.fixed_dictionaries(
    {
        "indent": st.sampled_from([None, 0, 2, "\t"]),
        "separators": st.sampled_from([(",", ":"), (", ", ": "), ("\r\n ,", " :\n")]),
        "ensure_ascii": st.booleans(),
        "sort_keys": st.booleans(),
    }
)
range_sizes = st.integers(1, 200)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("json")

    def save(content, name="a [1] é.json"):
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return str(folder / name), str(folder)

    return save


def read_pieces(container, read, piece_bytes):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_pieces, "PIECE_BYTES", piece_bytes)
        return resolve(json_pieces.read_pieces(container, read))


def read_object(path, scratch, piece_bytes=64):
    def parse(piece):
        text, members = piece.as_lists()
        return [
            (key, piece.file.loads(bytes(text[start - piece.start : stop - piece.start]), start))
            for key, start, stop in members
        ]

    read = read_pieces(open_object(path, scratch, "results"), parse, piece_bytes)
    return read.surroundings | {"results": dict(chain(*read.results))}


def read_array(path, scratch, piece_bytes=64):
    def parse(piece):
        return piece.file.loads(bytes(next(piece.as_arrays(piece.stop))), piece.start)

    return list(chain(*read_pieces(open_array(path, scratch), parse, piece_bytes).results))


@pytest.mark.parametrize("indent", [None, 1])
def test_only_the_end_of_an_ordinary_file_is_walked(saved, indent):
    results = {f"s{n}": [{"a": [n, 2]}] * (n % 4) for n in range(60)}
    container = open_object(*saved(json.dumps({"results": results}, indent=indent)), "results")
    pieces = read_pieces(container, lambda piece: piece, 200).results
    assert len(pieces) > 5
    assert all(piece.walked is None for piece in pieces[:-1])
    assert [key for piece in pieces for key, *_ in piece.as_lists()[1]] == list(results)


@given(
    st.dictionaries(text, st.lists(values, max_size=3), max_size=5),
    values,
    st.sampled_from(["meta", "z"]),
    layouts,
    range_sizes,
)
def test_sharded_object_equals_json_load(saved, results, meta, key, layout, piece_bytes):
    document = json.dumps({key: {"results": {"a": meta}}, "results": results}, **layout)
    found = read_object(*saved(document), piece_bytes)
    assert json.dumps(found) == json.dumps(json.loads(document))


@given(st.lists(st.dictionaries(text, values, max_size=3), max_size=8), layouts, range_sizes)
def test_sharded_array_equals_json_load(saved, rows, layout, piece_bytes):
    document = json.dumps(rows, **layout)
    assert json.dumps(read_array(*saved(document), piece_bytes)) == json.dumps(json.loads(document))


@settings(max_examples=300)
@given(st.data(), st.booleans(), range_sizes)
def test_damage_is_refused_or_read_as_json_load_reads_it(saved, draws, is_array, piece_bytes):
    rows = [{"a": [1, 2], 'b"]': "}\\"}, {}, {"c": {"d": []}}]
    document = rows if is_array else {"meta": {"x": 1}, "results": {"s": rows, "t\\": []}}
    content = bytearray(json.dumps(document).encode())
    at = draws.draw(st.integers(0, len(content) - 1))
    content[at : at + draws.draw(st.integers(0, 3))] = draws.draw(
        st.sampled_from([b"", b'"', b"\\", b"[", b"]", b"{", b"}", b",", b":", b"1", b"\xff"])
    )
    try:
        found = (read_array if is_array else read_object)(*saved(bytes(content)), piece_bytes)
    except InputError:
        return
    assert found == json.loads(content)


def test_byte_order_mark_and_gzip_change_nothing(saved):
    content = gzip.compress('\ufeff {"results": {"a": [1]}}\r\n'.encode())
    assert read_object(*saved(content, "a.json.gz")) == {"results": {"a": [1]}}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('{"results": {"a": [{"b": 1', "truncated"),
        ('{"results": {"a": null}}', "expected a key and then its list"),
        ('{"results": {"a": []}, "results": {}}', "a key is repeated"),
        ('{"a": []}', 'no object under the key "results"'),
        (r'{"results": {"\ud800": []}}', "surrogates not allowed"),
        ('{"results": {"a": ' + "[" * 10**5 + "]" * 10**5 + "}}", "nests too deeply"),
        ('{"results": {}}'.encode("utf-16"), "must be UTF-8 JSON"),
    ],
)
def test_an_unreadable_file_is_named_with_its_cause(saved, content, message):
    with pytest.raises(InputError, match=f"é.json.*{message}"):
        read_object(*saved(content))


def test_a_member_past_the_limit_is_refused(saved, monkeypatch):
    monkeypatch.setattr(json_members, "MAX_MEMBER_BYTES", 10)
    with pytest.raises(InputError, match="the value of 'a' is larger than the limit"):
        open_object(*saved('{"a": [1, 2, 3, 4, 5]}')).members()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (json.dumps({"results": json.dumps({"a": ["b"] * 700_000})}), "no object under the key"),
        ('{"results": "' + '\\"' * 500_000, "Unterminated string"),
        ('{"results": {' + " " * 65_000 + "[]}}", "expected a key"),
    ],
    ids=["encoded twice", "cut short", "space for a key"],
)
def test_a_long_fault_is_refused_in_linear_time(saved, content, message):
    started = time.process_time()
    with pytest.raises(InputError, match=message):
        read_object(*saved(content), PIECE_BYTES)
    assert time.process_time() - started < 5


def test_a_member_may_lie_across_any_edge_of_the_window(saved, monkeypatch):
    document = json.dumps({"a": [-float("inf"), "é\U0001f600", True, 1.5e-7], "b": {}})
    monkeypatch.setattr(json_members, "MAX_GAP_BYTES", 10)
    for size in range(1, len(document)):
        monkeypatch.setattr(json_members, "_WINDOW_BYTES", size)
        members = open_object(*saved(document)).members()
        assert [document[start:stop][-1] for _, start, stop in members] == ["]", "}"]


def test_a_fault_is_placed_in_bytes_and_not_in_characters(saved):
    content = '{"results": {"a": ["ééé", ?]}}'.encode()
    with pytest.raises(InputError, match=f"near byte {content.index(b'?')}:"):
        read_object(*saved(content))
