"""ScanNet's instance format: a truth file a scene, and a list of mask files a scene."""

import math
import os
import posixpath
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from highbeam.comparison.truth_digest import digest, with_digests
from highbeam.formats.point_values import first_unwhole, read_column, read_mask
from highbeam.formats.sample_folders import files_by_sample
from highbeam.formats.splits import read_split
from highbeam.protocols.sample_files import SampleFiles, plan_files
from highbeam.protocols.scannet import checks
from highbeam.protocols.scannet import settings as scannet
from highbeam.protocols.scannet.overlaps import VOID, Overlaps, Segments, count_overlaps, tabulate
from highbeam.protocols.scannet.settings import ScanNetSettings
from highbeam.quality.inspection import Inspection
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.errors import InputError
from highbeam.storage import files

_SCENES_PER_SHARD = 20
MAX_LIST_BYTES = 16 << 20
MAX_ROW_CHARACTERS = 4096
_NO_MEMBERS = np.zeros(0, dtype=np.int64)


class Row(NamedTuple):
    """One prediction. `row` counts from 0 over the rows, and `place` names its file and line."""

    row: int
    place: str
    mask: str
    label_id: float
    score: float


def scored_scenes(job: Job[ScanNetSettings]) -> set[str]:
    truth, listed = _labelled_scenes(job)
    return {truth[name] for name in listed or truth if name in truth}


def plan_scenes(job: Job[ScanNetSettings]) -> Plan:
    truth, listed = _labelled_scenes(job)
    predicted = files_by_sample(job.predictions, [".txt"], nested=False)
    # The official script leaves its result among the predictions.
    predicted.pop(scannet.OFFICIAL_OUTPUT.removesuffix(".txt"), None)
    return plan_files(job, truth, predicted, listed, _SCENES_PER_SHARD)


def _labelled_scenes(job: Job[ScanNetSettings]) -> tuple[dict[str, str], list[str] | None]:
    """Every truth file by its scene, and the scenes of the split."""
    truth = files_by_sample(job.required_truth, [".txt"], nested=False)
    return truth, None if job.split is None else read_split(job.split)


def read_rows(path: str, *, labelled: bool = True) -> list[Row]:
    """The rows `mask path, label id, confidence`. A path may hold spaces or backslashes.

    Unless they are `labelled`, any word will do for the label, and its id is 0.
    """
    rows: list[Row] = []
    for number, text in enumerate(files.read_text(path, MAX_LIST_BYTES).splitlines(), start=1):
        line, place = text.strip(), f"{path}, line {number}"
        if not line or line.startswith("#"):
            continue
        if len(rows) == scannet.MAX_MASKS_PER_SCENE or len(line) > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{place}: the limits are {scannet.MAX_MASKS_PER_SCENE:,} masks a scene and "
                f"{MAX_ROW_CHARACTERS:,} characters a row."
            )
        if (fields := _parse_row(line, labelled)) is None:
            raise InputError(
                f"{place}: {line[:100]!r} is not a mask path, a label id and a confidence. "
                "Write just these three, between spaces, and numbers with a decimal point."
            )
        rows.append(Row(len(rows), place, *fields))
    return rows


def _parse_row(line: str, labelled: bool) -> tuple[str, float, float] | None:
    for separator in (None, ";", ","):
        with suppress(ValueError):
            mask, label_id, score = (field.strip(' \t"') for field in line.rsplit(separator, 2))
            # A number at the end of the path is a fourth column, or the half of a decimal comma.
            if mask and not re.search(r"\0|[\s,;][-+]?\.?\d[-+.\de]*$", mask):
                unread = not labelled and re.fullmatch(r"[^,;]*", label_id)
                return mask.replace("\\", "/"), 0.0 if unread else float(label_id), float(score)
    return None


def read_scenes(job: Job[ScanNetSettings], scenes: Sequence[SampleFiles]) -> Batch:
    """Reduces each mask to its overlaps as it is read, so memory holds one mask at a time."""
    reader = _SceneReader(job.settings)
    overlaps = {scene.sample: reader.read(scene) for scene in scenes}
    sound = {sample: each for sample, each in overlaps.items() if each is not None}
    batch = tabulate(sound, list(job.settings.scored_classes)).noting(*reader.findings())
    return replace(batch, samples=with_digests(batch.samples, reader.digests))


