"""The `highbeam` command: its subcommands, and errors as exit statuses."""

import gc
import logging
import os
import pkgutil
import sys
from importlib import import_module

import typer

from highbeam import commands
from highbeam.schemas.errors import HighbeamError

app = typer.Typer(
    help="Scores perception and driving models by the official benchmark protocols. "
    "Set HIGHBEAM_DEBUG=1 for tracebacks and the engine's logs.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for _module in pkgutil.iter_modules(commands.__path__):
    if not _module.name.startswith("_"):
        app.command()(getattr(import_module(f"highbeam.commands.{_module.name}"), _module.name))


def main() -> None:
    # Importing Beam and Great Expectations creates millions of objects and no garbage. At the
    # default threshold, the collector nearly doubles the time that takes.
    gc.set_threshold(1_000_000)
    debug = bool(os.environ.get("HIGHBEAM_DEBUG"))
    logging.basicConfig(level=logging.INFO, handlers=None if debug else [logging.NullHandler()])
    logging.captureWarnings(True)
    try:
        app(prog_name="highbeam")
    except Exception as error:
        if debug:
            raise
        from highbeam.reports.terminal import printable

        known = isinstance(error, HighbeamError)
        print(f"highbeam: {printable(str(error) if known else repr(error))}", file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, HighbeamError) else 1)
    finally:
        gc.freeze()  # Spares the interpreter a last collection on its way out.
