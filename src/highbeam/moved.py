"""The first release's module names, which the evaluators in users' checkpoints refer to."""

from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "highbeam.evaluators.boxes": "boxes.evaluator",
    "highbeam.evaluators.instances": "scannet.evaluator",
    "highbeam.evaluators.nuscenes": "nuscenes.evaluator",
    "highbeam.evaluators.parts": "shapenetpart.evaluator",
    "highbeam.metrics.instances.overlaps": "scannet.overlaps",
    "highbeam.metrics.parts.shapes": "shapenetpart.shapes",
    "highbeam.schemas.boxes": "boxes.settings",
    "highbeam.schemas.nuscenes.settings": "nuscenes.settings",
    "highbeam.schemas.scannet": "scannet.settings",
    "highbeam.schemas.shapenetpart": "shapenetpart.settings",
}


class MovedModules:
    """An import hook, asked last. It answers for those names and their packages alone."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        if any(f"{old}.".startswith(f"{name}.") for old in _MOVED):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        if home := _MOVED.get(module.__name__):
            members = vars(import_module(f"highbeam.protocols.{home}"))
            vars(module).update({k: v for k, v in members.items() if isinstance(v, type)})
