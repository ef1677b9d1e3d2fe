"""Writes the frameworks' KITTI annotations as KITTI's text files.

The frameworks' evaluators take any numbers, such as those of a model that has diverged, where
highbeam refuses a file that holds them. So they are replaced by valid ones that score alike.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from .arrays import rows
from .errors import InputError

NO_ALPHA = -10
_NO_POSITION, _NO_SIZE = -1000, -1
"""What KITTI's files hold for a part of a box that is not given, and that overlaps nothing."""
_HUGE = 1e9
_SHOWN = 5

_WIDTHS = {"alpha": 1, "bbox": 4, "dimensions": 3, "location": 3, "rotation_y": 1}
_LABEL_WIDTHS = {"truncated": 1, "occluded": 1, **_WIDTHS}
_DETECTION_WIDTHS = {**_WIDTHS, "score": 1}


class Objects:
    """The objects of all the frames of `gt_annos` or `dt_annos`, as the lines of their files."""

    def __init__(
        self, frames: Sequence[Mapping[str, Any]], classes: Collection[str], *, scored: bool
    ) -> None:
        self._source = "dt_annos" if scored else "gt_annos"
        widths = _DETECTION_WIDTHS if scored else _LABEL_WIDTHS
        tables = [self._read(frames, index, widths) for index in range(len(frames))]
        self._starts = np.cumsum([0, *map(len, tables)])
        self._names = [str(name) for frame in frames for name in frame["name"]]
        table = np.vstack([np.zeros((0, sum(widths.values()))), *tables])
        parts = np.hsplit(table, np.cumsum(list(widths.values())))
        self._columns = dict(zip(widths, parts))
        scored_names = [name.lower() for name in classes]
        self._counts = np.array([name.lower() in scored_names for name in self._names], bool)
        self.warnings: dict[str, str] = {}

    def _read(self, frames: Sequence[Any], index: int, widths: Mapping[str, int]) -> Any:
        frame = frames[index]
        try:
            if not len(frame["name"]):
                return np.zeros((0, sum(widths.values())))
            columns = [rows(frame[key], key, width) for key, width in widths.items()]
            return np.hstack([np.zeros((len(frame["name"]), 0)), *columns])
        except (KeyError, ValueError) as error:
            raise InputError(
                f"{self._source}[{index}] is not a frame of KITTI annotations: {error!r}. It needs "
                f"one row per object in name, {', '.join(widths)}."
            ) from None

    def write(self, parent: Path, renamed: Mapping[str, str], *, image_only: bool) -> Path:
        """One file per frame, named by its index. `renamed` has lower-case keys."""
        types = {
            name: renamed.get(name.lower(), re.sub(r"[\s,;]|^$", "-", name))
            for name in set(self._names)
        }
        lines = [
            f"{types[name]} {' '.join(map(repr, numbers))}\n"
            for name, numbers in zip(self._names, self._numbers(image_only).tolist())
        ]
        folder = parent / self._source
        folder.mkdir(parents=True)
        for index, (start, stop) in enumerate(zip(self._starts, self._starts[1:])):
            Path(folder, f"{index:06}.txt").write_text("".join(lines[start:stop]), encoding="utf-8")
        return folder

    def _numbers(self, image_only: bool) -> Any:
        """The columns of a line after its type."""
        given = self._columns
        zeros = np.zeros((len(self._names), 1))
        score = given.get("score", zeros)
        # No threshold removes a NaN score, so such a detection is a false positive at all of them.
        ranked = ~np.isnan(score)
        alpha, image_box, in_image = _image_box(given["alpha"], given["bbox"], ranked)
        box, in_space = _box_in_space(given, ranked & (not image_only))
        stated = (given["location"] != _NO_POSITION).all(1, keepdims=True) & (not image_only)
        self._warn(
            "unusable_boxes",
            ~in_image | (stated & ~in_space),
            "have a size of zero or less, or a value that is not finite",
            "Each still counts, and matches nothing in the figures that need that value.",
        )
        truncation = given.get("truncated", zeros)
        self._warn(
            "truncation_range",
            truncation > 1,
            "have a truncation above 1",
            "As in the frameworks, they are too truncated to count. Give a fraction from 0 to 1.",
        )
        limits = [np.nan_to_num(truncation).clip(0, 1), np.nan_to_num(given.get("occluded", zeros))]
        ending = [np.nan_to_num(score, nan=_HUGE)] if "score" in given else []
        return np.hstack([*limits, alpha, image_box, box, *ending])

    def _warn(self, check: str, offends: Any, problem: str, remedy: str) -> None:
        found = np.flatnonzero(offends[:, 0] & self._counts)
        if not len(found):
            return
        headline = f"{len(found):,} of {len(offends):,} objects of {self._source} {problem}"
        examples = map(self._describe, found[:_SHOWN])
        message = "\n    ".join([f"{headline} [{check}]", *examples, remedy])
        self.warnings[f"{check} in {self._source}"] = message

    def _describe(self, row: int) -> str:
        frame = np.searchsorted(self._starts, row, side="right") - 1
        values = (
            f"{key} {' '.join(f'{value:.4g}' for value in column[row])}"
            for key, column in self._columns.items()
        )
        return f"{self._source}[{frame}], object {row - self._starts[frame]}: {', '.join(values)}"


def _finite(*columns: Any) -> Any:
    return (np.abs(np.hstack(columns)) < _HUGE).all(1, keepdims=True)


def _image_box(alpha: Any, box: Any, may_match: Any) -> tuple[Any, Any, Any]:
    """Alpha, the box, and whether it is usable. Otherwise it lies far outside the image.

    It keeps its height there, which decides at which difficulties the object counts.
    """
    usable = may_match & _finite(box)
    with np.errstate(invalid="ignore"):
        height = np.nan_to_num(box[:, 3:] - box[:, 1:2], nan=_HUGE).clip(-_HUGE, _HUGE)
    outside = [_HUGE, 0, _HUGE + 1, 0] + height * [0, 0, 0, 1]
    # One unknown alpha leaves AOS undefined, unless its box cannot match anyway.
    alpha = np.where(_finite(alpha), alpha, np.where(usable, NO_ALPHA, 0))
    return alpha, np.where(usable, box, outside), usable


def _box_in_space(given: Mapping[str, Any], may_match: Any) -> tuple[Any, Any]:
    """h, w, l, x, y, z and the rotation, and whether all of them are usable.

    A box whose height alone is unusable still matches from above.
    """
    length, height, width = np.hsplit(given["dimensions"], 3)
    x, y, z = np.hsplit(given["location"], 3)
    rotation = given["rotation_y"]
    # Two negative sides span the same rectangle as two positive ones.
    has_area = np.sign(length) * np.sign(width) > 0
    from_above = may_match & has_area & _finite(length, width, x, z, rotation)
    from_above &= (x != _NO_POSITION) & (z != _NO_POSITION)
    solid = from_above & (height > 0) & _finite(height, y)
    box = np.hstack([height, np.abs(width), np.abs(length), x, y, z, rotation])
    usable = np.hstack([solid, from_above, from_above, from_above, solid, from_above, from_above])
    return np.where(usable, box, [*[_NO_SIZE] * 3, *[_NO_POSITION] * 3, 0]), solid
