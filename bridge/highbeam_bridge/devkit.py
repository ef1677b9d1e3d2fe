"""Stand-ins for the nuScenes devkit's two evaluators, so that their callers change only an import.

They do not plot, and they hold no boxes. Code that would change the figures through `evaluate` or
the boxes is refused, since it could only be ignored.
"""

from __future__ import annotations

import json
import math
import os
from collections.abc import Callable, Iterable, KeysView, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, ClassVar, NoReturn

from .errors import InputError
from .runs import PathLike, evaluate

__all__ = [
    "DetectionConfig",
    "DetectionEval",
    "NuScenes",
    "NuScenesEval",
    "TrackingConfig",
    "TrackingEval",
    "config_factory",
]

SUMMARY, DETAILS = "metrics_summary.json", "metrics_details.json"

_CLASSES_BY_RANGE_M = {
    50.0: ("car", "truck", "bus", "trailer", "construction_vehicle"),
    40.0: ("pedestrian", "motorcycle", "bicycle"),
    30.0: ("traffic_cone", "barrier"),
}
_UNTRACKED = ("construction_vehicle", "traffic_cone", "barrier")
_WORST = {
    **dict.fromkeys(("amota", "recall", "motar", "mota", "mt", "tp"), 0.0),
    **dict.fromkeys(("amotp", "motp"), 2.0),
    **dict.fromkeys(("tid", "lgd"), 20.0),
    **dict.fromkeys(("ml", "gt", "fp", "fn", "ids", "frag"), -1.0),
    "faf": 500.0,
}
_NO_BOXES = (
    "highbeam scores files in one pass, so this stand-in has no `{name}` to use or replace. "
    "Call main() for the figures. To score other samples, give a file of their tokens as eval_set, "
    "and for other classes set the configuration's class_names. To score other boxes, write them "
    "to files, such as {example}, and give those to evaluate({benchmark!r}, "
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


@dataclass
class TrackingConfig:
    tracking_names: list[str]
    pretty_tracking_names: dict[str, str]
    tracking_colors: dict[str, str]
    class_range: dict[str, float]
    dist_fcn: str
    dist_th_tp: float
    min_recall: float
    max_boxes_per_sample: int
    metric_worst: dict[str, float]
    num_thresholds: int

    def __post_init__(self) -> None:
        self.class_names = sorted(self.class_range)

    def serialize(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(TrackingConfig)}

    @classmethod
    def deserialize(cls, content: Mapping[str, Any]) -> TrackingConfig:
        return cls(*(content[field.name] for field in fields(TrackingConfig)))


def _center_distance(gt_box: Any, pred_box: Any) -> float:
    return math.dist(gt_box.translation[:2], pred_box.translation[:2])


def config_factory(configuration_name: str) -> Any:
    """The devkit's `DetectionConfig` or `TrackingConfig` of this name."""
    ranges = {name: m for m, names in _CLASSES_BY_RANGE_M.items() for name in names}
    if configuration_name == "detection_cvpr_2019":
        return DetectionConfig(
            class_range=ranges,
            dist_fcn="center_distance",
            dist_ths=[0.5, 1.0, 2.0, 4.0],
            dist_th_tp=2.0,
            min_recall=0.1,
            min_precision=0.1,
            max_boxes_per_sample=500,
            mean_ap_weight=5.0,
        )
    if configuration_name == "tracking_nips_2019":
        tracked = {name: m for name, m in ranges.items() if name not in _UNTRACKED}
        return TrackingConfig(
            tracking_names=sorted(tracked),
            pretty_tracking_names={},
            tracking_colors={},
            class_range=tracked,
            dist_fcn="center_distance",
            dist_th_tp=2.0,
            min_recall=0.1,
            max_boxes_per_sample=500,
            metric_worst=dict(_WORST),
            num_thresholds=40,
        )
    raise InputError(
        f"Unknown configuration {configuration_name!r}: use detection_cvpr_2019 or "
        "tracking_nips_2019."
    )


class _Absent:
    """A member of the devkit's class, which says what to do instead when it is read or set."""

    def __set_name__(self, owner: type[StandIn], name: str) -> None:
        self.message = _NO_BOXES.format(name=name, example=owner.BOXES, benchmark=owner.BENCHMARK)

    def __get__(self, evaluation: StandIn | None, _: type) -> _Absent:
        if evaluation is None:
            return self
        raise AttributeError(self.message)

    def __set__(self, evaluation: StandIn, _: object) -> None:
        evaluation._refuse(self.message)


class StandIn:
    """`cfg` may be the devkit's own. `run_dir` keeps highbeam's run folder, in place of another."""

    BENCHMARK: ClassVar[str]
    BOXES: ClassVar[str]

    cfg: Any
    result_path: str
    eval_set: str
    output_dir: str | None
    verbose: bool
    run_dir: PathLike | None = None

    def _run(self, truth: str, settings: dict[str, Any], *, report: bool) -> dict[str, Any]:
        """Writes the devkit's two files and returns its summary."""
        self._require_no_override()
        with TemporaryDirectory(prefix="highbeam-") as scratch:
            folder = scratch if self.run_dir is None else os.fspath(self.run_dir)
            printed = self._score(
                truth=truth,
                predictions=self.result_path,
                split=self.eval_set,
                settings=settings,
                output=folder,
                overwrite=True,
            )
            names = [SUMMARY, DETAILS, *["report.html"] * report]
            contents = {name: self._read(os.path.join(folder, name)) for name in names}
        if self.output_dir is not None:
            for name, content in contents.items():
                self._write(os.path.join(self.output_dir, name), content)
        print(printed)
        summary: dict[str, Any] = json.loads(contents[SUMMARY])
        return summary

    def _require_no_override(self) -> None:
        own = type(self)
        for name, member in (each for base in own.__mro__ for each in vars(base).items()):
            if isinstance(member, _Absent) and getattr(own, name) is not member:
                self._refuse(f"{own.__name__} overrides `{name}`. {member.message}")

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
        return evaluate(self.BENCHMARK, **arguments).summary

    def _read(self, path: str) -> bytes:
        return Path(path).expanduser().read_bytes()

    def _write(self, path: str, content: bytes) -> None:
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)

    def _refuse(self, message: str) -> NoReturn:
        raise InputError(message)


