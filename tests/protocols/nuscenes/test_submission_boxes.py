import json
from math import nan

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from highbeam.formats.json_members import JsonFile, Member
from highbeam.protocols.nuscenes.columns import CENTER, ROTATION, SIZE, VELOCITY
from highbeam.protocols.nuscenes.reading.boxes_json import read_boxes

VECTORS = {"translation": CENTER, "size": SIZE, "rotation": ROTATION, "velocity": VELOCITY}

numbers = st.floats() | st.integers() | st.floats().map(repr) | st.none()
names = st.lists(st.sampled_from(["NaN", '"', "\\", "]", ",", "é"]), max_size=3).map("".join)
boxes = st.fixed_dictionaries(
    {"sample_token": st.just("s"), "detection_name": names, "detection_score": st.floats()}
    | {key: st.tuples(*[numbers] * len(columns)) for key, columns in VECTORS.items()},
    optional={"attribute_name": names, "extra": st.lists(numbers | names, max_size=2)},
)


@given(st.lists(boxes, max_size=2), st.booleans())
def test_boxes_hold_what_json_load_reads(tmp_path_factory, listed, sort_keys):
    path = tmp_path_factory.getbasetemp() / "boxes.json"
    size = path.write_text(json.dumps(listed, sort_keys=sort_keys))
    table, findings = read_boxes(JsonFile("boxes.json", str(path)), {0: Member("s", 0, size)})
    assert not any(finding.failed for finding in findings)
    for row, box in zip(table.rows(named=True), listed, strict=True):
        np.testing.assert_equal(
            [row["category"], row["attribute"], row["score"]],
            [box["detection_name"], box.get("attribute_name"), box["detection_score"]],
        )
        for key, columns in VECTORS.items():
            expected = [nan if each is None else float(each) for each in box[key]]
            np.testing.assert_equal([row[name] for name in columns], expected)
