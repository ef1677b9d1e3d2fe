"""A stand-in for the nuScenes devkit's `DetectionEval`, so that its callers change only an import.

It does not plot, and it holds no boxes. Code that would change the figures through `evaluate`,
`gt_boxes` or `pred_boxes` is refused, since it could only be ignored.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterable, KeysView, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NoReturn

from .errors import InputError
from .runs import PathLike, evaluate

__all__ = ["DetectionConfig", "DetectionEval", "NuScenes", "NuScenesEval", "config_factory"]

SUMMARY, DETAILS = "metrics_summary.json", "metrics_details.json"

_CLASSES_BY_RANGE_M = {
    50.0: ("car", "truck", "bus", "trailer", "construction_vehicle"),
    40.0: ("pedestrian", "motorcycle", "bicycle"),
    30.0: ("traffic_cone", "barrier"),
}
_NO_BOXES = (
    "highbeam scores files in one pass, so this DetectionEval has no `{}` to use or replace. "
    "Call main() for the figures. To score other samples, give a file of their tokens as eval_set, "
    "and for other classes set the configuration's class_names. To score other boxes, write them "
    "to files, such as gt_boxes.serialize() as JSON, and give those to evaluate('nuscenes', "
    "truth=, predictions=, output=). For other matching rules, keep the devkit's class."
)


@dataclass(frozen=True)
class NuScenes:
    """Takes the arguments of the devkit's class of this name, and loads nothing."""

    version: str = "v1.0-mini"
    dataroot: str = "/data/sets/nuscenes"
    verbose: bool = True
    map_resolution: float = 0.1


@dataclass
class DetectionConfig:
    class_range: dict[str, float]
    dist_fcn: str
    dist_ths: list[float]
    dist_th_tp: float
    min_recall: float
    min_precision: float
    max_boxes_per_sample: int
    mean_ap_weight: float

    def __post_init__(self) -> None:
        self._class_names: list[str] | None = None

    @property
    def class_names(self) -> list[str]:
        """The classes that are scored. Until it is set, those of `class_range`."""
        return list(self.class_range) if self._class_names is None else self._class_names

    @class_names.setter
    def class_names(self, names: Iterable[str]) -> None:
        self._class_names = list(names)

    @property
    def dist_fcn_callable(self) -> Callable[[Any, Any], float]:
        """For callers that match the devkit's boxes themselves. highbeam does not call it."""
        if self.dist_fcn != "center_distance":
            raise InputError(f"Unknown dist_fcn {self.dist_fcn!r}: use center_distance.")
        return _center_distance

    def serialize(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(DetectionConfig)}

    @classmethod
    def deserialize(cls, content: Mapping[str, Any]) -> DetectionConfig:
        return cls(*(content[field.name] for field in fields(DetectionConfig)))


def _center_distance(gt_box: Any, pred_box: Any) -> float:
    return math.dist(gt_box.translation[:2], pred_box.translation[:2])


def config_factory(configuration_name: str) -> DetectionConfig:
    """The devkit's one detection configuration."""
    if configuration_name != "detection_cvpr_2019":
        raise InputError(f"Unknown configuration {configuration_name!r}: use detection_cvpr_2019.")
    return DetectionConfig(
        class_range={name: m for m, names in _CLASSES_BY_RANGE_M.items() for name in names},
        dist_fcn="center_distance",
        dist_ths=[0.5, 1.0, 2.0, 4.0],
        dist_th_tp=2.0,
        min_recall=0.1,
        min_precision=0.1,
        max_boxes_per_sample=500,
        mean_ap_weight=5.0,
    )


class _Absent:
    """A member of the devkit's class, which says what to do instead when it is read or set."""

    def __set_name__(self, _: type, name: str) -> None:
        self.message = _NO_BOXES.format(name)

    def __get__(self, evaluation: DetectionEval | None, _: type) -> _Absent:
        if evaluation is None:
            return self
        raise AttributeError(self.message)

    def __set__(self, evaluation: DetectionEval, _: object) -> None:
        evaluation._refuse(self.message)


class DetectionEval:
    """`nusc` needs only a `dataroot` and a `version`. It and `config` may be the devkit's own.

    `run_dir` keeps highbeam's run folder there, in place of an earlier run.
    """

    evaluate, gt_boxes, pred_boxes = _Absent(), _Absent(), _Absent()
    run_dir: PathLike | None = None

    def __init__(
        self,
        nusc: Any,
        config: Any,
        result_path: str,
        eval_set: str,
        output_dir: str | None = None,
        verbose: bool = True,
        *,
        run_dir: PathLike | None = None,
    ) -> None:
        self.nusc, self.cfg, self.verbose = nusc, config, verbose
        self.result_path, self.eval_set = result_path, eval_set
        self.output_dir, self.run_dir = output_dir, run_dir

    def main(self, plot_examples: int = 0, render_curves: bool = True) -> dict[str, Any]:
        """Writes the devkit's two files and returns its summary.

        In place of its plots, `render_curves` or `plot_examples` add highbeam's `report.html`.
        """
        for name in ("evaluate", "gt_boxes", "pred_boxes"):
            if not isinstance(getattr(type(self), name), _Absent):
                self._refuse(f"{type(self).__name__} overrides `{name}`. {_NO_BOXES.format(name)}")
        with TemporaryDirectory(prefix="highbeam-") as scratch:
            folder = scratch if self.run_dir is None else os.fspath(self.run_dir)
            printed = self._score(
                truth=os.path.join(self.nusc.dataroot, self.nusc.version),
                predictions=self.result_path,
                split=self.eval_set,
                settings=self._settings(),
                output=folder,
                overwrite=True,
            )
            names = [SUMMARY, DETAILS, *["report.html"] * bool(render_curves or plot_examples)]
            contents = {name: self._read(os.path.join(folder, name)) for name in names}
        if self.output_dir is not None:
            for name, content in contents.items():
                self._write(os.path.join(self.output_dir, name), content)
        print(printed)
        summary: dict[str, Any] = json.loads(contents[SUMMARY])
        # In memory the devkit's thresholds are numbers, and only its file has them as text.
        summary["label_aps"] = {
            name: {float(threshold): ap for threshold, ap in aps.items()}
            for name, aps in summary["label_aps"].items()
        }
        return summary

    def _settings(self) -> dict[str, Any]:
        """The devkit scores and averages over `class_names`, which `serialize` leaves out."""
        settings = self.cfg.serialize()
        ranges = settings["class_range"]
        names = getattr(self.cfg, "class_names", ranges)
        if unknown := [name for name in names if name not in ranges]:
            # The devkit's own object keeps the keys of a `class_range` that has been replaced.
            if not isinstance(names, KeysView):
                self._refuse(f"class_names has {unknown[0]!r}. Give it a range in class_range.")
            names = ranges
        return {**settings, "class_range": {name: ranges[name] for name in names}}

    # `highbeam.devkit` replaces these four, to work in its own process and with buckets.

    def _score(self, **arguments: Any) -> str:
        """Writes the run folder and shows the warnings. Gives the text to print."""
        return evaluate("nuscenes", **arguments).summary

    def _read(self, path: str) -> bytes:
        return Path(path).expanduser().read_bytes()

    def _write(self, path: str, content: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    def _refuse(self, message: str) -> NoReturn:
        raise InputError(message)


NuScenesEval = DetectionEval
