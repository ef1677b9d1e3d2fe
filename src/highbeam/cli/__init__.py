"""The `highbeam` command: its subcommands, and errors as exit statuses."""

import gc
import io
import logging
import os
import pkgutil
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Annotated

import typer

from highbeam import processes
from highbeam.cli._benchmark_help import BenchmarkCommand
from highbeam.schemas.errors import HighbeamError

app = typer.Typer(
    help="Scores perception and driving models by the official benchmark protocols. "
    "Set HIGHBEAM_DEBUG=1 for tracebacks and detailed logs.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in pkgutil.iter_modules(__path__):
    if not _module.name.startswith("_"):
        _command = getattr(import_module(f"highbeam.cli.{_module.name}"), _module.name)
        app.command(
            cls=BenchmarkCommand if _module.name in ("check", "evaluate") else None,
            short_help=_command.__doc__,  # Or the list cuts each one short.
        )(_command)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"highbeam {version('highbeam')}")
        raise typer.Exit


@app.callback()
def _before_any_command(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """The options that stand before any command."""


def main() -> None:
    processes.tune_this_process()
    debug = bool(os.environ.get("HIGHBEAM_DEBUG"))
    logging.basicConfig(level=logging.INFO, handlers=None if debug else [logging.NullHandler()])
    logging.captureWarnings(True)
    if not debug:  # Beam's threads each print a traceback when they lose their worker.
        threading.excepthook = lambda _: None
    if isinstance(sys.stdout, io.TextIOWrapper):  # A class's name may not fit the locale.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with _interruptible():
            app(prog_name="highbeam")
    except Exception as error:
        if debug:
            raise
        from highbeam.schemas.display import printable

        known = isinstance(error, HighbeamError)
        print(f"highbeam: {printable(str(error) if known else repr(error))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, HighbeamError) else 1)
    finally:
        processes.stop(processes.EXPECTATIONS)
        gc.freeze()  # Spares the interpreter a last collection on its way out.


@contextmanager
def _interruptible() -> Iterator[None]:
    """A scheduler's SIGTERM clears up as Ctrl-C does. Each ends with its status in a shell."""
    received = []

    def interrupt(number: int, _: object) -> None:
        received.append(number)
        raise KeyboardInterrupt

    before = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    except SystemExit as ending:
        if ending.code != 128 + signal.SIGINT:  # What Typer makes of a KeyboardInterrupt.
            raise
        print("highbeam: Interrupted.", file=sys.stderr)
        sys.exit(128 + received[0] if received else ending.code)
    finally:
        signal.signal(signal.SIGTERM, before)
