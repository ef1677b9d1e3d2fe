"""Stand-ins for the KITTI evaluators of mmdetection3d and OpenPCDet, with no GPU and no Numba.

Both take one mapping of arrays per frame, and report the strict and the loose overlaps.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .errors import InputError
from .runs import PathLike, Run, evaluate_quietly, show_warnings

__all__ = ["get_official_eval_result", "kitti_eval"]

_CLASSES = ("Car", "Pedestrian", "Cyclist")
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
_CAPTIONS = {
    "strict": ("0.70, 0.70, 0.70", "0.50, 0.50, 0.50", "0.50, 0.50, 0.50"),
    "loose": ("0.70, 0.50, 0.50", "0.50, 0.25, 0.25", "0.50, 0.25, 0.25"),
}
"""The IoUs that the frameworks print above each class's figures."""
_NO_ALPHA, _NO_POSITION, _SLOTS = -10, -1000, 41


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
    classes, kinds = _class_names(current_classes), [k for k in _KINDS if k in eval_types]
    if not kinds or not set(eval_types) <= set(_HIGHBEAM_NAMES):
        raise InputError(f"eval_types is {eval_types!r}. Give a list of bbox, bev and 3d.")
    with _scored(labels, detections, run_dir, image_only=kinds == ["bbox"]) as run:
        oriented = any(np.any(np.asarray(frame["alpha"][:1]) != _NO_ALPHA) for frame in labels)
        if "bbox" in kinds and oriented and _has_orientation(run):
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
            by_kind = {kind: _precisions(run, name, kind, points, overlaps) for kind in kinds}
            report(f"{name} {ap}@{_caption(name, overlaps)}:", ap, by_kind, name, f"_{overlaps}")
        if len(classes) > 1:
            means = {
                kind: np.mean([_precisions(run, n, kind, points) for n in classes], 0)
                for kind in kinds
            }
            report(f"\nOverall {ap}@{', '.join(_DIFFICULTIES)}:", ap, means, "Overall", "")
    return "\n".join([*lines, ""]), figures, run.warnings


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
    classes = _class_names(current_classes)
    with _scored(gt_annos, dt_annos, run_dir, image_only=False) as run:
        kinds = [*_KINDS, *["aos"] * _has_orientation(run)]
        if PR_detail_dict is not None:
            for kind in kinds:
                curves = [
                    [_curves(run, name, kind, each) for each in _OVERLAPS] for name in classes
                ]
                PR_detail_dict[kind] = np.swapaxes(curves, 1, 2)
    show_warnings(run.warnings.values())

    lines: list[str] = []
    figures: dict[str, float] = {}
    for name, overlaps, points in product(classes, _OVERLAPS, (11, 40)):
        lines.append(f"{name} {'AP' if points == 11 else 'AP_R40'}@{_caption(name, overlaps)}:")
        lines += [_line(k, "AP", _precisions(run, name, k, points, overlaps)) for k in kinds]
    for name, kind in product(classes, reversed(kinds)):
        values = _precisions(run, name, kind, 40)
        figures.update(zip(_metric_names(name, kind, 40), values))
    return "\n".join([*lines, ""]), figures


def _class_names(current_classes: Any) -> list[str]:
    """From names or indices, or from one of them."""
    given = [current_classes] if np.ndim(current_classes) == 0 else list(current_classes)
    names = [dict(enumerate(_CLASSES)).get(each, each) for each in given]
    if not names or not set(names) <= set(_CLASSES):
        raise InputError(f"The classes are {given!r}, and KITTI scores {', '.join(_CLASSES)}.")
    return names


