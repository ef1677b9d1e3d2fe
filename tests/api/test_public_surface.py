"""What users' scripts may rely on.

`tests/fixtures/public_surface.txt` lists what has been released, and only ever grows.
`python -m tests.api.test_public_surface` prints today's list.
"""

import ast
import dataclasses
import inspect
import re
from importlib import import_module
from pathlib import Path

import pytest
import typer

import highbeam
from highbeam import cli
from highbeam.detection import box_tables
from highbeam.detection.settings import DetectionSettings
from highbeam.detection.tags import UNTAGGED_SAMPLE
from highbeam.protocols.catalogue import find_benchmark, installed
from highbeam.schemas.checks import Check, Verdict
from highbeam.schemas.gates import Gate

ROOT = Path(__file__).parents[2]
RELEASED = (ROOT / "tests/fixtures/public_surface.txt").read_text().splitlines()
REFERENCE = (ROOT / "docs/reference.md").read_text()


def flags():
    commands = typer.main.get_command(cli.app).commands
    return {
        name: [flag for each in command.params for flag in each.opts if flag.startswith("--")]
        for name, command in commands.items()
    }


def settings():
    return {name: list(find_benchmark(name).Settings.model_fields) for name in installed()}


def exported():
    """Each public module's `__all__`. That of torchmetrics is read without importing PyTorch."""
    modules = ["highbeam", "highbeam.beam", "highbeam.devkit", "highbeam.perturbations"]
    source = (ROOT / "src/highbeam/torchmetrics/__init__.py").read_text()
    return {name: import_module(name).__all__ for name in modules} | {
        "highbeam.torchmetrics": ast.literal_eval(source.partition("__all__ = ")[2])
    }


def members(path, value):
    """The arguments of a function, and those of a class with its fields and documented members."""
    if inspect.isfunction(value):
        yield from (
            f"{path}({name})" for name in inspect.signature(value).parameters if name != "self"
        )
    elif inspect.isclass(value) and not issubclass(value, Exception):
        if dataclasses.is_dataclass(value):
            yield from (f"{path}.{field.name}" for field in dataclasses.fields(value))
        else:
            yield from members(path, value.__init__)
        for name, member in inspect.getmembers(value):
            if re.search(rf"`{name}(\(\))?`", REFERENCE):
                yield f"{path}.{name}"
                yield from members(f"{path}.{name}", member)


def checks(benchmark):
    module = "checks" if benchmark in ("nuscenes", "waymo") else "settings"
    values = [*vars(import_module(f"{find_benchmark(benchmark).__module__}.{module}")).values()]
    values += [UNTAGGED_SAMPLE] * ("sample_tags" in settings()[benchmark])
    values += [*vars(box_tables).values()] * (benchmark in ("boxes", "waymo"))
    return {each.name for each in values if isinstance(each, Check)}


def surface():
    for command, own in flags().items():
        yield from (f"highbeam {command} {flag}" for flag in own)
    for benchmark, own in settings().items():
        yield from (f"{benchmark} setting {name}" for name in own)
        yield from (f"{benchmark} check {name}" for name in checks(benchmark))
    yield from (f"gate {key}" for key in Gate.model_fields)
    yield from members("check", Verdict)
    for module, names in exported().items():
        for name in names:
            yield f"{module}.{name}"
            if module != "highbeam.torchmetrics":
                yield from members(f"{module}.{name}", getattr(import_module(module), name))


def row(start):
    """The words of the reference's table rows that start so."""
    lines = (line for line in REFERENCE.splitlines() if re.match(rf"\| \[?`{start}[` ]", line))
    return set(re.findall(r"\w+", " ".join(lines)))


def test_nothing_that_was_released_is_removed_or_renamed():
    assert len(RELEASED) > 300
    assert sorted(set(RELEASED) - set(surface())) == []


def test_the_reference_lists_every_command_and_flag():
    for command, own in flags().items():
        assert row(f"highbeam {command}")
        assert [flag for flag in own if command not in row(flag)] == []


def test_the_reference_lists_every_setting():
    for benchmark, own in settings().items():
        assert set(own) - row(benchmark) - set(DetectionSettings.model_fields) == {
            "missing_samples"
        }
    assert [name for name in DetectionSettings.model_fields if f"`{name}`" not in REFERENCE] == []


def test_the_reference_lists_every_python_name_and_argument():
    assert dir(highbeam) == sorted(highbeam.__all__)
    assert [n for names in exported().values() for n in names if f"`{n}`" not in REFERENCE] == []
    for name in highbeam.__all__:
        if inspect.isfunction(function := getattr(highbeam, name)):
            assert set(inspect.signature(function).parameters) <= row(name)


def test_the_debug_variable_lets_the_error_through(command, monkeypatch, tmp_path):
    arguments = ("compare", tmp_path, tmp_path, "--output", tmp_path / "comparison")
    monkeypatch.delenv("HIGHBEAM_DEBUG", raising=False)
    assert command(*arguments).status == 2
    monkeypatch.setenv("HIGHBEAM_DEBUG", "1")
    with pytest.raises(highbeam.InputError):
        command(*arguments)


if __name__ == "__main__":
    print(*sorted(set(surface())), sep="\n")
