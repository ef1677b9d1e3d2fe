import pytest

from highbeam.schemas.errors import InputError
from highbeam.storage import documents


def test_floats_keep_every_digit_and_a_nan_becomes_null(tmp_path):
    documents.write(path := f"{tmp_path}/metrics.json", {"ap": 0.1 + 0.2, "ate": float("nan")})
    assert documents.read(path, dict) == {"ap": 0.1 + 0.2, "ate": None}


@pytest.mark.parametrize(("version", "steps"), [(1, "ab"), (2, "b"), (3, "")])
def test_migrations_apply_in_turn_from_the_stored_version(tmp_path, version, steps):
    documents.write(path := f"{tmp_path}/run.json", {"format_version": version, "steps": ""})
    migrations = {
        2: lambda old: old | {"steps": old["steps"] + "b"},
        1: lambda old: old | {"steps": old["steps"] + "a"},
    }
    found = documents.read_versioned(path, dict, 3, migrations)
    assert found == {"format_version": version, "steps": steps}


@pytest.mark.parametrize("text", ["", '{"format_version": 1', "{}", '{"format_version": "1"}'])
def test_a_damaged_document_is_named(tmp_path, text):
    (path := tmp_path / "run.json").write_text(text)
    with pytest.raises(InputError, match=r"run\.json is damaged"):
        documents.read_versioned(str(path), dict, 1)
