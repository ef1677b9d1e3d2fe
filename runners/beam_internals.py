"""The only two places where highbeam reaches past a public API to work with Beam.

Each has a test that fails when Beam changes under it.
"""

import argparse
import threading
from collections.abc import Callable
from typing import Any

from highbeam.runners.quiet import import_beam

_building = threading.Lock()


def build_without_ipython(build: Callable[[Any], None], pipeline: Any) -> None:
    """Calls `build`, unseen by Beam's interactive mode.

    Inside IPython, Beam starts that mode for any pipeline, just to put the cell's number in the
    steps' names. It then watches the user's variables, and it cannot be imported with pandas 3.
    """
    module = import_beam().pipeline
    with _building:
        original, module.alter_label_if_ipython = module.alter_label_if_ipython, lambda *_: None
        try:
            build(pipeline)
        finally:
            module.alter_label_if_ipython = original


def declared_options(
    add_more: Callable[[argparse.ArgumentParser], None],
) -> dict[str, argparse.Action]:
    """Every spelling of every Beam option. Neither Beam nor argparse has a public list of them."""
    actions: list[argparse.Action] = []

    def look(parser: argparse.ArgumentParser) -> None:
        add_more(parser)
        actions.extend(parser._actions)

    options = import_beam().options.pipeline_options.PipelineOptions([])
    options.get_all_options(add_extra_args_fn=look)
    return {
        flag[2:]: action
        for action in actions
        for flag in action.option_strings
        if action.dest != "help"
    }
