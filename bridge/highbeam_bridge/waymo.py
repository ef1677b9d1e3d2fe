"""Stand-ins for Waymo's evaluation as the frameworks call it, with no TensorFlow and no Bazel."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from .arrays import rows
from .errors import InputError
from .runs import PathLike, Run, evaluate_quietly, show_warnings

__all__ = ["OpenPCDetWaymoDetectionMetricsEstimator", "compute_detection_metrics", "encode_frame"]

TYPES = ("Vehicle", "Pedestrian", "Sign", "Cyclist")
OFFICIAL_OUTPUT = "waymo_metrics.txt"

_NUMBERS = {"unknown": 0, "Car": 1, **{name: number for number, name in enumerate(TYPES, 1)}}
_WIRE_ORDER = (0, 1, 2, 4, 3, 5, 6)
"""A Box message has the width before the length."""


def compute_detection_metrics(
    predictions: PathLike, truth: PathLike, *, run_dir: PathLike | None = None
) -> str:
    """The text that `compute_detection_metrics_main` prints for two Objects files."""
    with TemporaryDirectory(prefix="highbeam-") as scratch:
        run = score_as_the_tool(predictions, truth, run_dir or scratch)
        show_warnings(run.warnings.values())
        return Path(run.path, OFFICIAL_OUTPUT).read_text(encoding="utf-8")


def score_as_the_tool(predictions: PathLike, truth: PathLike, output: PathLike) -> Run:
    """An Objects file cannot list an empty frame, so the tool takes any absent frame as empty."""
    settings = {"missing_samples": "empty", "unlabelled_samples": "empty"}
    return evaluate_quietly(
        "waymo", output, settings, overwrite=True, truth=truth, predictions=predictions
    )


def encode_frame(
    context_name: str,
    timestamp_micros: int,
    boxes: Any,
    types: Any,
    *,
    scores: Any = 1.0,
    points: Any = 0,
    difficulty: Any = 0,
    overlap_with_nlz: Any = 0,
) -> bytes:
    """One frame as an Objects message. Frames that are written one after another make a file.

    `boxes` (N, 7) are x, y, z of the centre, length, width, height and heading. `types` are Waymo's
    numbers or names. They and the keywords have one value for each box, or one for all.
    """
    boxes = rows(boxes, "boxes", 7)
    count = len(boxes)

    def per_box(name: str, values: Any) -> Any:
        if np.shape(values) not in ((), (count,)):
            raise InputError(
                f"There are {count} boxes, and {name} has the shape {np.shape(values)}."
            )
        return np.broadcast_to(values, count)

    types = per_box("types", types)
    if types.dtype.kind in "UOS":
        for name in set(map(str, types)) - set(_NUMBERS):
            raise InputError(f"Waymo has no type {name!r}. Its types are {', '.join(TYPES)}.")
        types = np.array([_NUMBERS[str(name)] for name in types], np.int64)

    def constant(content: bytes) -> Any:
        return np.tile(np.frombuffer(content, np.uint8), (count, 1))

    def fixed(field: int, values: Any, dtype: str) -> list[Any]:
        size, column = np.dtype(dtype).itemsize, np.array(values, dtype)
        return [
            constant(bytes([field << 3 | (1 if size == 8 else 5)])),
            column.view(np.uint8).reshape(count, size),
        ]

    def whole(field: int, values: Any, width: int) -> list[Any]:
        """A varint may be padded, so that every object has the same length."""
        column = np.asarray(values, np.int64).clip(0, 128**width - 1)
        digits = column[:, None] >> 7 * np.arange(width) & 0x7F | 0x80
        digits[:, -1] &= 0x7F
        return [constant(bytes([field << 3])), digits.astype(np.uint8)]

    def nested(field: int, parts: list[Any]) -> list[Any]:
        return [constant(bytes([field << 3 | 2]) + _varint(sum(p.shape[1] for p in parts))), *parts]

    box = [
        part
        for field, axis in enumerate(_WIRE_ORDER, 1)
        for part in fixed(field, boxes[:, axis], "<f8")
    ]
    label = [
        *nested(1, box),
        *whole(3, types, 1),
        *whole(5, per_box("difficulty", difficulty), 1),
        *whole(7, per_box("points", points), 3),
    ]
    outcome = [
        *fixed(2, per_box("scores", scores), "<f4"),
        *whole(3, per_box("overlap_with_nlz", overlap_with_nlz), 1),
    ]
    frame = [
        *nested(4, [constant(context_name.encode())]),
        constant(b"\x28" + _varint(int(timestamp_micros))),
    ]
    entry = nested(1, [*nested(1, label), *outcome, *frame])
    return bytes(np.hstack(entry).tobytes())


def encode_predictions(segment: str, timestamp: int, boxes: Any, types: Any, scores: Any) -> bytes:
    """highbeam refuses a NaN in a box, and takes an infinite value as one that matches nothing."""
    boxes = np.where(np.isnan(boxes), np.inf, boxes)
    return encode_frame(segment, timestamp, boxes, types, scores=scores)


def _varint(number: int) -> bytes:
    number %= 1 << 64
    return (
        bytes([number]) if number < 0x80 else bytes([number & 0x7F | 0x80]) + _varint(number >> 7)
    )


class OpenPCDetWaymoDetectionMetricsEstimator:
    """OpenPCDet's class of this name. It leaves its arguments as they are."""

    def waymo_evaluation(
        self,
        prediction_infos: Sequence[Mapping[str, Any]],
        gt_infos: Sequence[Mapping[str, Any]],
        class_name: Sequence[str],
        distance_thresh: float = 100,
        fake_gt_infos: bool = True,
        *,
        run_dir: PathLike | None = None,
    ) -> dict[str, list[float]]:
        """Frames pair by their position. If any score is above 1, all pass through a sigmoid."""
        if len(prediction_infos) != len(gt_infos):
            raise InputError(
                f"There are {len(gt_infos)} labelled frames, and {len(prediction_infos)} predicted."
            )
        try:
            found = [
                _within(each, "boxes_lidar", distance_thresh, ["name", "score"])
                for each in prediction_infos
            ]
            true = [_labels(each, class_name, distance_thresh, fake_gt_infos) for each in gt_infos]
        except KeyError as error:
            raise InputError(f"A frame of the infos lacks the key {error}.") from None
        logits = any(np.any(scores > 1) for _, _, scores in found)
        with TemporaryDirectory(prefix="highbeam-") as scratch:
            truth, predictions = (
                Path(scratch, "gt_infos.bin"),
                Path(scratch, "prediction_infos.bin"),
            )
            with truth.open("wb") as labels, predictions.open("wb") as results:
                for number, info in enumerate(prediction_infos):
                    segment = _segment(info, number)
                    boxes, names, points, difficulty = true[number]
                    labels.write(
                        encode_frame(
                            segment, number, boxes, names, points=points, difficulty=difficulty
                        )
                    )
                    boxes, names, scores = found[number]
                    scores = 1 / (1 + np.exp(-scores)) if logits else scores
                    results.write(encode_predictions(segment, number, boxes, names, scores))
            run = score_as_the_tool(predictions, truth, run_dir or Path(scratch, "run"))
        show_warnings(run.warnings.values())
        return {
            f"OBJECT_TYPE_TYPE_{name.upper()}_LEVEL_{level}/{kind.upper()}": [
                run.metrics[f"{kind}_l{level}_{name.lower()}"] or 0.0
            ]
            for name in TYPES
            for level in (1, 2)
            for kind in ("ap", "aph")
        }


