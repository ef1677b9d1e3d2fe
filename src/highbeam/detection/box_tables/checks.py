"""The checks on a table of boxes, and its limits."""

from highbeam.schemas.checks import Check

MAX_BOXES_PER_SAMPLE = 20_000
MAX_MAGNITUDE = 1e12

INCOMPLETE_COLUMNS = Check(
    "incomplete_columns",
    "error",
    "tables lack a column that their others need",
    "Give the heading as yaw or as all of qw, qx, qy and qz, the velocity as both vx and vy, and "
    "the vehicle's position as both ego_x and ego_y.",
)
CONTRADICTION = Check(
    "contradictory_columns",
    "error",
    "boxes give their heading or their sizes twice, and the two disagree",
    "Keep the columns that are right: yaw or the quaternion, and dx, dy, dz or length, width, "
    "height.",
)
NOT_FINITE = Check(
    "not_finite",
    "error",
    f"boxes have a value that is empty, NaN, infinite or beyond {MAX_MAGNITUDE:g}",
    "Drop those boxes, or mend the code that wrote them.",
)
SIZE_NOT_POSITIVE = Check(
    "size_not_positive",
    "error",
    "boxes have a size of zero or less",
    "dx, dy and dz are full sizes. Check the order of the columns, and drop padding boxes.",
)
NO_CLASS = Check("no_class", "error", "boxes have no class", "Give every box its class.")
TOO_MANY_BOXES = Check(
    "too_many_boxes",
    "error",
    f"samples have more than the limit of {MAX_BOXES_PER_SAMPLE:,} boxes",
    "Check that `sample` names one frame or scan, and keep the best boxes of each.",
)
NO_EGO_POSE = Check(
    "no_ego_position",
    "error",
    "samples lack the vehicle's pose",
    "Give every sample its ego_x and ego_y, or a table of poses that covers the times of its "
    "labels and predictions without a dropout. Or leave these samples out: with --split, or with "
    "--set unlabelled_samples=skip if the truth does not list them.",
)
NO_FRAME = Check(
    "no_frame",
    "error",
    "samples lack a scene or a finite timestamp, or share their timestamp with another",
    "Frames are put in order by timestamp within their scene. Give each sample one of both. If "
    "all are of one drive, write its name in the column `scene`.",
)
CLASS_WITHOUT_LABELS = Check(
    "class_without_labels",
    "warning",
    "classes are predicted or listed, and have no label that counts",
    "Such a class is left out of the means, unless the thresholds list it: then it scores 0.",
)
SIMILAR_CLASSES = Check(
    "similar_classes",
    "warning",
    "classes of the labels are spelt in several ways",
    "Each spelling is scored as a class of its own. Mend the labels, or join them by category_map.",
)
UNUSED_RANGE = Check(
    "unused_range",
    "warning",
    "classes of class_range or min_range have no box",
    "Its names are those after category_map.",
)
IDS_OF_BOXES = Check(
    "ids_of_boxes",
    "mistake",
    "labels have a track that no other frame of their scene has",
    "`track` seems to name each box, and not its object, so no switch could be seen. Give the id "
    "that stays with the object, as nuScenes' instance_token does.",
    tolerance=0.99,
    min_examined=100,
)
