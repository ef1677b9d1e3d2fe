"""The contents of the keypoint benchmark's files, checked."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.comparison.truth_digest import digest, with_digests
from highbeam.formats.ply import read_mesh
from highbeam.protocols.keypoints import checks
from highbeam.protocols.keypoints import settings as keypoints
from highbeam.protocols.keypoints.geometry import Floats, is_rigid, mean_edge_length
from highbeam.protocols.keypoints.matching import SceneGeometry, split_radius
from highbeam.protocols.keypoints.reading.formats import FEAT_COLUMNS, read_feat, read_pose
from highbeam.protocols.keypoints.settings import Cloud, KeypointSettings, Scene, Trial
from highbeam.quality.inspection import Inspection
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

_NO_KEYPOINTS = np.empty((0, len(FEAT_COLUMNS)))


class Resolution(NamedTuple):
    length: float | None
    findings: list[Finding]


def read_resolution(model: Cloud, settings: KeypointSettings) -> Resolution:
    """A model's mesh resolution: the one that is set, or else its mean edge length."""
    inspection, length = Inspection(), None
    if mesh := inspection.attempt(checks.BROKEN_PLY, read_mesh, model.path):
        length = settings.resolution_of(model.name) or mean_edge_length(*mesh)
        inspection.passes(
            checks.NO_RESOLUTION,
            not length and f"{model.path}: the model {model.name} has no faces to measure",
        )
    return Resolution(length, inspection.findings())


def read_scenes(
    scenes: Sequence[tuple[Scene, Sequence[Trial]]], resolutions: Mapping[str, float]
) -> Batch:
    """The labels are the pairs of a model and a scene, once for each detector, and the predictions
    are the keypoints of both. `resolutions` is by the model's stem."""
    inspection, geometry, pairs = Inspection(), {}, []
    feats = _Feats(inspection)
    for scene, trials in scenes:
        sample, matrices = scene.cloud.stem, []
        for placement in scene.placements:
            if (
                pose := inspection.attempt(checks.BROKEN_POSE, read_pose, placement.pose)
            ) is not None:
                inspection.passes(checks.POSE_NOT_RIGID, not is_rigid(pose) and placement.pose)
                matrices.append(pose)
        if mesh := inspection.attempt(checks.BROKEN_PLY, read_mesh, scene.cloud.path):
            lengths = np.array([resolutions[each.model.stem] for each in scene.placements])
            geometry[sample] = SceneGeometry(mesh.vertices, np.array(matrices), lengths)
        for detector, scene_feat, model_feats in trials:
            feats.add(scene_feat, detector, sample, None)
            for (index, model, _), path in model_feats.items():
                feats.add(path, detector, sample, index)
                pairs.append((detector, sample, index, model.name, index, resolutions[model.stem]))
    samples = pl.DataFrame(
        [(scene.cloud.stem, scene.cloud.name, scene.cloud.noise) for scene, _ in scenes],
        schema=["sample", "scene", "noise"],
        orient="row",
    )
    return Batch(
        samples=with_digests(samples, [_digest(geometry.get(name)) for name in samples["sample"]]),
        labels=pl.DataFrame(pairs, schema=keypoints.PAIRS, orient="row"),
        predictions=feats.table(),
        findings=inspection.findings(),
        arrays=geometry,
    )


def _digest(scene: SceneGeometry | None) -> int:
    """It is taken in single precision, since a PLY file may hold one mesh in single or double."""
    return digest(*(each.astype(np.float32) for each in scene or ()))


class _Feats:
    """Reads each keypoint file of a shard once, though a model lies in many scenes."""

    def __init__(self, inspection: Inspection) -> None:
        self._inspection = inspection
        self._by_path: dict[str | None, Floats] = {None: _NO_KEYPOINTS}
        self._owners: list[tuple[str, str, int | None]] = []
        self._parts: list[Floats] = []

    def add(self, path: str | None, detector: str, sample: str, model: int | None) -> None:
        if path and path not in self._by_path:
            self._by_path[path] = self._read(path, adaptive=split_radius(detector)[1] is None)
        self._owners.append((detector, sample, model))
        self._parts.append(self._by_path[path])

    def table(self) -> pl.DataFrame:
        schema, sizes = keypoints.KEYPOINTS, np.array([len(part) for part in self._parts], int)
        names = {name: schema[name] for name in ("class", "sample", "model_index")}
        owner = np.arange(len(sizes)).repeat(sizes)
        owners = pl.DataFrame(self._owners, names, orient="row")[owner]
        values = pl.DataFrame(np.vstack([_NO_KEYPOINTS, *self._parts]), FEAT_COLUMNS, orient="row")
        row = pl.Series("row", np.arange(len(owner)) - (sizes.cumsum() - sizes)[owner], pl.Int32)
        return owners.hstack([row, *values]).select(schema.names())

    def _read(self, path: str, *, adaptive: bool) -> Floats:
        rows = self._inspection.attempt(checks.BROKEN_FEAT, read_feat, path)
        if rows is None:
            return _NO_KEYPOINTS
        if adaptive and len(scales := rows[:, FEAT_COLUMNS.index("scale")]):
            sound = (scales > 0) & np.isfinite(scales)
            row = sound.argmin()
            self._inspection.passes(
                checks.SCALE_NOT_POSITIVE,
                not sound[row] and f"{path}: keypoint {row} has the scale {scales[row]}",
            )
        return rows
