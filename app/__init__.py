"""Scores perception and driving models by the official benchmark protocols.

The names below are imported on first use, so that `import highbeam` itself costs nothing.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from highbeam.api import check as check
    from highbeam.api import evaluate as evaluate
    from highbeam.comparisons import compare as compare
    from highbeam.evaluators.boxes import BoxEvaluator as BoxEvaluator
    from highbeam.evaluators.instances import InstanceEvaluator as InstanceEvaluator
    from highbeam.evaluators.nuscenes import NuScenesEvaluator as NuScenesEvaluator
    from highbeam.evaluators.parts import PartEvaluator as PartEvaluator
    from highbeam.pipelines.launch import Submitted as Submitted
    from highbeam.preparation import prepare as prepare
    from highbeam.readers.runs import Run as Run
    from highbeam.readers.runs import load_run as load_run
    from highbeam.schemas.comparison import Comparison as Comparison
    from highbeam.schemas.errors import GateError as GateError
    from highbeam.schemas.errors import HighbeamError as HighbeamError
    from highbeam.schemas.errors import InputError as InputError
    from highbeam.schemas.errors import QualityError as QualityError
    from highbeam.schemas.errors import RunError as RunError

_HOMES = {
    "BoxEvaluator": "evaluators.boxes",
    "Comparison": "schemas.comparison",
    "GateError": "schemas.errors",
    "HighbeamError": "schemas.errors",
    "InputError": "schemas.errors",
    "InstanceEvaluator": "evaluators.instances",
    "NuScenesEvaluator": "evaluators.nuscenes",
    "PartEvaluator": "evaluators.parts",
    "QualityError": "schemas.errors",
    "Run": "readers.runs",
    "RunError": "schemas.errors",
    "Submitted": "pipelines.launch",
    "check": "api",
    "compare": "comparisons",
    "evaluate": "api",
    "load_run": "readers.runs",
    "prepare": "preparation",
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("highbeam")
    if name not in _HOMES:
        raise AttributeError(f"module 'highbeam' has no attribute {name!r}")
    return getattr(import_module(f"highbeam.{_HOMES[name]}"), name)
