"""A stand-in for the nuScenes devkit's `DetectionEval`, so that its callers change only an import.

It does not plot, and it holds no boxes: `gt_boxes`, `pred_boxes` and `evaluate()` are left out.
"""

import json
import os
import sys
from dataclasses import dataclass
from tempfile import TemporaryDirectory
from typing import Any

from highbeam import api
from highbeam.reports.nuscenes.devkit_files import CONFIG_KEYS, DETAILS, SUMMARY
from highbeam.reports.terminal import format_failures
from highbeam.schemas.errors import InputError
from highbeam.schemas.nuscenes.settings import NuScenesSettings
from highbeam.storage import files

__all__ = ["DetectionEval", "NuScenes", "NuScenesEval", "config_factory"]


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

    @property
    def class_names(self) -> list[str]:
        return list(self.class_range)

    def serialize(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in CONFIG_KEYS}


def config_factory(configuration_name: str) -> DetectionConfig:
    """The devkit's one detection configuration."""
    if configuration_name != "detection_cvpr_2019":
        raise InputError(f"Unknown configuration {configuration_name!r}: use detection_cvpr_2019.")
    return DetectionConfig(**NuScenesSettings().model_dump(mode="json", include=set(CONFIG_KEYS)))


class DetectionEval:
    """`nusc` needs only a `dataroot` and a `version`. It and `config` may be the devkit's own."""

    def __init__(
        self,
        nusc: Any,
        config: Any,
        result_path: str,
        eval_set: str,
        output_dir: str | None = None,
        verbose: bool = True,
    ) -> None:
        self.nusc, self.cfg, self.verbose = nusc, config, verbose
        self.result_path, self.eval_set, self.output_dir = result_path, eval_set, output_dir

    def main(self, plot_examples: int = 0, render_curves: bool = True) -> dict[str, Any]:
        """Writes the devkit's two files and returns its summary.

        In place of its plots, `render_curves` or `plot_examples` add highbeam's `report.html`.
        """
        with TemporaryDirectory(prefix="highbeam-") as folder:
            run = api.evaluate(
                "nuscenes",
                truth=files.join(os.fspath(self.nusc.dataroot), self.nusc.version),
                predictions=self.result_path,
                split=self.eval_set,
                settings=self.cfg.serialize(),
                output=folder,
            )
            names = [SUMMARY, DETAILS, *["report.html"] * bool(render_curves or plot_examples)]
            contents = {name: files.read_bytes(files.join(folder, name)) for name in names}
            if self.verbose and (warnings := format_failures(run.checks())):
                print(warnings, file=sys.stderr)
        if self.output_dir is not None:
            for name, content in contents.items():
                files.write(files.join(os.fspath(self.output_dir), name), content)
        print(run.manifest.summary)
        summary: dict[str, Any] = json.loads(contents[SUMMARY])
        # In memory the devkit's thresholds are numbers, and only its file has them as text.
        summary["label_aps"] = {
            name: {float(threshold): ap for threshold, ap in aps.items()}
            for name, aps in summary["label_aps"].items()
        }
        return summary


NuScenesEval = DetectionEval