class DetectionEval(StandIn):
    """`nusc` needs only a `dataroot` and a `version`, and may be the devkit's own."""

    BENCHMARK, BOXES = "nuscenes", "gt_boxes.serialize() as JSON"
    evaluate, gt_boxes, pred_boxes = _Absent(), _Absent(), _Absent()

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
        """In place of the plots, `render_curves` or `plot_examples` add highbeam's report."""
        truth = os.path.join(self.nusc.dataroot, self.nusc.version)
        summary = self._run(truth, self._settings(), report=bool(render_curves or plot_examples))
        # In memory the devkit's thresholds are numbers, and only its file has them as text.
        summary["label_aps"] = {
            name: {float(threshold): ap for threshold, ap in aps.items()}
            for name, aps in summary["label_aps"].items()
        }
        return summary


class TrackingEval(StandIn):
    """`render_classes` is taken and not used: the report draws the worst tracks of all classes."""

    BENCHMARK, BOXES = "nuscenes-tracking", "flat tables"
    evaluate, tracks_gt, tracks_pred = _Absent(), _Absent(), _Absent()

    def __init__(
        self,
        config: Any,
        result_path: str,
        eval_set: str,
        output_dir: str | None,
        nusc_version: str,
        nusc_dataroot: str,
        verbose: bool = True,
        render_classes: list[str] | None = None,
        *,
        run_dir: PathLike | None = None,
    ) -> None:
        self.cfg, self.verbose, self.render_classes = config, verbose, render_classes
        self.result_path, self.eval_set = result_path, eval_set
        self.output_dir, self.run_dir = output_dir, run_dir
        self._truth = os.path.join(nusc_dataroot, nusc_version)

    def main(self, render_curves: bool = True) -> dict[str, Any]:
        """In place of the plots, `render_curves` adds highbeam's report."""
        settings = self._settings()
        settings["tracking_names"] = list(settings["class_range"])
        return self._run(self._truth, settings, report=bool(render_curves))


NuScenesEval = DetectionEval
