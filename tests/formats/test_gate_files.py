import gzip
import json

import pytest

from highbeam.formats.gates import read_gates
from highbeam.schemas.errors import InputError
from highbeam.schemas.gates import Gate

TEXT = """gates:
  - {metric: nds, min: 0.40}

  - {metric: map, slice: night, max_regression: 1e-2}
"""
GATES = [Gate(metric="nds", min=0.4), Gate(metric="map", slice="night", max_regression=0.01)]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("gates.yaml", TEXT.encode()),
        ("é [1].yaml", TEXT.replace("\n", "\r\n").encode("utf-8-sig")),
        ("gates.yaml.gz", gzip.compress(TEXT.encode(), mtime=0)),
        (
            "gates.json",
            json.dumps({"gates": [g.model_dump() for g in GATES]}, indent="\t").encode(),
        ),
    ],
    ids=["plain", "windows", "gzip", "json"],
)
def test_every_form_gives_the_same_gates(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    assert read_gates(str(tmp_path / name)) == GATES


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("gates: [{metric: nds, max_regresion: 0.1}]", "Did you mean 'max_regression'?"),
        ("gate: [{metric: nds, min: 0.1}]", "Did you mean 'gates'?"),
        ("gates: [{metric: nds}]", "needs min, max or max_regression"),
        ("gates: [{metric: nds, min: 0.1, significant: true}]", "significant needs max_regression"),
        ("gates: [{metric: nds, min: 0.5, max: 0.4}]", "min is above max"),
        ("gates: [{metric: nds, max_regression: -0.1}]", "greater than or equal to 0"),
        ("gates: [{metric: nds, min: .nan}]", "finite"),
        ("gates: [{metric: nds, min: no}]", "should be a number"),
        ("gates: [{metric: nds, min: 40%}]", "'40%'"),
        ("gates: [{metric: nds, min: 0,4}]", "gates.0"),
        ("gates: []", "at least 1"),
        ("", "'gates' is required"),
    ],
)
def test_a_faulty_file_is_named_with_its_fault(tmp_path, text, words):
    (tmp_path / "gates.yaml").write_text(text)
    with pytest.raises(InputError, match=r"gates\.yaml") as error:
        read_gates(str(tmp_path / "gates.yaml"))
    assert words in str(error.value)
