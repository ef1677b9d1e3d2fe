"""`highbeam evaluate` as a function, and the run folder that it leaves."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Union
from warnings import warn

from .command import run_highbeam
from .errors import HighbeamWarning, InputError, RunError

PathLike = Union[str, "os.PathLike[str]"]

_PARTIAL = (
    "This run is partial: it scores only some of the samples asked for [partial]\n"
    "    Do not compare its figures with those of a whole run."
)


class Run:
    """A finished run: its `path`, its `metrics`, the printed `summary`, and `warnings` by check.

    A run that is `partial` scores only some of the samples, and has a warning of that name.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = os.path.abspath(path)
        manifest = self.read_json("run.json")
        self.summary: str = manifest["summary"]
        self.partial: bool = manifest["partial"]
        self.metrics: dict[str, float | None] = self.read_json("metrics.json")
        checks = self.read_json("quality.json")["checks"]
        self.warnings = {each["name"]: _describe(each) for each in checks if not each["passed"]}
        if self.partial:
            self.warnings["partial"] = _PARTIAL

    def read_json(self, name: str) -> Any:
        try:
            return json.loads(Path(self.path, name).read_bytes())
        except FileNotFoundError:
            raise RunError(f"{self.path} has no {name}. Let the runner wait for the job.") from None


def evaluate(
    benchmark: str,
    *,
    truth: PathLike | None = None,
    predictions: PathLike,
    output: PathLike,
    name: str | None = None,
    split: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    expectations: PathLike | Sequence[PathLike] = (),
    runner_config: PathLike | None = None,
    beam_flags: Sequence[str] = (),
    shards: int | None = None,
    overwrite: bool = False,
) -> Run:
    """`highbeam.evaluate`, in another process. Each check that warns is a `HighbeamWarning`."""
    run = evaluate_quietly(
        benchmark,
        output,
        settings,
        beam_flags,
        expectations=[expectations]
        if isinstance(expectations, (str, os.PathLike))
        else expectations,
        name=name,
        truth=truth,
        predictions=predictions,
        split=split,
        config=config,
        runner_config=runner_config,
        shards=None if shards is None else str(shards),
        overwrite=overwrite,
    )
    show_warnings(run.warnings.values())
    return run


def evaluate_quietly(
    benchmark: str,
    output: PathLike,
    settings: Mapping[str, Any] | None = None,
    beam_flags: Sequence[str] = (),
    overwrite: bool = False,
    expectations: Sequence[PathLike] = (),
    **options: PathLike | None,
) -> Run:
    """Leaves the warnings to the caller. `options` are the command's flags of the same names."""
    for name, value in options.items():
        if not (value is None or isinstance(value, (str, os.PathLike))):
            raise InputError(f"{name} is a {type(value).__name__}. Save it, and give its path.")
    if "://" in os.fspath(output):
        raise InputError(f"The bridge cannot read a run in a bucket: {output}. Give a folder.")
    flags = [
        f"--{name.replace('_', '-')}={os.fspath(value)}"
        for name, value in {**options, "output": output}.items()
        if value is not None
    ]
    flags += [f"--expectations={os.fspath(path)}" for path in expectations]
    flags += [
        f"--set={key}={json.dumps(value, default=_plain)}"
        for key, value in (settings or {}).items()
    ]
    run_highbeam("evaluate", *flags, *["--overwrite"] * overwrite, "--", benchmark, *beam_flags)
    return Run(os.path.expanduser(output))


def show_warnings(messages: Iterable[str]) -> None:
    """As from the line that called the public function that calls this one."""
    for message in messages:
        warn(message, HighbeamWarning, stacklevel=3)


def _plain(value: Any) -> Any:
    """What JSON lacks: a path, or a NumPy array or number."""
    return value.tolist() if hasattr(value, "tolist") else os.fspath(value)


def _describe(check: Mapping[str, Any]) -> str:
    headline = "{failed:,} of {examined:,} {problem} [{name}]".format_map(check)
    return "\n    ".join([headline, *check["examples"], check["remedy"]])
