"""Stand-ins for the KITTI evaluators of mmdetection3d and OpenPCDet, with no GPU and no Numba.

Both take one mapping of arrays per frame, and report the strict and the loose overlaps.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .errors import InputError
from .kitti_files import NO_ALPHA, Objects
from .runs import PathLike, Run, evaluate_quietly, show_warnings

__all__ = ["get_official_eval_result", "kitti_eval"]

_CLASSES = ("Car", "Pedestrian", "Cyclist")
_FURTHER_CLASSES = {"Van": "Car", "Person_sitting": "Pedestrian", "Truck": "Car"}
"""Those that only OpenPCDet scores, each with the official class whose overlaps it must reach."""
_DIFFICULTIES = ("easy", "moderate", "hard")
_OVERLAPS = ("strict", "loose")
_KINDS = ("bbox", "bev", "3d")
_HIGHBEAM_NAMES = {"bbox": "image", "bev": "bev", "3d": "3d", "aos": "aos"}
_MMDET3D_NAMES = {"3d": "3D", "bev": "BEV", "bbox": "2D"}
_CURVE_FILES = {
    "bbox": "detection",
    "bev": "detection_ground",
    "3d": "detection_3d",
    "aos": "orientation",
}
_SLOTS = 41


def kitti_eval(
    gt_annos: Sequence[Mapping[str, Any]],
    dt_annos: Sequence[Mapping[str, Any]],
    current_classes: Any,
    eval_types: Sequence[str] = _KINDS,
    *,
    run_dir: PathLike | None = None,
) -> tuple[str, dict[str, float]]:
    """The text and dictionary of mmdetection3d 1.x. `run_dir` keeps the run folder."""
    text, figures, warnings = evaluate_as_mmdet3d(
        gt_annos, dt_annos, current_classes, eval_types, run_dir
    )
    show_warnings(warnings.values())
    return text, figures


def evaluate_as_mmdet3d(
    labels: Sequence[Mapping[str, Any]],
    detections: Sequence[Mapping[str, Any]],
    current_classes: Any,
    eval_types: Sequence[str],
    run_dir: PathLike | None,
) -> tuple[str, dict[str, float], dict[str, str]]:
    """`kitti_eval`, which gives its warnings by check and does not show them."""
    classes, kinds = _class_names(current_classes, _CLASSES), [k for k in _KINDS if k in eval_types]
    if not kinds or not set(eval_types) <= set(_HIGHBEAM_NAMES):
        raise InputError(f"eval_types is {eval_types!r}. Give a list of bbox, bev and 3d.")
    scores = _Scores(labels, detections, classes, run_dir, image_only=kinds == ["bbox"])
    oriented = any(np.any(np.asarray(frame["alpha"][:1]) != NO_ALPHA) for frame in labels)
    if "bbox" in kinds and oriented and scores.has_orientation:
        kinds.append("aos")

    lines, figures = [], {}

    def report(title: str, ap: str, by_kind: Mapping[str, Any], subject: str, suffix: str) -> None:
        lines.extend([title, *(_line(kind, ap, by_kind[kind]) for kind in kinds)])
        for (level, difficulty), kind in product(enumerate(_DIFFICULTIES), _MMDET3D_NAMES):
            if kind in kinds:
                key = f"KITTI/{subject}_{_MMDET3D_NAMES[kind]}_{ap}_{difficulty}{suffix}"
                figures[key] = float(by_kind[kind][level])

    for points in (11, 40):
        ap = f"AP{points}"
        lines.append(f"\n----------- {ap} Results ------------\n")
        for name, overlaps in product(classes, _OVERLAPS):
            by_kind = {kind: scores.precisions(name, kind, points, overlaps) for kind in kinds}
            report(f"{name} {ap}@{_caption(name, overlaps)}:", ap, by_kind, name, f"_{overlaps}")
        if len(classes) > 1:
            means = {
                kind: np.mean([scores.precisions(n, kind, points) for n in classes], 0)
                for kind in kinds
            }
            report(f"\nOverall {ap}@{', '.join(_DIFFICULTIES)}:", ap, means, "Overall", "")
    return "\n".join([*lines, ""]), figures, scores.warnings


def get_official_eval_result(
    gt_annos: Sequence[Mapping[str, Any]],
    dt_annos: Sequence[Mapping[str, Any]],
    current_classes: Any,
    PR_detail_dict: dict[str, Any] | None = None,  # noqa: N803 (OpenPCDet's name)
    *,
    run_dir: PathLike | None = None,
) -> tuple[str, dict[str, float]]:
    """The text and dictionary of OpenPCDet. `run_dir` keeps the run folder.

    `PR_detail_dict` receives each kind's curves to six decimals, as (class, difficulty, overlaps,
    41 slots).
    """
    classes = _class_names(current_classes, (*_CLASSES, *_FURTHER_CLASSES))
    scores = _Scores(gt_annos, dt_annos, classes, run_dir, image_only=False)
    show_warnings(scores.warnings.values())
    kinds = [*_KINDS, *["aos"] * scores.has_orientation]
    if PR_detail_dict is not None:
        for kind in kinds:
            curves = [[scores.curves[name, kind, each] for each in _OVERLAPS] for name in classes]
            PR_detail_dict[kind] = np.swapaxes(curves, 1, 2)

    lines: list[str] = []
    figures: dict[str, float] = {}
    for name, overlaps, points in product(classes, _OVERLAPS, (11, 40)):
        lines.append(f"{name} {'AP' if points == 11 else 'AP_R40'}@{_caption(name, overlaps)}:")
        lines += [_line(k, "AP", scores.precisions(name, k, points, overlaps)) for k in kinds]
    for name, kind in product(classes, reversed(kinds)):
        values = scores.precisions(name, kind, 40)
        figures.update(zip(_metric_names(name, kind, 40), values))
    return "\n".join([*lines, ""]), figures


def _class_names(current_classes: Any, known: Sequence[str]) -> list[str]:
    """From names or indices, or from one of them."""
    given = [current_classes] if np.ndim(current_classes) == 0 else list(current_classes)
    names = [dict(enumerate(known)).get(each, each) for each in given]
    if not names or not set(names) <= set(known):
        raise InputError(f"The classes are {given!r}, and KITTI scores {', '.join(known)}.")
    return names


class _Scores:
    """The figures of some classes, from one run, and more for those that are not official."""

    def __init__(
        self,
        labels: Sequence[Mapping[str, Any]],
        detections: Sequence[Mapping[str, Any]],
        classes: Sequence[str],
        run_dir: PathLike | None,
        *,
        image_only: bool,
    ) -> None:
        if len(labels) != len(detections):
            raise InputError(f"gt_annos has {len(labels)} frames, and dt_annos {len(detections)}.")
        sides = Objects(labels, classes, scored=False), Objects(detections, classes, scored=True)
        self._metrics: dict[tuple[str, str, str], tuple[Run, str]] = {}
        self.curves: dict[tuple[str, str, str], Any] = {}
        with TemporaryDirectory(prefix="highbeam-") as scratch:

            def score(name: str, renamed: Mapping[str, str], output: PathLike | None = None) -> Run:
                folder = Path(scratch, name)
                truth, found = (s.write(folder, renamed, image_only=image_only) for s in sides)
                return evaluate_quietly(
                    "kitti",
                    output or folder / "run",
                    overwrite=True,
                    truth=truth,
                    predictions=found,
                )

            official = score("official", {}, run_dir)
            runs = {(name, name): official for name in _CLASSES}
            for key in product(classes, _HIGHBEAM_NAMES, _OVERLAPS):
                name, like = key[0], _scored_like(*key)
                if (name, like) not in runs:
                    others = {each.lower(): "Misc" for each in (*_CLASSES, *_FURTHER_CLASSES)}
                    runs[name, like] = score(f"{name}-{like}", {**others, name.lower(): like})
                self._metrics[key] = runs[name, like], like
                self.curves[key] = _curves(runs[name, like], like, *key[1:])
        self.has_orientation = any(
            run.metrics[f"{like}_aos/easy_R40"] is not None for (_, like), run in runs.items()
        )
        self.warnings = {**sides[0].warnings, **sides[1].warnings, **official.warnings}
        # That check explains null figures, which the frameworks report as 0.
        self.warnings.pop("unscored_metrics", None)

    def precisions(
        self, name: str, kind: str, points: int, overlaps: str = "strict"
    ) -> list[float]:
        """By difficulty. Where no detection supports a figure, the frameworks give 0."""
        run, like = self._metrics[name, kind, overlaps]
        return [run.metrics[key] or 0.0 for key in _metric_names(like, kind, points, overlaps)]


def _scored_like(name: str, kind: str, overlaps: str) -> str:
    """The official class that needs the same IoU. A truck alone has a loose one in the image."""
    if (name, overlaps) == ("Truck", "loose") and not _is_loose(kind, overlaps):
        return "Cyclist"
    return _FURTHER_CLASSES.get(name, name)


def _is_loose(kind: str, overlaps: str) -> bool:
    """In the image, the two sets of overlaps are the same."""
    return overlaps == "loose" and kind in ("bev", "3d")


def _metric_names(name: str, kind: str, points: int, overlaps: str = "strict") -> list[str]:
    metric = _HIGHBEAM_NAMES[kind] + "_loose" * _is_loose(kind, overlaps)
    return [f"{name}_{metric}/{level}_R{points}" for level in _DIFFICULTIES]


def _curves(run: Run, name: str, kind: str, overlaps: str) -> Any:
    folder = Path(run.path, "loose" * _is_loose(kind, overlaps))
    path = folder / f"stats_{name.lower()}_{_CURVE_FILES[kind]}.txt"
    return np.loadtxt(path) if path.exists() else np.zeros((len(_DIFFICULTIES), _SLOTS))


def _caption(name: str, overlaps: str) -> str:
    """The IoUs that the frameworks print above a class's figures."""

    def iou(kind: str) -> str:
        strict, loose = (0.7, 0.5) if _scored_like(name, kind, overlaps) == "Car" else (0.5, 0.25)
        return f"{loose if _is_loose(kind, overlaps) else strict:.2f}"

    return ", ".join(map(iou, _KINDS))


def _line(kind: str, label: str, values: Sequence[float]) -> str:
    decimals = 2 if kind == "aos" else 4
    return f"{kind:<4} {label}:{', '.join(f'{value:.{decimals}f}' for value in values)}"