def _segment(info: Mapping[str, Any], number: int) -> str:
    """The frame's drive. For infos without `metadata`, OpenPCDet puts the frame's id there."""
    metadata = info.get("metadata")
    if isinstance(metadata, Mapping) and "context_name" in metadata:
        return str(metadata["context_name"])
    # A frame's id is the name of its sequence, an underscore and its index.
    return str(info.get("frame_id", metadata)).rpartition("_")[0] or f"frame-{number}"


def _labels(info: Mapping[str, Any], classes: Sequence[str], limit: float, fake: bool) -> list[Any]:
    boxes, *columns = _within(
        info, "gt_boxes_lidar", limit, ["name", "num_points_in_gt", "difficulty"]
    )
    if fake:  # The old convention: the bottom centre, the width first, and a mirrored yaw.
        x, y, z, width, length, height, yaw = boxes.T
        boxes = np.column_stack([x, y, z + height / 2, length, width, height, -yaw - np.pi / 2])
    wanted = np.array([name in classes for name in columns[0]], bool)
    return [each[wanted] for each in (boxes, *columns)]


def _within(info: Mapping[str, Any], key: str, limit: float, columns: Sequence[str]) -> list[Any]:
    """The boxes in float32, as the official operator gets them, and their other columns."""
    boxes = np.asarray(info[key], np.float32)
    boxes = boxes[:, :7] if len(boxes) else np.empty((0, 7), np.float32)
    near = np.hypot(boxes[:, 0], boxes[:, 1]) < limit + 0.5
    return [boxes[near], *(np.asarray(info[name])[near] for name in columns)]
