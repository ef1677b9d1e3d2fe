"""3D keypoint repeatability: settings, limits, checks, and the shapes of its inputs."""

from collections.abc import Iterable
from typing import NamedTuple

import polars as pl
from pydantic import Field, NonNegativeFloat, PositiveFloat

from highbeam.schemas.checks import Check
from highbeam.schemas.errors import InputError, suggest
from highbeam.schemas.settings import Settings

MAX_KEYPOINTS = 1_000_000
MAX_FEAT_BYTES = 128 << 20
MAX_INI_BYTES = 1 << 20
MAX_POSE_BYTES = 1 << 16

MEASURES = ("absolute_repeatability", "relative_repeatability", "scale_repeatability")


class KeypointSettings(Settings):
    """Both radii are in mesh resolutions. `mesh_resolution` is in the clouds' own unit: one length
    for every model, or lengths by the name that the INI gives a model, without `.ply`."""

    NEUTRAL = frozenset({"noise_levels"})

    epsilon: PositiveFloat = 2.0
    occlusion_radius: PositiveFloat = 2.0
    mesh_resolution: PositiveFloat | dict[str, PositiveFloat] | None = None
    noise_levels: list[NonNegativeFloat] | None = Field(None, min_length=1)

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

BROKEN_INI = Check(
    "broken_ini",
    "error",
    "INI files cannot be used",
    "[MODELS] needs NUMBER, MODEL_<i> and MODEL_<i>_GROUNDTRUTH, and [SCENE] needs PATH.",
)
MISSING_FILES = Check(
    "missing_files",
    "error",
    "clouds and poses that the INI files name are missing",
    "--truth must be the folder that the INI's paths start from. A cloud's file adds its noise "
    "level to the name, as in Doll018_0.ply. --split scores a part of the scenes.",
)
REPEATED_NAME = Check(
    "repeated_name",
    "error",
    "names stand for more than one file",
    "Keypoints are found by the name of their cloud, so each may occur once. Remove the copy, or "
    "choose one data set with --split FOLDER.",
)
BROKEN_PLY = Check("broken_ply", "error", "PLY files are broken", "Copy or export them again.")
BROKEN_POSE = Check(
    "broken_pose",
    "error",
    "poses cannot be used",
    "A pose is four rows of four numbers, with the translation in the last column.",
)
POSE_NOT_RIGID = Check(
    "pose_not_rigid",
    "warning",
    "poses scale, shear or mirror their model",
    "They are applied as they are, while the radii and the scales stay in the model's unit.",
)
NO_RESOLUTION = Check(
    "no_resolution",
    "error",
    "models have no mesh resolution",
    "Give it in the clouds' unit: --set mesh_resolution=LENGTH for all models, or "
    "--set mesh_resolution.MODEL=LENGTH for one.",
)
NO_DETECTOR = Check(
    "no_detector",
    "error",
    "prediction folders hold no keypoints of these clouds",
    "Name each file <Detector>_<cloud>.feat, with the cloud's noise suffix.",
)
BROKEN_FEAT = Check(
    "broken_feat",
    "error",
    "keypoint files cannot be used",
    "A .feat file has the count N on its first line, then N rows of x y z scale index score.",
)
SCALE_NOT_POSITIVE = Check(
    "scale_not_positive",
    "warning",
    "files of adaptive detectors hold scales that are not positive",
    "Those keypoints take no part in the scale repeatability. Name a fixed-scale detector's files "
    "<Detector>_R-<radius>_<cloud>.feat.",
)
NOTHING_VISIBLE = Check(
    "nothing_visible",
    "warning",
    "pairs have model keypoints, but none that is visible in the scene",
    "They are left out of the relative repeatability. If they are many, check that the pose maps "
    "the model into the scene, and that the keypoints are in the model's frame and unit.",
    "results",
)
REPEATS_ARE_SOUND = Check(
    "repeats_are_sound",
    "error",
    "repeatable keypoints are hidden or have no partner",
    "This is a bug in highbeam. Please report it.",
    "results",
)
