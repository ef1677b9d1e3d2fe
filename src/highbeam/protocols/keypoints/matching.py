"""Which model keypoints are found again in a scene."""

import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.protocols.keypoints import checks, geometry
from highbeam.protocols.keypoints import settings as keypoints
from highbeam.protocols.keypoints.geometry import Floats
from highbeam.protocols.keypoints.settings import KeypointSettings
from highbeam.quality.result_checks import check_counts
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding

PAIR = ["sample", "model_index"]
_XYZ = ["x", "y", "z"]
_OUTCOME = pl.Schema(
    {
        "visible": pl.Boolean,
        "repeatable": pl.Boolean,
        "nearest_row": pl.Int32,
        "distance_mr": pl.Float64,
        "scale_overlap": pl.Float64,
    }
)


class SceneGeometry(NamedTuple):
    """A scene's (n, 3) vertices and, by model index, the (m, 4, 4) poses and (m,) resolutions."""

    vertices: Floats
    poses: Floats
    resolutions: Floats


def split_radius(name: str) -> tuple[str, float | None]:
    """`ISS_R-6` is the detector ISS at the fixed radius 6. Without a radius it is adaptive."""
    found = re.fullmatch(r"(.+)_R-([0-9]{1,9}(?:\.[0-9]+)?)", name)
    return (found[1], float(found[2])) if found else (name, None)


def match_keypoints(batch: Batch, settings: KeypointSettings) -> pl.DataFrame:
    """A record for each pair of a model and a scene, and for each keypoint of either.

    `batch.arrays` holds each sample's `SceneGeometry`.
    """
    scenes: Mapping[str, SceneGeometry] = batch.arrays
    records = [
        batch.labels.with_columns(kind=pl.lit("label")),
        pl.DataFrame(schema=keypoints.KEYPOINTS | _OUTCOME),
    ]
    for (sample,), of_scene in batch.predictions.group_by("sample", maintain_order=True):
        scene = scenes[str(sample)]
        surface = geometry.Surface(scene.vertices)
        for (detector,), found in of_scene.group_by("class", maintain_order=True):
            on_scene = found["model_index"].is_null()
            of_models, candidates = found.filter(~on_scene), found.filter(on_scene)
            adaptive = split_radius(str(detector))[1] is None
            outcome = _repeat(of_models, candidates, scene, surface, settings, adaptive=adaptive)
            records += [of_models.hstack(outcome), candidates]
    return pl.concat(records, how="diagonal").with_columns(pl.col("kind").fill_null("prediction"))


def _repeat(
    of_models: pl.DataFrame,
    candidates: pl.DataFrame,
    scene: SceneGeometry,
    surface: geometry.Surface,
    settings: KeypointSettings,
    *,
    adaptive: bool,
) -> pl.DataFrame:
    """Several model keypoints may repeat one scene keypoint: the protocol assigns nothing."""
    model = of_models["model_index"].to_numpy()
    points = geometry.move(of_models.select(_XYZ).to_numpy(), scene.poses[model])
    resolution = scene.resolutions[model]
    visible = surface.touches(points, settings.occlusion_radius * resolution)
    distance, partner = np.full(len(points), np.inf), np.full(len(points), -1)
    distance[visible], partner[visible] = geometry.nearest(
        points[visible], candidates.select(_XYZ).to_numpy()
    )
    repeatable = distance < settings.epsilon * resolution
    overlap = np.full(len(points), np.nan)
    if adaptive:
        overlap[repeatable] = geometry.sphere_overlap(
            of_models["scale"].to_numpy()[repeatable],
            candidates["scale"].to_numpy()[partner[repeatable]],
        )
    columns = [
        visible,
        repeatable,
        np.where(partner < 0, np.nan, partner),
        np.where(partner < 0, np.nan, distance / resolution),
        overlap,
    ]
    return pl.DataFrame(
        [
            pl.Series(name, values, nan_to_null=True).cast(dtype)
            for (name, dtype), values in zip(_OUTCOME.items(), columns, strict=True)
        ]
    )


def check_repeats(batch: Batch, records: pl.DataFrame) -> list[Finding]:
    of_models = records.filter(pl.col("visible").is_not_null())
    pairs = of_models.group_by("class", *PAIR, maintain_order=True).agg(
        pl.col("visible", "repeatable").any()
    )
    adaptive = [name for name in pairs["class"].unique() if split_radius(name)[1] is None]
    with_scales = pairs.filter("visible", pl.col("class").is_in(adaptive))
    every_pair = batch.labels.join(pairs, on=["class", *PAIR], how="left", maintain_order="left")
    place = pl.format("{} in {}, MODEL_{}", "class", "sample", "model_index")
    return [
        check_counts(batch, records),
        checks.REPEATS_ARE_SOUND.test(
            of_models.filter("repeatable"),
            ~pl.col("visible") | pl.col("nearest_row").is_null(),
            pl.format("{}, keypoint {}", place, "row"),
        ),
        checks.NOTHING_VISIBLE.test(pairs, ~pl.col("visible"), place),
        checks.NOTHING_REPEATED.test(with_scales, ~pl.col("repeatable"), place),
        checks.PAIRS_LEFT_OUT.test(every_pair, pl.col("visible").ne_missing(True), place),
    ]
