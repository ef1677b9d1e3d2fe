"""Beam's options, from a runner configuration and from flags, checked before anything runs.

Beam itself only warns about an option that it does not know.
"""

import argparse
import json
import re
from collections.abc import Callable, Iterable, Sequence
from importlib import resources
from typing import Any

from highbeam.formats.configuration import beside, folder_of, read_mapping
from highbeam.runners.quiet import import_beam, quiet_libraries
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
_TAKE_A_TRUTH_VALUE = ("dry_run", "s3_verify")
_PATH_OPTION = re.compile(
    r".*_jar|(setup|requirements|dataflow_job)_file|extra_packages?|files?_to_stage|"
    r"(requirements|jar)_cache(_dir)?|artifacts_dir|(sdk|prism|profile)_location"
)
"""The options that name a file or a folder on the launcher's machine."""
_NOT_PATHS = ("", "default", "container", "skip")
"""What such an option may say in place of a path."""
_SECRET = re.compile("secret|token|access_key|password|connection_string")
_FLAGS = "The flags after --"


def read_options(config: str | None, flags: Sequence[str]) -> Options:
    """The configuration that `config` names, where `flags` replace what they name too."""
    source = f"Runner configuration {config or 'direct'}"
    written = {
        str(name): _texts(value)
        for name, value in _read(config or "direct").items()
        if value not in (None, [])
    }
    given = _parse(flags)
    if {*written, *given} <= {"runner"}:
        return written | given  # A mistyped path is then refused without waiting for Beam's import.
    if value_of(given, "environment_type") not in (None, value_of(written, "environment_type")):
        written.pop("environment_config", None)  # It describes an environment of the other type.
    parser = _beam_parser()
    written, given = _check(written, parser, source), _check(given, parser, _FLAGS)
    replaced = {name.removeprefix("no_") for name in given}
    kept = {
        name: each for name, each in written.items() if name.removeprefix("no_") not in replaced
    }
    return {name: values for name, values in (kept | given).items() if values}


def submit(build: Callable[[Any], None], runner: Any, options: Options) -> Any:
    """Starts the pipeline that `build` fills, and returns Beam's result without waiting for it."""
    try:
        pipeline = import_beam().Pipeline(runner, argv=as_flags(options))
    except ValueError as error:  # Beam checks here how the options go together.
        raise InputError(" ".join(str(error).split())) from None
    build(pipeline)
    return pipeline.run()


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
        written = read_mapping(path)
    except InputError as error:
        # YAML's message quotes the line, which may hold a key.
        raise InputError(re.sub(r"(column \d+):.*?\^", r"\1:", str(error))) from None
    return {name: _located(name, value, folder_of(path)) for name, value in written.items()}


def _located(name: str, value: Any, folder: str) -> Any:
    """The option's value, with a relative path taken from the file's `folder`."""
    if isinstance(value, list):
        return [_located(name, each, folder) for each in value]
    is_path = _PATH_OPTION.fullmatch(name) and value not in _NOT_PATHS
    return beside(folder, value) if is_path and isinstance(value, str) else value


def _texts(value: Any) -> list[str | None]:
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
            last = options.setdefault(name, [])
            last.append(value if equals else None)
        elif last and last[-1] is None:
            last[-1] = flag
        else:
            shown = f"Argument {place} after --" if secrets(options) else repr(flag)
            raise InputError(f"{shown} is not a Beam flag. Write one as --name=value, after --.")
    return options


@quiet_libraries()
def _beam_parser() -> argparse.ArgumentParser:
    """The parser of all Beam's options, which Beam shows only to a callback."""
    parsers: list[argparse.ArgumentParser] = []
    options = import_beam().options.pipeline_options.PipelineOptions([])
    options.get_all_options(add_extra_args_fn=parsers.append)
    (parser,) = parsers
    parser.exit_on_error = False
    for name, kind in _JOB_SERVER_OPTIONS.items():
        parser.add_argument(f"--{name}", type=kind)
    for name in _JOB_SERVER_SWITCHES:
        parser.add_argument(f"--{name}", action="store_true")
    return parser


def _check(options: Options, parser: argparse.ArgumentParser, source: str) -> Options:
    """Refuses unknown options and wrong values, and spells the others in one way.

    A list takes its plural name, as `extra_packages`. A switch is [None] if on, and [] if off.
    """
    known, checked = vars(parser.parse_args([])), Options()
    switched: Options = {"true": [None], "false": []}
    for name, values in options.items():
        if name not in _TAKE_A_TRUTH_VALUE:
            values = switched.get(str(values[-1]).lower(), values)
        try:
            # Asked for help, the parser would print it and exit.
            if name == "help" or parser.parse_known_args(as_flags({name: values or [None]}))[1]:
                raise InputError(f"{source}: unknown option {name!r}. {suggest(name, known)}")
        except argparse.ArgumentError as error:
            raise InputError(f"{source}: {error}.") from None
        checked[f"{name}s" if name not in known and f"{name}s" in known else name] = values
    return checked
