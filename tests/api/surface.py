"""Every name that a user's script may rely on, a line each.

`python -m tests.api.surface` prints the lines that the manual promises. At a release, add them to
`tests/fixtures/public_surface.txt`, which only ever grows.
"""

import ast
import dataclasses
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path
from typing import get_args

import typer
from pydantic import BaseModel

from highbeam import cli
from highbeam.protocols.bench2drive.study.documents import StudyFile
from highbeam.protocols.catalogue import find_benchmark, installed
from highbeam.schemas.checks import Check, Verdict
from highbeam.schemas.gates import GateFile
from highbeam.schemas.nightly import Nightly

ROOT = Path(__file__).parents[2]
REFERENCE = (ROOT / "docs/reference.md").read_text()

SHARED_LAYERS = ("schemas", "formats", "quality", "detection")
MODULES = ("", ".beam", ".devkit", ".perturbations", ".plugin")
UNIMPORTED = {
    "highbeam.torchmetrics": ROOT / "src/highbeam/torchmetrics",
    "highbeam_bridge": ROOT / "bridge/highbeam_bridge",
}
"""These need PyTorch or a training framework, so their source is read instead."""


def benchmarks():
    """Our own, by name. An installed plug-in is none of the manual's business."""
    ours = (name for name, (entry, *_) in installed().items() if entry.dist.name == "highbeam")
    return {name: find_benchmark(name) for name in ours}


def metrics(benchmark):
    return benchmark(benchmark.Settings()).names().metrics or ()


def flags():
    commands = typer.main.get_command(cli.app).commands
    return {
        name: [flag for each in command.params for flag in each.opts if flag.startswith("--")]
        for name, command in commands.items()
    }


def keys(annotation, path=""):
    """The keys of a file of settings, and those below them, as in `region.left_m`."""
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            yield path + (field.alias or name)
            yield from keys(field.annotation, f"{path}{field.alias or name}.")
    for argument in get_args(annotation):
        yield from keys(argument, path)


def checks(*packages):
    """The names of the checks in any module of these packages, alone or in a dictionary."""
    for package in map(import_module, packages):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            for value in vars(import_module(module.name)).values():
                values = value.values() if isinstance(value, dict) else [value]
                yield from (each.name for each in values if isinstance(each, Check))


def exported():
    """Each public module's `__all__`."""
    found = {f"highbeam{name}": import_module(f"highbeam{name}").__all__ for name in MODULES}
    for package, folder in UNIMPORTED.items():
        for file in folder.glob("*.py"):
            if listed := re.search(r"^__all__ = (\[.*?\])", file.read_text(), re.M | re.S):
                module = f"{package}.{file.stem}".removesuffix(".__init__")
                found[module] = ast.literal_eval(listed[1])
    return found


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
            if not name.startswith("_"):
                yield f"{path}.{name}"
                yield from members(f"{path}.{name}", member)


def written_members(path, node):
    """As `members`, from the source of a function or a class."""
    if isinstance(node, ast.FunctionDef):
        names = (each.arg for each in (*node.args.args, *node.args.kwonlyargs))
        yield from (f"{path}({name})" for name in names if name not in ("self", "cls"))
        return
    for method in (each for each in node.body if isinstance(each, ast.FunctionDef)):
        if method.name == "__init__":
            yield from written_members(path, method)
        elif not method.name.startswith("_"):
            yield f"{path}.{method.name}"
            yield from written_members(f"{path}.{method.name}", method)


def python_names():
    names = exported()
    yield from (f"{module}.{name}" for module, own in names.items() for name in own)
    for module in (f"highbeam{name}" for name in MODULES):
        for name in names[module]:
            yield from members(f"{module}.{name}", getattr(import_module(module), name))
    for package, folder in UNIMPORTED.items():
        nodes = (node for file in folder.glob("*.py") for node in ast.parse(file.read_text()).body)
        defined = {n.name: n for n in nodes if isinstance(n, ast.FunctionDef | ast.ClassDef)}
        # The bridge's devkit is the very module that is imported above as `highbeam.devkit`.
        for module in (m for m in names if m.startswith(package) and not m.endswith(".devkit")):
            for name in defined.keys() & names[module]:
                yield from written_members(f"{module}.{name}", defined[name])


def surface():
    for command, own in flags().items():
        yield from (f"highbeam {command} {flag}" for flag in own)
    shared = set(checks(*(f"highbeam.{layer}" for layer in SHARED_LAYERS)))
    for name, benchmark in benchmarks().items():
        # Tracking reads its data set with the code of detection.
        own = checks(benchmark.__module__, benchmark.__module__.removesuffix("_tracking"))
        yield from (f"{name} check {each}" for each in {*shared, *own})
        yield from (f"{name} setting {key}" for key in keys(benchmark.Settings))
        yield from (f"{name} metric {each}" for each in metrics(benchmark))
    yield from (f"gate {key}" for key in keys(GateFile.model_fields["gates"].annotation))
    yield from (f"nightly key {key}" for key in keys(Nightly))
    yield from (f"study key {key}" for key in StudyFile.model_fields)
    yield from members("check", Verdict)
    yield from python_names()


def promised():
    """The surface, less the checks and members that the manual does not name."""
    for line in sorted(set(surface())):
        benchmark, _, check = line.partition(" check ")
        if check and benchmark != "highbeam":
            pages = [f"benchmarks/{benchmark}.md", *["checks.md"] * (benchmark == "nuscenes")]
            named = any(f"`{check}`" in (ROOT / "docs" / page).read_text() for page in pages)
        else:
            member = re.match(r"\S*\.[A-Z]\w+\.(\w+)", line)
            named = not member or re.search(rf"`{member[1]}[`(]", REFERENCE)
        if named:
            yield line


if __name__ == "__main__":
    print(*promised(), sep="\n")
