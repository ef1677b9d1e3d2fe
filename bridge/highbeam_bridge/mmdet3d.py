"""Metrics for mmdetection3d 1.x that log the stock metrics' keys, and keep each run's folder.

Importing this module registers them, which a config does through `custom_imports`. Where highbeam
gives no result, the stock metric takes over, so a training stops only where that one would stop it.
"""

from __future__ import annotations

import shutil
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import wraps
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
from .devkit import DETAILS, SUMMARY, score_as_the_devkit
from .errors import HighbeamError, InputError, RunError
from .kitti import evaluate_as_mmdet3d
from .runs import PathLike, Run

__all__ = ["HighbeamKittiMetric", "HighbeamNuScenesMetric", "HighbeamWaymoMetric"]

_SPLITS = {"v1.0-mini": "mini_val", "v1.0-trainval": "val"}
_BOXES_3D = "pred_instances_3d"
_WAYMO_BEFORE_1_4 = issubclass(WaymoMetric, KittiMetric)


def _unless_stock(method: Callable[..., Any]) -> Callable[..., Any]:
    """Marks an override that gives way to the stock method while the stock metric takes over."""

    @wraps(method)
    def either(self: _HighbeamMetric, *args: Any, **kwargs: Any) -> Any:
        if self._stock_takes_over:
            return getattr(super(_HighbeamMetric, self), method.__name__)(*args, **kwargs)
        return method(self, *args, **kwargs)

    return either


class _HighbeamMetric(BaseMetric):
    """Stands before a stock metric. Each run is kept below `run_dir`, by default beside the log."""

    def __init__(self, *args: Any, run_dir: PathLike | None = None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.run_dir = run_dir
        self._warned: set[str] = set()
        self._stock_takes_over = False
        if is_main_process() and not self.format_only:
            find_command()  # A missing highbeam fails now, and not after the first epoch.

    def compute_metrics(self, results: list[Any]) -> dict[str, Any]:
        """The other ranks are waiting for what this returns, so a failure is returned too."""
        try:
            return dict(super().compute_metrics(results))
        except HighbeamError as error:
            failure = error
        except Exception:
            failure = RunError(f"The evaluation failed.\n{traceback.format_exc()}")
        logger = MMLogger.get_current_instance()
        logger.error(f"highbeam gave no result, so the stock metric takes over. {failure}")
        self._stock_takes_over = True
        try:
            return dict(super().compute_metrics(results))
        except Exception:
            logger.error(f"The stock metric failed too.\n{traceback.format_exc()}")
            return {"failure": failure}
        finally:
            self._stock_takes_over = False

    def evaluate(self, size: int) -> dict[str, Any]:
        metrics: dict[str, Any] = super().evaluate(size)
        for value in metrics.values():
            if isinstance(value, HighbeamError):
                raise value
        return metrics

    def _new_run_folder(self) -> Path:
        """Named for the epoch and the iteration, as checkpoints are. It replaces no other run."""
        log, hub = MMLogger.get_current_instance().log_file, MessageHub.get_current_instance()
        parent = Path(self.run_dir or Path(log or "").parent / "highbeam_runs")
        done = {unit: hub.runtime_info.get(unit) for unit in ("epoch", "iter")}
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
        logger.info(
            f"highbeam's {'partial run' if 'partial' in warnings else 'run'} is in {folder}"
        )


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

    @_unless_stock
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

    @_unless_stock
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
            run = score_as_the_devkit(
                "nuscenes",
                folder,
                {**self.eval_detection_configs.serialize(), "partial_split": True, **self.settings},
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
            yield self.ErrNameMapping[kind], round(_number(error), 4)
        yield from (("NDS", _number(summary["nd_score"])), ("mAP", summary["mean_ap"]))
        if run.partial:
            yield "partial", 1.0


def _number(figure: float | None) -> float:
    """A figure that the truth cannot support is null, and mmengine logs only numbers."""
    return np.nan if figure is None else figure


def _rigid(matrix: Any) -> Any:
    """Infos hold poses in float32. The stock metric squares them up by way of a quaternion."""
    matrix = np.array(matrix)
    rotation = Quaternion(matrix=matrix, rtol=1e-5, atol=1e-7)
    return lidar_boxes.pose(rotation.elements, matrix[:3, 3])


class HighbeamKittiMetric(_HighbeamMetric, KittiMetric):
    @_unless_stock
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
    """highbeam scores `mAP`, and leaves the camera-only `LET_mAP` to the stock metric."""

    @_unless_stock
    def format_results(self, results: Sequence[Any], *args: Any, **kwargs: Any) -> Any:
        """Writes the Objects file, for which the stock method needs Waymo's package."""
        if not _WAYMO_BEFORE_1_4:
            return self._write_objects(results, *args, **kwargs)
        if self.convert_kitti_format or self.idx2metainfo is None:
            # Only the stock method can look the frames up in Waymo's own records.
            return super().format_results(results, *args, **kwargs)
        self._write_objects(
            list(map(self._as_in_1_4, results, self.data_infos)), kwargs["pklfile_prefix"]
        )
        return results, None

    def _as_in_1_4(self, result: Mapping[str, Any], info: Mapping[str, Any]) -> dict[str, Any]:
        found, frame = result[_BOXES_3D], self.idx2metainfo[str(info["sample_idx"])]
        found["bboxes_3d"].limit_yaw(offset=0.5, period=2 * np.pi)
        return {
            "bboxes_3d": found["bboxes_3d"].tensor.numpy().astype(np.float64),
            "scores_3d": found["scores_3d"].numpy(),
            "labels_3d": found["labels_3d"].numpy(),
            "context_name": frame["contextname"],
            "timestamp": frame["timestamp"],
        }

    def _write_objects(self, results: Sequence[Mapping[str, Any]], result_prefix: str) -> None:
        Path(result_prefix).parent.mkdir(parents=True, exist_ok=True)
        with open(f"{result_prefix}.bin", "wb") as file:
            for each in results:
                boxes = np.array(each["bboxes_3d"][:, :7])
                boxes[:, 2] += boxes[:, 5] / 2
                names = np.asarray(self.classes)[each["labels_3d"].astype(int)]
                frame = each["context_name"], each["timestamp"]
                file.write(waymo.encode_predictions(*frame, boxes, names, each["scores_3d"]))

    @_unless_stock
    def waymo_evaluate(
        self, result_prefix: str, metric: str | None = None, logger: Any = None
    ) -> dict[str, float]:
        if metric != "mAP":
            return dict(super().waymo_evaluate(result_prefix, metric, logger))
        folder = self._new_run_folder()
        run = waymo.score_as_the_tool(f"{result_prefix}.bin", self.waymo_bin_file, folder)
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
