import json
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import Field

from highbeam.formats.configuration import parse_assignments, read_mapping, read_settings
from highbeam.formats.gates import read_gates
from highbeam.pipelines.nightly.candidates import Candidate
from highbeam.pipelines.nightly.job_file import read_nightly
from highbeam.protocols.bench2drive.settings import Bench2DriveSettings
from highbeam.protocols.bench2drive.study.reading import read_study
from highbeam.protocols.nuscenes.settings import NuScenesSettings
from highbeam.runners.runner import Runner, load_runner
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


def written(path, **keys):
    path.write_text(json.dumps(keys))
    return str(path)


def from_config(path):
    return read_settings(NuScenesSettings, written(path, sample_tags="table.csv"), {}).sample_tags


def from_nightly(path, **keys):
    own = {"name": "m"} | (keys or {"settings": {"junctions": "table.csv"}})
    job = written(path, output="o", benchmark="bench2drive", predictions="{date}", models=[own])
    (model,) = read_nightly(job).completed_models()
    return Candidate.of(model, date(2026, 3, 1), Runner(), job).settings.junctions


def from_nightlys_config(path):
    written(path, junctions="table.csv")
    return from_nightly(Path("../nightly.json"), config=f"conf/{path.name}")


def from_study(path):
    study = written(path, models={"m": {"clean": "c"}}, settings={"junctions": "table.csv"})
    return read_study(study).settings.junctions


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


def aliases(levels, shape="[{}]"):
    """YAML whose every level holds the one before it nine times."""
    rest = (f"&l{n} " + shape.format(", ".join([f"*l{n - 1}"] * 9)) for n in range(1, levels))
    return f"[&l0 {{a: 1}}, {', '.join(rest)}]"


@pytest.mark.parametrize(
    "value",
    [aliases(10), aliases(10, "{{<<: [{}]}}"), "&self [*self]", f"[&a {'x' * 9999}{', *a' * 999}]"],
    ids=["lists", "merges", "circle", "text"],
)
def test_aliases_that_expand_past_the_limit_are_refused(settings, value):
    with pytest.raises(InputError, match=r"settings\.yaml: With its aliases .* 1,048,576 bytes"):
        settings(f"threshold: {value}")
    with pytest.raises(InputError, match=r"--set threshold=.*With its aliases"):
        settings("", f"threshold={value}")


@pytest.mark.parametrize(
    "read", [read_gates, read_nightly, read_study, lambda path: load_runner(path, [])]
)
def test_every_kind_of_yaml_file_has_that_limit(tmp_path, read):
    (path := tmp_path / "file.yaml").write_text(f"models: {aliases(10)}")
    with pytest.raises(InputError, match=r"file\.yaml: With its aliases"):
        read(str(path))


def test_a_message_stays_short_whatever_the_aliases_hold(settings):
    many = ", ".join(f"k{number}: *l3" for number in range(50))
    with pytest.raises(InputError) as refusal:
        settings(f"threshold: {aliases(4)}\nclass_range: {{{many}}}")
    assert len(str(refusal.value)) < 5000


def test_ordinary_aliases_are_read(settings):
    found = settings("threshold: &near 30\nclass_range: {<<: {car: *near}, bus: *near}")
    assert found.class_range == {"car": 30, "bus": 30}


@pytest.mark.parametrize("existing", [["conf"], ["work"], ["conf", "work"], []])
@pytest.mark.parametrize("reader", [from_config, from_nightly, from_nightlys_config, from_study])
def test_a_path_is_beside_its_file_wherever_else_it_exists(tmp_path, monkeypatch, reader, existing):
    for folder in ("conf", "work"):
        (tmp_path / folder).mkdir()
    for folder in existing:
        (tmp_path / folder / "table.csv").touch()
    monkeypatch.chdir(tmp_path / "work")
    assert reader(Path("../conf/file.json")) == f"{tmp_path}/conf/table.csv"


def test_a_runner_s_paths_are_beside_its_file(tmp_path):
    written = {"setup_file": "setup.py", "extra_packages": ["a.whl"], "sdk_location": "container"}
    (path := tmp_path / "runner.json").write_text(json.dumps(written))
    assert load_runner(str(path), ["--requirements_file=r.txt"]).options == {
        "setup_file": [f"{tmp_path}/setup.py"],
        "extra_packages": [f"{tmp_path}/a.whl"],
        "sdk_location": ["container"],
        "requirements_file": ["r.txt"],
    }


def test_a_path_on_the_command_line_is_in_the_working_directory(tmp_path, monkeypatch):
    (config := tmp_path / "conf" / "file.yaml").parent.mkdir()
    config.write_text("junctions: s3://bucket/junctions.csv")
    monkeypatch.chdir(tmp_path)
    found = read_settings(Bench2DriveSettings, str(config), {"traces": "traces"})
    assert (found.traces, found.junctions) == (f"{tmp_path}/traces", "s3://bucket/junctions.csv")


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
