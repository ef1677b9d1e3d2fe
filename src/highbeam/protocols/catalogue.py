"""The benchmarks by name: ours and other packages', each imported only when it is asked for."""

import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.errors import InputError, suggest
from highbeam.storage.runs import Run

GROUP = "highbeam.benchmarks"

BenchmarkType = type[Benchmark[Any]]

_passed: dict[str, BenchmarkType] = {}
"""The classes that were passed in Python, so that this process can compare their runs."""


class BrokenPluginError(InputError):
    """A benchmark is installed, and its package cannot be imported."""


def installed() -> dict[str, list[EntryPoint]]:
    """The entry points by name. No other package can take over a name of highbeam's."""
    return _installed_on(tuple(sys.path))


@cache
def _installed_on(_path: tuple[str, ...]) -> dict[str, list[EntryPoint]]:
    """A search reads every package's metadata, and a comparison asks dozens of times."""
    found: dict[str, list[EntryPoint]] = {}
    for entry in sorted(entry_points(group=GROUP), key=lambda entry: not _is_ours(entry)):
        if not any(map(_is_ours, others := found.setdefault(entry.name, []))):
            others.append(entry)
    return found


def find_benchmark(named: str | BenchmarkType) -> BenchmarkType:
    """The class of that name. A class itself is checked, and known by its name from then on."""
    if not isinstance(named, str):
        return _admit(named)
    if named not in installed() and named not in _passed:
        _installed_on.cache_clear()  # A notebook may have installed it since.
    if named in (entries := installed()):
        return _load(*entries[named])
    if named in _passed:
        return _passed[named]
    raise InputError(
        f"Unknown benchmark {named!r}. {suggest(named, [*entries, *_passed])} "
        "That of another package must be installed beside highbeam."
    )


def benchmark_of(run: Run) -> Benchmark[Any]:
    """The run's benchmark, under the run's settings."""
    kind = find_benchmark(run.manifest.benchmark)
    return kind(kind.Settings.parse(run.manifest.settings, f"The settings of {run.path}"))


def package_of(name: str) -> str | None:
    """The package and version that another team's benchmark comes from, whose rules may change."""
    entry = next(iter(installed().get(name, ())), None)
    if entry is None or entry.dist is None or _is_ours(entry):
        return None
    return f"{entry.dist.name} {entry.dist.version}"


def _is_ours(entry: EntryPoint) -> bool:
    return entry.module.startswith("highbeam.protocols.")


def _load(entry: EntryPoint, *rivals: EntryPoint) -> BenchmarkType:
    if rivals:
        homes = " and ".join(each.value for each in (entry, *rivals))
        raise InputError(f"The benchmark {entry.name!r} is both {homes}. Uninstall one.")
    try:
        loaded: BenchmarkType = entry.load()
    except Exception as error:
        raise BrokenPluginError(
            f"The benchmark {entry.name!r} cannot be loaded from {entry.value}: {error!r}. "
            "Mend or reinstall its package."
        ) from error
    _require_whole(loaded)
    if loaded.name != entry.name:
        raise InputError(
            f"{entry.value} is named {loaded.name!r}, and installed as {entry.name!r}."
        )
    return loaded


def _admit(given: BenchmarkType) -> BenchmarkType:
    """A run records only the name, so another class under it would pass for the installed one."""
    _require_whole(given)
    if (entries := installed().get(given.name)) and _load(*entries) is not given:
        raise InputError(
            f"{given.name!r} is an installed benchmark. Give {given.__name__} a name of its own."
        )
    _passed[given.name] = given
    return given


def _require_whole(given: object) -> None:
    if not (isinstance(given, type) and issubclass(given, Benchmark)):
        raise InputError(f"{given!r} is no subclass of highbeam.plugin.Benchmark.")
    unnamed = (each for each in ("name", "title") if not hasattr(given, each))
    if lacking := [*unnamed, *sorted(given.__abstractmethods__)]:
        raise InputError(f"The benchmark {given.__name__} lacks {', '.join(lacking)}.")
