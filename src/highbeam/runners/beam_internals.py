"""The only place where highbeam reaches past a public API to work with Beam.

A test fails when Beam changes under it.
"""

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
