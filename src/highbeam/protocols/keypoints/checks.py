"""The checks on the keypoint benchmark's inputs and records."""

from highbeam.schemas.checks import Check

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
    "mistake",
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
    "mistake",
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
PAIRS_LEFT_OUT = Check(
    "pairs_left_out",
    "mistake",
    "pairs have no visible model keypoint, so the relative repeatability is that of the others",
    "Check that each pose maps the model into the scene, that the keypoints are in the model's "
    "frame and unit, and that the models' files are not empty.",
    "results",
    tolerance=0.25,
)
NOTHING_REPEATED = Check(
    "nothing_repeated",
    "warning",
    "pairs of an adaptive detector have visible model keypoints, but none that repeats",
    "They score 0, and are left out of the scale repeatability.",
    "results",
)
REPEATS_ARE_SOUND = Check(
    "repeats_are_sound",
    "error",
    "repeatable keypoints are hidden or have no partner",
    "This is a bug in highbeam. Please report it.",
    "results",
)
