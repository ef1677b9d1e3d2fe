"""Scores perception and driving models by the official benchmark protocols.

The names below are imported on first use, so that `import highbeam` itself costs nothing.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

from highbeam.moved import MovedModules

if TYPE_CHECKING:
    from highbeam.api import check as check
    from highbeam.api import evaluate as evaluate
    from highbeam.comparisons import compare as compare
    from highbeam.comparisons import rank as rank
    from highbeam.comparisons import reslice as reslice
    from highbeam.pipelines.launch import Submitted as Submitted
    from highbeam.preparation import prepare as prepare
    from highbeam.protocols.av2.evaluator import Av2Evaluator as Av2Evaluator
    from highbeam.protocols.boxes.evaluator import BoxEvaluator as BoxEvaluator
    from highbeam.protocols.nuscenes.evaluator import NuScenesEvaluator as NuScenesEvaluator
    from highbeam.protocols.scannet.evaluator import InstanceEvaluator as InstanceEvaluator
    from highbeam.protocols.shapenetpart.evaluator import PartEvaluator as PartEvaluator
    from highbeam.protocols.waymo.evaluator import WaymoEvaluator as WaymoEvaluator
    from highbeam.schemas.comparison import Comparison as Comparison
    from highbeam.schemas.errors import GateError as GateError
    from highbeam.schemas.errors import HighbeamError as HighbeamError
    from highbeam.schemas.errors import HighbeamWarning as HighbeamWarning
    from highbeam.schemas.errors import InputError as InputError
    from highbeam.schemas.errors import QualityError as QualityError
    from highbeam.schemas.errors import RunError as RunError
    from highbeam.storage.runs import Run as Run
    from highbeam.storage.runs import load_run as load_run

_HOMES = {
    "Av2Evaluator": "protocols.av2.evaluator",
    "BoxEvaluator": "protocols.boxes.evaluator",
    "Comparison": "schemas.comparison",
    "GateError": "schemas.errors",
    "HighbeamError": "schemas.errors",
    "HighbeamWarning": "schemas.errors",
    "InputError": "schemas.errors",
    "InstanceEvaluator": "protocols.scannet.evaluator",
    "NuScenesEvaluator": "protocols.nuscenes.evaluator",
    "PartEvaluator": "protocols.shapenetpart.evaluator",
    "QualityError": "schemas.errors",
    "Run": "storage.runs",
    "RunError": "schemas.errors",
    "Submitted": "pipelines.launch",
    "WaymoEvaluator": "protocols.waymo.evaluator",
    "check": "api",
    "compare": "comparisons",
    "evaluate": "api",
    "load_run": "storage.runs",
    "prepare": "preparation",
    "rank": "comparisons",
    "reslice": "comparisons",
}
__all__ = list(_HOMES)

sys.meta_path.append(MovedModules())


def __dir__() -> list[str]:
    return __all__


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return import_module("importlib.metadata").version("highbeam")
    if name not in _HOMES:
        raise AttributeError(f"module 'highbeam' has no attribute {name!r}")
    return getattr(import_module(f"highbeam.{_HOMES[name]}"), name)
