"""Scores perception and driving models by the official benchmark protocols.

The names below are imported on first use, so that `import highbeam` itself costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from highbeam.api import check as check
    from highbeam.api import evaluate as evaluate
    from highbeam.readers.runs import Run as Run
    from highbeam.readers.runs import load_run as load_run
    from highbeam.schemas.errors import GateError as GateError
    from highbeam.schemas.errors import HighbeamError as HighbeamError
    from highbeam.schemas.errors import InputError as InputError
    from highbeam.schemas.errors import QualityError as QualityError
    from highbeam.schemas.errors import RunError as RunError

_HOMES = {
    "GateError": "schemas.errors",
    "HighbeamError": "schemas.errors",
    "InputError": "schemas.errors",
    "QualityError": "schemas.errors",
    "Run": "readers.runs",
    "RunError": "schemas.errors",
    "check": "api",
    "evaluate": "api",
    "load_run": "readers.runs",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'highbeam' has no attribute {name!r}")
    return getattr(import_module(f"highbeam.{_HOMES[name]}"), name)