class _SceneReader(Inspection):
    def __init__(self, settings: ScanNetSettings) -> None:
        super().__init__()
        self._resolve: Callable[[str], str] = cache(os.path.realpath)
        self._labelled = not settings.class_agnostic
        self._official_classes = settings.classes == scannet.CLASSES
        self._class_of = {
            label: index if self._labelled else 0
            for index, label in enumerate(settings.classes.values())
        }
        self.digests: list[int] = []

    def read(self, scene: SampleFiles) -> Overlaps | None:
        if (truth := self._truth(scene.truth)) is None:
            return None
        by_mask = self._rows(scene.predictions) if scene.predictions else {}
        rows = list(by_mask.values())
        classes = np.array([self._class(row) for row in rows], dtype=np.int64)
        masks = (
            _NO_MEMBERS if index == VOID else self._members(path, row, scene, len(truth.of_point))
            for (path, row), index in zip(by_mask.items(), classes, strict=True)
        )
        overlaps = count_overlaps(truth, masks, classes, np.array([row.score for row in rows]))
        return overlaps._replace(mask_rows=np.array([row.row for row in rows], dtype=np.int64))

    def _truth(self, path: str) -> Segments | None:
        values = read_column(path)
        stray = first_unwhole(values, lowest=0)
        offence = stray is not None and f"{path}: vertex {stray + 1} is {values[stray]:g}"
        if not self.passes(checks.BAD_VERTEX_ID, offence if len(values) else f"{path} is empty"):
            return None
        vertex_ids = values.astype(np.int64)
        ids = np.sort(pc.unique(vertex_ids))  # This is several times as fast as `np.unique`.
        classes = [self._class_of.get(label, VOID) for label in ids // scannet.IDS_PER_LABEL]
        truth = Segments(np.searchsorted(ids, vertex_ids), ids, np.array(classes))
        self.digests.append(digest(np.where(truth.classes == VOID, 0, ids)[truth.of_point]))
        return truth

    def _rows(self, path: str) -> dict[str, Row]:
        """A scene's rows by mask file. As in the official script, a repeat replaces the first."""
        by_mask: dict[str, Row] = {}
        folder = posixpath.dirname(path)
        for row in read_rows(path, labelled=self._labelled):
            mask = self._inside(folder, row.mask)
            self.passes(checks.MASK_OUTSIDE_FOLDER, mask is None and f"{row.place}: {row.mask}")
            sound = self.passes(
                checks.BAD_LABEL_OR_SCORE,
                not (row.label_id.is_integer() and math.isfinite(row.score))
                and f"{row.place}: {row.label_id:g} {row.score:g}",
            )
            if mask and sound:
                repeated = mask in by_mask and f"{by_mask[mask].place}: {row.mask}"
                self.passes(checks.REPEATED_MASKS, repeated)
                by_mask[mask] = row
        return by_mask

    def _class(self, row: Row) -> int:
        index = self._class_of.get(int(row.label_id), VOID) if self._labelled else 0
        unknown = index == VOID and f"{row.place}: {row.label_id:g}"
        self.passes(checks.UNKNOWN_CLASS, unknown)
        if self._official_classes:  # A user's own list may leave out any class on purpose.
            expected = row.label_id in scannet.WALL_AND_FLOOR
            self.passes(checks.OTHER_LABEL_IDS, None if expected else unknown)
        return index

    def _members(self, path: str, row: Row, scene: SampleFiles, vertices: int) -> NDArray[np.int64]:
        found = next((each for each in (path, f"{path}.gz") if files.is_file(each)), "")
        if not self.passes(checks.MISSING_MASKS, not found and f"{row.place}: {path}"):
            return _NO_MEMBERS
        mask = read_mask(found)
        stray = first_unwhole(mask.values)
        self.passes(
            checks.SOFT_MASK,
            stray is not None
            and f"{found}: vertex {mask.members[stray] + 1} is {mask.values[stray]:g}",
        )
        fits = self.passes(
            checks.WRONG_SIZE,
            mask.length != vertices
            and f"{found}: {mask.length} values, for the {vertices} vertices of {scene.truth}",
        )
        return mask.members if fits else _NO_MEMBERS

    def _inside(self, folder: str, relative: str) -> str | None:
        """The path below `folder`, or None if it is absolute or leads out, by `..` or by a link."""
        name = posixpath.normpath(relative)
        if re.match(r"/|\.\.(/|$)|\w+:/", name):
            return None
        path = files.join(folder, name)
        if files.is_remote(folder):
            return path
        real = self._resolve(path if os.path.islink(path) else posixpath.dirname(path))
        return (
            path if files.join(real, "").startswith(files.join(self._resolve(folder), "")) else None
        )
