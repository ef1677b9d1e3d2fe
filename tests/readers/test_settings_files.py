import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from highbeam.readers.configuration import parse_assignments, read_mapping, read_settings
from highbeam.schemas.errors import InputError
from highbeam.schemas.settings import Settings


class Protocol(Settings):
    NEUTRAL = frozenset({"examples"})

    threshold: float = Field(0.5, gt=0)
    class_range: dict[str, float] = Field(default={"car": 50.0, "bus": 50.0})
    examples: int = 3


@pytest.fixture
def settings(tmp_path):
    def read(text, *assignments):
        (path := tmp_path / "settings.yaml").write_bytes(text.encode())
        return read_settings(Protocol, str(path), parse_assignments(assignments))

    return read


def test_assignments_override_the_file_which_overrides_the_defaults(settings):
    found = settings("threshold: 0.7\nexamples: 9", "threshold = 1e-1", "class_range.bus=30")
    assert found == Protocol(threshold=0.1, class_range={"car": 50, "bus": 30}, examples=9)


@pytest.mark.parametrize(
    "text", ["\ufeff# Stricter.\r\n\r\nthreshold: 0.7\r\n", '{\n\t"threshold":\t0.7\n}']
)
def test_a_file_is_read_as_editors_save_it(settings, text):
    assert settings(text) == Protocol(threshold=0.7)


def test_only_a_change_of_the_protocol_is_a_departure(settings):
    assert settings("", "examples=1", "threshold=0.5").departures() == {}
    assert settings("", "threshold=1").departures() == {"threshold": 1.0}


@pytest.mark.parametrize(
    ("text", "assignments", "message"),
    [
        ("treshold: 1", [], r"settings\.yaml.*unknown key 'treshold'\. Did you mean 'threshold'"),
        ("threshold: -1", [], "threshold is -1: .*greater than 0"),
        ("threshold: .inf", [], "finite"),
        ("threshold: 1\nthreshold: 2", [], "line 2 repeats the key 'threshold'"),
        ("threshold: 1:30", [], "threshold is '1:30'"),
        (r'class_range: {"\ud83d": 1}', [], "not valid YAML or JSON"),
        ("threshold: !!bool 0.5", [], "does not fit its !! tag"),
        ("threshold: !!float", [], "does not fit its !! tag"),
        (r'threshold: "\U99999999"', [], "not valid YAML or JSON"),
        ("- threshold", [], "keys and values, not a list"),
        ("threshold: [", [], "not valid YAML or JSON"),
        ("threshold: !!python/name:os.getcwd", [], "not valid YAML or JSON"),
        ("", ["threshold"], "KEY=VALUE"),
        ("", ["threshold.car=1"], "threshold is not a mapping"),
    ],
)
def test_a_mistake_is_named(settings, text, assignments, message):
    with pytest.raises(InputError, match=message):
        settings(text, *assignments)


def test_keys_stay_as_typed_and_a_leading_zero_is_not_octal(settings):
    found = settings("class_range: {1.1: 1, 1.10: 2, no: 3, 2026-03-05: 050, <<: {010: 4}}")
    assert found.class_range == {"1.1": 1, "1.10": 2, "no": 3, "2026-03-05": 50, "010": 4}


def test_a_folder_may_be_named_by_a_date_or_a_padded_number():
    assert parse_assignments(["a=[2026-03-05, 0010, 10]"]) == {"a": ["2026-03-05", "0010", 10]}


names = st.text(st.sampled_from('"\\:#{[ 0é🚗\t\n') | st.characters(codec="utf-8"), max_size=6)


@given(
    st.dictionaries(names, st.lists(names | st.integers() | st.booleans() | st.none())),
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from([(",", ":"), (", ", ": ")]),
)
def test_json_is_read_as_json_load_reads_it(tmp_path_factory, values, indent, separators):
    path = tmp_path_factory.getbasetemp() / "settings.json"
    path.write_text(json.dumps(values, indent=indent, separators=separators))
    assert read_mapping(str(path)) == values
