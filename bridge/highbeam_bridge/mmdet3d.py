"""Metrics for mmdetection3d 1.x that log the stock metrics' keys, and keep each run's folder.

Importing this module registers them, which a config does through `custom_imports`.
"""

from __future__ import annotations

import shutil
import traceback
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from mmdet3d.evaluation import KittiMetric, NuScenesMetric, WaymoMetric
from mmdet3d.registry import METRICS
from mmdet3d.structures import LiDARInstance3DBoxes
from mmengine.dist import is_main_process
from mmengine.evaluator import BaseMetric
from mmengine.logging import MessageHub, MMLogger
from pyquaternion import Quaternion

from . import lidar_boxes, waymo
from .command import find_command
from .devkit import DETAILS, SUMMARY
from .errors import HighbeamError, InputError, RunError
from .kitti import evaluate_as_mmdet3d
from .runs import PathLike, Run, evaluate_quietly

__all__ = ["HighbeamKittiMetric", "HighbeamNuScenesMetric", "HighbeamWaymoMetric"]

_SPLITS = {"v1.0-mini": "mini_val", "v1.0-trainval": "val"}
_BOXES_3D = "pred_instances_3d"


class _HighbeamMetric(BaseMetric):
    """Stands before a stock metric. Each run is kept below `run_dir`, by default beside the log."""

    def __init__(self, *args: Any, run_dir: PathLike | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.run_dir = run_dir
        self._warned: set[str] = set()
        if is_main_process() and not self.format_only:
            find_command()  # A missing highbeam fails now, and not after the first epoch.

    def compute_metrics(self, results: list[Any]) -> dict[str, Any]:
        """The other ranks are waiting for what this returns, so a failure is returned too."""
        try:
            return dict(super().compute_metrics(results))
        except HighbeamError as error:
            return {"failure": error}
        except Exception:
            return {"failure": RunError(f"The evaluation failed.\n{traceback.format_exc()}")}

    def evaluate(self, size: int) -> dict[str, Any]:
        metrics: dict[str, Any] = super().evaluate(size)
        for value in metrics.values():
            if isinstance(value, HighbeamError):
                if is_main_process():  # A traceback does not reach the log file.
                    MMLogger.get_current_instance().error(f"highbeam: {value}")
                raise value
        return metrics

    def _new_run_folder(self) -> Path:
        """Named for the epoch and the iteration, as checkpoints are. It replaces no other run."""
        log, hub = MMLogger.get_current_instance().log_file, MessageHub.get_current_instance()
        parent = Path(self.run_dir or Path(log or "").parent / "highbeam_runs")
        done = {unit: hub.get_info(unit) for unit in ("epoch", "iter")}
        name = "_".join(f"{unit}_{n + 1}" for unit, n in done.items() if n is not None) or "test"
        folders = (parent / (name if n == 1 else f"{name}-{n}") for n in count(1))
        return next(folder for folder in folders if not folder.exists())

    def _log(self, folder: Path, warnings: Mapping[str, str]) -> None:
        """Each check warns once in a training run, and not after every epoch."""
        logger = MMLogger.get_current_instance()
        for check, message in warnings.items():
            if check not in self._warned:
                self._warned.add(check)
                logger.warning(f"highbeam: {message}")
        logger.info(f"highbeam's run is in {folder}")


class HighbeamNuScenesMetric(_HighbeamMetric, NuScenesMetric):
    """`truth` stands for the tables in `data_root`: a folder of `highbeam prepare` is faster.

    `settings` are highbeam's own. The devkit's stay with `eval_version`, since the stock metric
    filters by them too.
    """

    def __init__(
        self,
        *args: Any,
        truth: PathLike | None = None,
        settings: Mapping[str, Any] | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        self.truth, self.settings = truth, dict(settings or {})
        for key in self.settings:
            if key.partition(".")[0] in self.eval_detection_configs.serialize():
                raise InputError(f"{key} comes from eval_version. Leave it out of settings.")

    def format_results(
        self, results: list[Any], classes: Sequence[str], jsonfile_prefix: str | None = None
    ) -> Any:
        """The stock method moves one box at a time. It is left the files that were asked for."""
        in_lidar_frame = isinstance(results[0][_BOXES_3D]["bboxes_3d"], LiDARInstance3DBoxes)
        if jsonfile_prefix is not None or not in_lidar_frame:
            return super().format_results(results, classes, jsonfile_prefix)
        scratch = TemporaryDirectory(prefix="highbeam-")
        table, rows = Path(scratch.name, "results.csv"), self._rows(results, classes)
        path = lidar_boxes.write_table(table, lidar_boxes.PREDICTION_COLUMNS, rows)
        return {_BOXES_3D: path}, scratch

    def _rows(self, results: list[Any], classes: Sequence[str]) -> Iterator[Sequence[Any]]:
        ranges = np.array([self.eval_detection_configs.class_range[name] for name in classes])
        for result in results:
            info, found = self.data_infos[result["sample_idx"]], result[_BOXES_3D]
            lidar_to_ego = _rigid(info["lidar_points"]["lidar2ego"])
            held, labels = found["bboxes_3d"], found["labels_3d"].numpy()
            boxes = np.zeros((len(held), 9))
            boxes[:, :3] = held.gravity_center.numpy()
            boxes[:, 3 : held.box_dim] = held.tensor[:, 3:9].numpy()
            # Deliberate: the stock metric drops boxes by their range in the vehicle's tilted frame.
            kept = ~(np.hypot(*lidar_boxes.moved(boxes, lidar_to_ego).T[:2]) > ranges[labels])
            yield from lidar_boxes.prediction_rows(
                info["token"],
                boxes[kept],
                [classes[label] for label in labels[kept]],
                np.array(found["scores_3d"].tolist())[kept],
                _rigid(info["ego2global"]) @ lidar_to_ego,
            )

    def nus_evaluate(
        self,
        result_dict: Mapping[str, str],
        metric: str = "bbox",
        classes: Sequence[str] = (),
        logger: Any = None,
    ) -> dict[str, float]:
        figures = {}
        for name, path in result_dict.items():
            folder = self._new_run_folder()
            run = evaluate_quietly(
                "nuscenes",
                folder,
                {**self.eval_detection_configs.serialize(), **self.settings},
                truth=self.truth or Path(self.data_root, self.version),
                predictions=path,
                split=_SPLITS[self.version],
            )
            self._log(folder, run.warnings)
            for file in (SUMMARY, DETAILS):
                shutil.copy(folder / file, Path(path).parent)
            figures.update({f"{name}_NuScenes/{k}": v for k, v in self._figures(run, classes)})
        return figures

    def _figures(self, run: Run, classes: Sequence[str]) -> Iterator[tuple[str, float]]:
        """The stock metric rounds all but NDS and mAP."""
        summary = run.read_json(SUMMARY)
        for name in classes:
            aps, errors = summary["label_aps"][name], summary["label_tp_errors"][name]
            yield from ((f"{name}_AP_dist_{m}", round(ap, 4)) for m, ap in aps.items())
            yield from ((f"{name}_{kind}", round(error, 4)) for kind, error in errors.items())
        for kind, error in summary["tp_errors"].items():
            yield self.ErrNameMapping[kind], round(error, 4)
        yield from (("NDS", summary["nd_score"]), ("mAP", summary["mean_ap"]))


def _rigid(matrix: Any) -> Any:
    """Infos hold poses in float32. The stock metric squares them up by way of a quaternion."""
    matrix = np.array(matrix)
    rotation = Quaternion(matrix=matrix, rtol=1e-5, atol=1e-7)
    return lidar_boxes.pose(rotation.elements, matrix[:3, 3])


class HighbeamKittiMetric(_HighbeamMetric, KittiMetric):
    def kitti_evaluate(
        self,
        results_dict: Mapping[str, Any],
        gt_annos: Sequence[Any],
        metric: str | None = None,
        classes: Sequence[str] = (),
        logger: Any = None,
    ) -> dict[str, float]:
        figures = {}
        for name, detections in results_dict.items():
            in_3d = name != "pred_instances" and metric != "img_bbox"
            folder, kinds = self._new_run_folder(), ["bbox", "bev", "3d"] if in_3d else ["bbox"]
            text, found, warnings = evaluate_as_mmdet3d(
                gt_annos, detections, classes, kinds, folder
            )
            MMLogger.get_current_instance().info(f"Results of {name}:\n{text}")
            self._log(folder, warnings)
            figures.update({f"{name}/{key}": round(value, 4) for key, value in found.items()})
        return figures


class HighbeamWaymoMetric(_HighbeamMetric, WaymoMetric):
    """It needs neither Waymo's package nor the compiled tool, and has no camera-only metric."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        if self.metrics != ["mAP"]:
            raise InputError(f"The metrics are {self.metrics}, and highbeam scores only 'mAP'.")

    def format_results(self, results: Sequence[Mapping[str, Any]], result_prefix: str) -> None:
        Path(result_prefix).parent.mkdir(parents=True, exist_ok=True)
        with open(f"{result_prefix}.bin", "wb") as file:
            for each in results:
                boxes = np.array(each["bboxes_3d"][:, :7])
                boxes[:, 2] += boxes[:, 5] / 2
                names = np.asarray(self.classes)[each["labels_3d"].astype(int)]
                frame = each["context_name"], each["timestamp"]
                file.write(waymo.encode_frame(*frame, boxes, names, scores=each["scores_3d"]))

    def waymo_evaluate(
        self, result_prefix: str, metric: str | None = None, logger: Any = None
    ) -> dict[str, float]:
        folder, predictions = self._new_run_folder(), f"{result_prefix}.bin"
        run = evaluate_quietly("waymo", folder, truth=self.waymo_bin_file, predictions=predictions)
        MMLogger.get_current_instance().info((folder / waymo.OFFICIAL_OUTPUT).read_text("utf-8"))
        self._log(folder, run.warnings)
        figures = {}
        for name, level, kind in product((*waymo.TYPES, "Overall"), (1, 2), ("ap", "aph")):
            key = f"m{kind}_l{level}" if name == "Overall" else f"{kind}_l{level}_{name.lower()}"
            figures[f"{name}/L{level} m{kind.upper()}"] = float(f"{run.metrics[key]:g}")
        return figures


METRICS.register_module(module=HighbeamWaymoMetric)
METRICS.register_module(module=HighbeamNuScenesMetric)
METRICS.register_module(module=HighbeamKittiMetric)
