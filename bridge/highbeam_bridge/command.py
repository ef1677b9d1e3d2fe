"""Finds the `highbeam` command, and runs it apart from the caller's Python."""

from __future__ import annotations

import json
import os
import re
import shlex
import shutil
import subprocess
from functools import lru_cache
from importlib import metadata

from .errors import InputError, QualityError, RunError

VERSION = "0.1.0"
"""That of the highbeam beside this folder. Any with the same first two numbers fits."""

_CALLERS_PYTHON = ("PYTHONPATH", "PYTHONHOME")
_ERRORS = {error.exit_status: error for error in (InputError, QualityError)}
_SHOWN_CHARACTERS = 4000


def run_highbeam(*arguments: str) -> None:
    """Prints nothing. A failure raises the error of its exit status, with highbeam's message."""
    ended = _start(*find_command(), *arguments)
    if ended.returncode:
        raise _ERRORS.get(ended.returncode, RunError)(_reason(ended))


def find_command() -> tuple[str, ...]:
    """The words that start a highbeam that fits this bridge."""
    given = os.environ.get("HIGHBEAM_COMMAND", "").strip()
    named = given or "highbeam"
    program, *arguments = [named] if shutil.which(named) else shlex.split(named)
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise _install_error(
            f"HIGHBEAM_COMMAND is {given!r}, which is not a program."
            if given
            else "There is no highbeam on the PATH, and HIGHBEAM_COMMAND does not name one."
        )
    _require_fit(found, *arguments)
    return (found, *arguments)


@lru_cache(maxsize=None)
def _require_fit(*command: str) -> None:
    ended, shown = _start(*command, "--version"), shlex.join(command)
    version = re.match(r"highbeam (\S+)", ended.stdout)
    if version is None:
        raise _install_error(f"`{shown} --version` gives no version of highbeam. {_reason(ended)}")
    if version[1].split(".")[:2] != VERSION.split(".")[:2]:
        raise _install_error(f"{shown} is highbeam {version[1]}, and this bridge is {VERSION}.")


def _start(*words: str) -> subprocess.CompletedProcess[str]:
    environment = {key: value for key, value in os.environ.items() if key not in _CALLERS_PYTHON}
    try:
        return subprocess.run(
            words,
            env={**environment, "PYTHONIOENCODING": "utf-8"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    except OSError as error:
        raise RunError(f"{words[0]} could not be started: {error.strerror}.") from None


def _reason(ended: subprocess.CompletedProcess[str]) -> str:
    """highbeam's message without the progress before it, or else how the process ended."""
    status = ended.returncode
    if message := re.search(r"(?ms)^highbeam: (.*)", ended.stderr):
        return message[1].strip()
    ending = f"was killed by signal {-status}" if status < 0 else f"ended with status {status}"
    return f"The command {ending}.\n{ended.stderr[-_SHOWN_CHARACTERS:]}".strip()


def _install_error(problem: str) -> RunError:
    return RunError(
        f"{problem}\nInstall highbeam {VERSION} in an environment of its own:\n"
        f"    uv tool install --force --python 3.11 {shlex.quote(_source())}"
    )


def _source() -> str:
    """The commit or folder that this bridge was installed from, or the wheel beside its own."""
    try:
        recorded = metadata.distribution("highbeam-bridge").read_text("direct_url.json")
    except metadata.PackageNotFoundError:
        recorded = None
    origin = json.loads(recorded or "{}")
    if vcs := origin.get("vcs_info"):
        return f"{vcs['vcs']}+{origin['url']}@{vcs['commit_id']}"
    if "dir_info" in origin:
        return re.sub("/bridge/?$", "", origin["url"])
    folder, slash, _ = origin.get("url", "").rpartition("/")
    return f"{folder}{slash}highbeam-{VERSION}-py3-none-any.whl"
