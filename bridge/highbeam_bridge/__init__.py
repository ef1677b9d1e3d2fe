"""Runs highbeam from a training environment, whose Python and NumPy may be too old for it.

It holds no scoring rule: it writes its arguments to files, runs the `highbeam` command, and reads
the run folder. Its imports are relative, because highbeam ships this folder as `highbeam.bridge`
too, for `highbeam.devkit`.
"""

from .command import VERSION as __version__  # noqa: N811
from .errors import HighbeamError, HighbeamWarning, InputError, QualityError, RunError
from .runs import Run, evaluate

__all__ = [
    "HighbeamError",
    "HighbeamWarning",
    "InputError",
    "QualityError",
    "Run",
    "RunError",
    "__version__",
    "evaluate",
]
