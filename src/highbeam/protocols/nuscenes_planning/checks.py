"""The checks on the truth and on the predicted paths."""

from dataclasses import replace

from highbeam.plugin import Check

MALFORMED_PATH = Check(
    "malformed_path",
    "error",
    "paths are not six positions",
    "Give each sample token six [x, y], for 0.5 s to 3 s from then. Leave out the present "
    "position, any heading, and the paths for other commands.",
)
REPEATED_SAMPLE = Check(
    "repeated_sample",
    "error",
    "samples are listed more than once",
    "A JSON parser would silently keep the last. Give each sample one path.",
)
WRONG_STEPS = Check(
    "wrong_steps",
    "error",
    "samples do not have each of the steps 1 to 6 once",
    "Give each sample six rows. Step 1 is 0.5 s after the sample, and step 6 is 3 s after it.",
)
NOT_FINITE = Check(
    "not_finite",
    "error",
    "predicted positions are missing, NaN, infinite or absurdly large",
    "Look for an overflow in the model. No figure is defined for such a path.",
)
MISSING_REMEDY = (
    "Check --split and the sample tokens. Only uniad needs the last six samples of a scene: if the "
    "model plans none for those, --set protocols=[vad,sparsedrive]. To leave out whatever is "
    "missing, in a partial run, --set missing_samples=skip."
)

BROKEN_SCENE = Check(
    "broken_scene",
    "error",
    "samples have a `next` that is not the following sample of their scene",
    "The true path runs along `next`, which is empty only at a scene's end. Use tables that hold "
    "whole scenes, and choose among their samples with --split.",
)
NO_POSE = Check(
    "no_pose",
    "error",
    "samples lack a usable ego pose or calibration",
    "Every sample of a scored scene needs a lidar key frame, whose ego_pose and calibrated_sensor "
    "have a finite translation and a rotation that is not zero.",
)
BAD_LABEL = Check(
    "bad_label",
    "error",
    "labels have a missing or infinite number, a negative size or a zero rotation",
    "No collision with such a label could be found. Mend it, or remove it from its track.",
)
NO_POINT_COUNT = Check(
    "no_point_count",
    "error",
    "labels have no count of lidar points",
    "vad and sparsedrive would see no obstacle there. Fill in num_lidar_pts, or "
    "--set protocols=uniad, which needs none.",
)
BROKEN_TRACK = Check(
    "broken_track",
    "error",
    "labels name a next annotation that their scene does not have",
    "Some annotations seem to be lost, and no path can collide with those. Use whole tables.",
)
LOST_LABELS = replace(BROKEN_TRACK, severity="mistake")
"""Only vad needs the links themselves."""
UNLABELLED_SCENE = Check(
    "unlabelled_scene",
    "mistake",
    "scenes have no annotation at all",
    "No path can collide there, which lowers the collision rates. Use whole tables, or leave those "
    "scenes out with --split.",
)
NO_OBSTACLES = Check(
    "no_obstacles",
    "mistake",
    "labelled scenes have no label that a protocol takes for an obstacle",
    "That protocol finds no collision there. vad and sparsedrive need num_lidar_pts above 0.",
    tolerance=0.5,
)
FOREIGN_CATEGORY = Check(
    "foreign_category",
    "mistake",
    "labels have a category that is not nuScenes'",
    "uniad and vad take no such label for an obstacle. Use nuScenes' names, such as vehicle.car, "
    "or --set protocols=sparsedrive.",
)
SAMPLE_RATE = Check(
    "sample_rate",
    "mistake",
    "scenes have samples that are not half a second apart",
    "Step k is the k-th sample, so the figures at 1, 2 and 3 s are for other times here. Keep "
    "samples at 2 Hz in the tables, with timestamps in microseconds.",
)
SIDEWAYS_LIDAR = Check(
    "sideways_lidar",
    "mistake",
    "moving samples drive more along the lidar's x than along its y",
    "The protocols take y to be forward, as on the nuScenes car, so the vehicle's outline and "
    "driving straight on are wrong here. Turn the lidar's calibration and the paths to match.",
    tolerance=0.5,
    min_examined=10,
)

MIRRORED_X = Check(
    "mirrored_x",
    "mistake",
    "runs have paths that turn left where the truth turns right, and the reverse",
    "x must point right. UniAD's saved planning_traj is mirrored: negate x, or convert its results "
    "with highbeam_bridge.planning.from_uniad.",
)
MIRRORED_Y = Check(
    "mirrored_y",
    "mistake",
    "runs have paths that go backwards where the truth goes forward",
    "Give positions in the lidar's frame, where x points right and y forward.",
)
OFFSETS = Check(
    "offsets",
    "mistake",
    "runs have paths that hold each step's offset, and not its position",
    "VAD saves such offsets. Take their cumulative sum, or convert its results with "
    "highbeam_bridge.planning.from_vad.",
)
SWAPPED_AXES = Check(
    "swapped_axes",
    "mistake",
    "runs have paths that drive along x",
    "Give positions in the lidar's frame, where x points right and y forward.",
)
OTHER_UNIT = Check(
    "other_unit",
    "mistake",
    "runs have paths in centimetres or millimetres",
    "Give positions in metres.",
)
MAP_FRAME = Check(
    "map_frame",
    "mistake",
    "runs have paths in the map's frame",
    "Give positions in the sample's LIDAR_TOP frame: apply the inverse of its ego_pose, and then "
    "the inverse of its calibrated_sensor.",
)
