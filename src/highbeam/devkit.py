"""The bridge's stand-ins for the nuScenes devkit, scoring in this process."""

import sys
from typing import Any, NoReturn

from highbeam import api
from highbeam.bridge import devkit
from highbeam.bridge.devkit import DetectionConfig, NuScenes, TrackingConfig
from highbeam.reports.terminal import format_failures
from highbeam.schemas.errors import InputError
from highbeam.storage import files

__all__ = [
    "DetectionConfig",
    "DetectionEval",
    "NuScenes",
    "NuScenesEval",
    "TrackingConfig",
    "TrackingEval",
    "config_factory",
]


def config_factory(configuration_name: str) -> Any:
    """The devkit's `DetectionConfig` or `TrackingConfig` of this name."""
    try:
        return devkit.config_factory(configuration_name)
    except ValueError as error:
        raise InputError(str(error)) from None


class _InProcess(devkit.StandIn):
    """Its paths may be in buckets, and its errors are highbeam's own."""

    def _score(self, **arguments: Any) -> str:
        run = api.evaluate(self.BENCHMARK, **arguments)
        if self.verbose and (warnings := format_failures(run.checks())):
            print(warnings, file=sys.stderr)
        return run.manifest.summary

    def _read(self, path: str) -> bytes:
        return files.read_bytes(files.absolute(path))

    def _write(self, path: str, content: bytes) -> None:
        files.write(path, content)

    def _refuse(self, message: str) -> NoReturn:
        raise InputError(message)


class DetectionEval(_InProcess, devkit.DetectionEval):
    """Scores nuScenes detection."""


class TrackingEval(_InProcess, devkit.TrackingEval):
    """Scores nuScenes tracking."""


NuScenesEval = DetectionEval
