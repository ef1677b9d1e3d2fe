"""Beam's options, from a runner configuration and from flags, checked before anything runs.

Beam itself only warns about an option that it does not know.
"""

import argparse
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from importlib import resources
from typing import Any

from highbeam.formats.configuration import read_mapping
from highbeam.runners.beam_internals import declared_options
from highbeam.runners.quiet import import_beam
from highbeam.schemas.errors import InputError, suggest
from highbeam.storage import files

Options = dict[str, list[str | None]]
"""The values of each option, by Beam's name for it. A switch that is on has the one value None."""

CONFIGURATIONS = ("direct", "flink", "dataflow")

# The batch options of Beam's Java side, which its Python parser has not heard of.
_JOB_SERVER_OPTIONS = {
    "execution_mode_for_batch": str,
    "execution_retry_delay": int,
    "flink_conf_dir": str,
    "job_check_interval_in_secs": int,
    "max_bundle_size": int,
    "max_bundle_time_mills": int,
    "number_of_execution_retries": int,
}
_JOB_SERVER_SWITCHES = ("disable_metrics", "faster_copy", "object_reuse")
_SECRET = re.compile("secret|token|access_key|password|connection_string")
_FLAGS = "The flags after --"


def read_options(config: str | None, flags: Sequence[str]) -> Options:
    """The configuration that `config` names, where `flags` replace what they name too."""
    source = f"Runner configuration {config or 'direct'}"
    written = {
        str(name): _texts(value) for name, value in _read(config or "direct").items() if value != []
    }
    given = _parse(flags)
    if {*written, *given} <= {"runner"}:
        return written | given  # A mistyped path is then refused without waiting for Beam's import.
    if value_of(given, "environment_type") not in (None, value_of(written, "environment_type")):
        written.pop("environment_config", None)  # It describes an environment of the other type.
    actions = declared_options(_job_server_options)
    merged = _check(written, actions, source) | _check(given, actions, _FLAGS)
    return {name: values for name, values in merged.values() if values}


def new_pipeline(runner: Any, options: Options) -> Any:
    """An empty pipeline. Beam checks here how the options go together."""
    try:
        return import_beam().Pipeline(runner, argv=as_flags(options))
    except ValueError as error:
        raise InputError(" ".join(str(error).split())) from None


def as_flags(options: Options) -> list[str]:
    return [
        f"--{name}" if value is None else f"--{name}={value}"
        for name, values in options.items()
        for value in values
    ]


def value_of(options: Options, name: str) -> str | None:
    return (options.get(name) or [None])[-1]


def require(options: Options, names: Iterable[str], runner: str) -> None:
    if missing := [f"--{name}" for name in names if not value_of(options, name)]:
        raise InputError(
            f"{runner} needs {', '.join(missing)}. "
            "Give each after --, or in a runner configuration file."
        )


def secrets(options: Options) -> list[str]:
    return [value for name in options if _SECRET.search(name) for value in options[name] if value]


def _read(config: str) -> dict[str, Any]:
    if config in CONFIGURATIONS:
        return read_mapping(str(resources.files("highbeam.runner_configs") / f"{config}.yaml"))
    if not files.is_file(path := files.absolute(config)):
        raise InputError(
            f"The runner configuration {config!r} is no file and no known name. "
            f"{suggest(config, CONFIGURATIONS)}"
        )
    try:
        return read_mapping(path)
    except InputError as error:
        # YAML's message quotes the line, which may hold a key.
        raise InputError(re.sub(r"(column \d+):.*?\^", r"\1:", str(error))) from None


def _texts(value: Any) -> list[str | None]:
    if value is None:
        return []
    values = value if isinstance(value, list) else [value]
    return [json.dumps(each) if isinstance(each, bool | dict) else str(each) for each in values]


def _parse(flags: Sequence[str]) -> Options:
    if isinstance(flags, str):
        raise InputError("beam_flags must be a list of flags, and not one string.")
    options: Options = {}
    last: list[str | None] = []
    for place, flag in enumerate(flags, 1):
        if flag.startswith("--"):
            name, equals, value = flag[2:].partition("=")
            (last := options.setdefault(name, [])).append(value if equals else None)
        elif last and last[-1] is None:
            last[-1] = flag
        else:
            shown = f"Argument {place} after --" if secrets(options) else repr(flag)
            raise InputError(f"{shown} is not a Beam flag. Write one as --name=value, after --.")
    return options


def _job_server_options(parser: argparse.ArgumentParser) -> None:
    for name, kind in _JOB_SERVER_OPTIONS.items():
        parser.add_argument(f"--{name}", type=kind)
    for name in _JOB_SERVER_SWITCHES:
        parser.add_argument(f"--{name}", action="store_true")


def _check(
    options: Options, actions: Mapping[str, argparse.Action], source: str
) -> dict[str, tuple[str, list[str | None]]]:
    """Each option's name and values, by what it sets, since some have several spellings."""
    checked = {}
    for name, values in options.items():
        if (action := actions.get(name)) is None:
            raise InputError(f"{source}: unknown option {name!r}. {suggest(name, sorted(actions))}")
        if action.nargs == 0:
            checked[action.dest] = name, _switch(values, f"{source}: {name}")
            continue
        for value in values:
            _check_value(value, action, f"{source}: {name}")
        checked[action.dest] = action.dest if action.dest in actions else name, values
    return checked


def _switch(values: list[str | None], place: str) -> list[str | None]:
    state = (values[-1] or "true").lower() if values else "false"
    if state not in ("true", "false"):
        raise InputError(f"{place} is {values[-1]!r}, and must be true or false.")
    return [None] if state == "true" else []


def _check_value(value: str | None, action: argparse.Action, place: str) -> None:
    if value is None:
        if action.nargs != "?":
            raise InputError(f"{place} needs a value.")
        return
    try:
        parsed = action.type(value) if callable(action.type) else value
    except (TypeError, ValueError, argparse.ArgumentTypeError):
        wanted = "a whole number" if action.type is int else "a valid value"
        raise InputError(f"{place} is {value!r}, which is not {wanted}.") from None
    if action.choices and parsed not in action.choices:
        raise InputError(f"{place} cannot be {value!r}. {suggest(value, map(str, action.choices))}")