@contextmanager
def _scored(
    labels: Sequence[Mapping[str, Any]],
    detections: Sequence[Mapping[str, Any]],
    run_dir: PathLike | None,
    *,
    image_only: bool,
) -> Iterator[Run]:
    """Without `run_dir`, the run's folder goes with the context."""
    if len(labels) != len(detections):
        raise InputError(f"gt_annos has {len(labels)} frames, and dt_annos {len(detections)}.")
    with TemporaryDirectory(prefix="highbeam-") as scratch:
        truth, predictions = Path(scratch, "gt_annos"), Path(scratch, "dt_annos")
        _write_frames(labels, truth, scored=False, image_only=image_only)
        _write_frames(detections, predictions, scored=True, image_only=image_only)
        output = run_dir or Path(scratch, "run")
        run = evaluate_quietly(
            "kitti", output, overwrite=True, truth=truth, predictions=predictions
        )
        # That check explains null figures, which the frameworks report as 0.
        run.warnings.pop("unscored_metrics", None)
        yield run


def _write_frames(
    frames: Sequence[Mapping[str, Any]], folder: Path, *, scored: bool, image_only: bool
) -> None:
    """One KITTI file per frame, named by its index, with every number at full precision."""
    folder.mkdir()
    for index, frame in enumerate(frames):
        try:
            lines = _object_lines(frame, scored, image_only) if len(frame["name"]) else []
        except (KeyError, IndexError, ValueError) as error:
            raise InputError(
                f"{folder.name}[{index}] is not a frame of KITTI annotations: {error!r}. It needs "
                "one row per object in name, alpha, bbox, dimensions, location and rotation_y, "
                f"and in {'score' if scored else 'truncated and occluded'}."
            ) from None
        Path(folder, f"{index:06}.txt").write_text("".join(lines), encoding="utf-8")


def _object_lines(frame: Mapping[str, Any], scored: bool, image_only: bool) -> list[str]:
    count = len(frame["name"])

    def columns(key: str, width: int = 1) -> Any:
        return np.asarray(frame[key], np.float64).reshape(count, width)

    limits = [np.zeros((count, 2))] if scored else [columns("truncated"), columns("occluded")]
    if image_only:
        box_3d = [np.full((count, 7), _NO_POSITION)]
    else:  # The frameworks hold sizes as l, h, w, and KITTI's files as h, w, l.
        sizes = columns("dimensions", 3)[:, [1, 2, 0]]
        box_3d = [sizes, columns("location", 3), columns("rotation_y")]
    score = [columns("score")] if scored else []
    rows = np.hstack([*limits, columns("alpha"), columns("bbox", 4), *box_3d, *score]).tolist()
    names = (re.sub(r"[\s,;]", "-", str(name)) for name in frame["name"])
    return [f"{name} {' '.join(map(repr, row))}\n" for name, row in zip(names, rows)]


def _is_loose(kind: str, overlaps: str) -> bool:
    """In the image, the two sets of overlaps are the same."""
    return overlaps == "loose" and kind in ("bev", "3d")


def _metric_names(name: str, kind: str, points: int, overlaps: str = "strict") -> list[str]:
    metric = _HIGHBEAM_NAMES[kind] + "_loose" * _is_loose(kind, overlaps)
    return [f"{name}_{metric}/{level}_R{points}" for level in _DIFFICULTIES]


def _precisions(
    run: Run, name: str, kind: str, points: int, overlaps: str = "strict"
) -> list[float]:
    """By difficulty. Where no detection supports a figure, the frameworks give 0 and not null."""
    return [run.metrics[key] or 0.0 for key in _metric_names(name, kind, points, overlaps)]


def _curves(run: Run, name: str, kind: str, overlaps: str) -> Any:
    folder = Path(run.path, "loose" * _is_loose(kind, overlaps))
    path = folder / f"stats_{name.lower()}_{_CURVE_FILES[kind]}.txt"
    return np.loadtxt(path) if path.exists() else np.zeros((len(_DIFFICULTIES), _SLOTS))


def _has_orientation(run: Run) -> bool:
    return any(run.metrics[f"{name}_aos/easy_R40"] is not None for name in _CLASSES)


def _caption(name: str, overlaps: str) -> str:
    return _CAPTIONS[overlaps][_CLASSES.index(name)]


def _line(kind: str, label: str, values: Sequence[float]) -> str:
    decimals = 2 if kind == "aos" else 4
    return f"{kind:<4} {label}:{', '.join(f'{value:.{decimals}f}' for value in values)}"
