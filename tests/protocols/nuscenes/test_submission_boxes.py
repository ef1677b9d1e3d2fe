import json
from math import nan

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from highbeam.detection.headings import ROTATION
from highbeam.formats.json_members import JsonFile, Member
from highbeam.formats.json_pieces import JsonPiece
from highbeam.protocols.nuscenes.columns import CENTER, SIZE, VELOCITY
from highbeam.protocols.nuscenes.reading.boxes_json import read_boxes
from highbeam.schemas.errors import InputError

VECTORS = {"translation": CENTER, "size": SIZE, "rotation": ROTATION, "velocity": VELOCITY}

numbers = st.floats() | st.integers() | st.floats().map(repr) | st.none()
names = st.lists(st.sampled_from(["NaN", '"', "\\", "]", ",", "é"]), max_size=3).map("".join)
boxes = st.fixed_dictionaries(
    {"sample_token": st.just("s"), "detection_name": names, "detection_score": st.floats()}
    | {key: st.tuples(*[numbers] * len(columns)) for key, columns in VECTORS.items()},
    optional={"attribute_name": names, "extra": st.lists(numbers | names, max_size=2)},
)


def piece_of(path, text):
    size = path.write_bytes(text.encode(errors="surrogateescape"))
    return JsonPiece(JsonFile("boxes.json", str(path)), 0, size, True, [Member("s", 0, size)])


@given(st.lists(boxes, max_size=2), st.booleans())
def test_boxes_hold_what_json_load_reads(tmp_path_factory, listed, sort_keys):
    path = tmp_path_factory.getbasetemp() / "boxes.json"
    _, table, faults = read_boxes(piece_of(path, json.dumps(listed, sort_keys=sort_keys)))
    assert not faults
    for row, box in zip(table.rows(named=True), listed, strict=True):
        np.testing.assert_equal(
            [row["category"], row["attribute"], row["score"]],
            [box["detection_name"], box.get("attribute_name"), box["detection_score"]],
        )
        for key, columns in VECTORS.items():
            expected = [nan if each is None else float(each) for each in box[key]]
            np.testing.assert_equal([row[name] for name in columns], expected)


BOX = (
    '{"sample_token":"s","translation":[1.5,2,3],"size":[4,5,6],"rotation":[7,0,0,8],'
    '"velocity":[9,NaN],"detection_name":"car","detection_score":0.25,"attribute_name":"a.b"}'
)


@pytest.mark.parametrize(
    "changes",
    [
        {"1.5": "true"},
        {"0.25": "false"},
        {"0.25": "null"},
        {"0.25": '"1_0"'},
        {"NaN": "nan"},
        {"NaN": "-NaN"},
        {"NaN": "inf"},
        {"6]": "6,]"},
        {"6]": "6 ,\n]"},
        {'b"}': 'b",}'},
        {"}": "},"},
        {"[4,5,6]": "[4,5]", "[7,0,0,8]": "[7,0,0,8,1]"},
        {"[4,5,6]": '"[4,5,6]"'},
        {'"car"': "5", "0.25": '"0.25"'},
        {'"car"': "[]", "0.25": '"0.25"'},
        {'"a.b"': "true", "0.25": '"0.25"'},
        {'"s"': '"t"'},
        {'"car"': '"c\udcffr"'},
        {'"car"': r'"c\ud800r"'},
    ],
    ids=ascii,
)
def test_a_box_that_a_lenient_parser_would_take_is_refused(tmp_path, changes):
    changed = BOX
    for old, new in changes.items():
        changed = changed.replace(old, new)
    assert not read_boxes(piece_of(tmp_path / "p.json", f"[{BOX},{BOX}]")).faults
    try:
        faults = read_boxes(piece_of(tmp_path / "p.json", f"[{BOX},{changed}]")).faults[0]
    except InputError:
        return
    assert any(each.blocks for each in faults)


@given(
    st.lists(st.lists(st.floats(), min_size=3, max_size=3), min_size=1, max_size=9), st.booleans()
)
def test_floats_are_read_exactly_in_any_layout(tmp_path_factory, centers, indented):
    listed = [json.loads(BOX) | {"translation": center, "num_pts": -1} for center in centers]
    text = json.dumps(listed, indent=2 if indented else None, sort_keys=indented)
    table = read_boxes(piece_of(tmp_path_factory.getbasetemp() / "floats.json", text)).boxes
    np.testing.assert_equal(table.select(CENTER).to_numpy(), centers)
    assert table["points"].null_count() == len(centers)
