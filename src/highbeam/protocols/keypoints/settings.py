"""3D keypoint repeatability: its settings, its limits and the shapes of its inputs."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl
from pydantic import Field, NonNegativeFloat, PositiveFloat

from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.settings import Settings

MAX_KEYPOINTS = 1_000_000
MAX_FEAT_BYTES = 128 << 20
MAX_INI_BYTES = 1 << 20
MAX_POSE_BYTES = 1 << 16

MEASURES = ("absolute_repeatability", "relative_repeatability", "scale_repeatability")


class KeypointSettings(Settings):
    """A model's name is the one that the INI gives it, without `.ply`."""

    NEUTRAL = frozenset({"noise_levels"})

    epsilon: PositiveFloat = 2.0
    """A model's keypoint is repeated if a keypoint of the scene is closer than this many mesh
    resolutions."""
    occlusion_radius: PositiveFloat = 2.0
    """A model's keypoint is visible if a vertex of the scene lies within this many mesh
    resolutions."""
    mesh_resolution: PositiveFloat | dict[str, PositiveFloat] | None = None
    """The mesh resolution in the clouds' own unit, for all models or by name as in
    `{Doll018: 0.0024}`; by default, each model's mean edge length."""
    noise_levels: list[NonNegativeFloat] | None = Field(None, min_length=1)
    """The noise levels to score, such as `[0.1, 0.3]`; by default, all that the data set has."""

    def resolution_of(self, model: str) -> float | None:
        if isinstance(self.mesh_resolution, dict):
            return self.mesh_resolution.get(model)
        return self.mesh_resolution

    def require_models(self, models: Iterable[str]) -> None:
        """A misspelt name in `mesh_resolution` would otherwise be passed over in silence."""
        known = sorted(models)
        for name in self.mesh_resolution if isinstance(self.mesh_resolution, dict) else ():
            if name not in known:
                raise InputError(f"mesh_resolution: {name!r} is no model. {suggest(name, known)}")


class Cloud(NamedTuple):
    """A PLY file. `name` is the INI's, as in `Scene6`, and `stem` the file's: `Scene6_0.1`."""

    path: str
    name: str
    stem: str
    noise: float


class Placement(NamedTuple):
    """`MODEL_<index>` of an INI, and the file of the pose that moves it into the scene."""

    model_index: int
    model: Cloud
    pose: str


class Scene(NamedTuple):
    """One INI at one noise level."""

    cloud: Cloud
    placements: tuple[Placement, ...]


class Trial(NamedTuple):
    """One detector on one scene. A `.feat` path is None where the file is scored as empty."""

    detector: str
    scene_feat: str | None
    model_feats: dict[Placement, str | None]


PAIRS = pl.Schema(
    {
        "class": pl.String,
        "sample": pl.String,
        "row": pl.Int32,
        "model": pl.String,
        "model_index": pl.Int32,
        "mesh_resolution": pl.Float64,
    }
)
KEYPOINTS = pl.Schema(
    {
        "class": pl.String,
        "sample": pl.String,
        "row": pl.Int32,
        "model_index": pl.Int32,  # Null for a keypoint of the scene.
        **dict.fromkeys(["x", "y", "z", "scale", "score"], pl.Float64),
    }
)
