import pytest
from pydantic import Field

from highbeam.readers.configuration import parse_assignments, read_settings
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
