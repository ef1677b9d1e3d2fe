"""The input checks of KITTI, beside the mistakes that are recognised in any boxes."""

from highbeam.detection.mistakes.checks import Mistake
from highbeam.protocols.kitti.settings import LABEL_NUMBERS, TYPES
from highbeam.schemas.checks import Check

COLUMN_COUNT = Check(
    "column_count",
    "error",
    "lines have a missing or an extra column",
    f"A label is `type {' '.join(LABEL_NUMBERS)}`, and a result ends with `score`.",
)
NOT_FINITE = Check(
    "not_finite",
    "error",
    "lines hold a value that is not a finite number",
    "Write numbers with a decimal point, without NaN or infinity, and no header line.",
)
SIZE_NOT_POSITIVE = Check(
    "size_not_positive",
    "error",
    "objects of a scored type have a size of zero or less",
    "h, w and l are full sizes in metres. For an object with no 3D box, set x, y and z to -1000.",
)
TRUNCATION = Check(
    "truncation_not_fraction",
    "error",
    "labels have a truncation above 1, and would count at no difficulty",
    "Column 2 is the fraction of an object that lies outside the image. If it holds something "
    "else, such as View-of-Delft's track ids, --set truncation=ignored.",
)
SCORED_LABELS = Check(
    "scored_labels",
    "warning",
    "labels end in a 16th column that looks like a detector's score, and is not used",
    "Check that --truth holds the labels, and not results.",
)
EMPTIED_LABELS = Check(
    "emptied_labels",
    "mistake",
    "frames have an empty label file, and a detection with a score of 0.5 or more",
    "Every frame of KITTI has a label. Check that the files were copied whole.",
    tolerance=0.1,
    min_examined=50,
)
SIZES_GIVEN = Check(
    "missing_sizes",
    "warning",
    "detections have a position but no height or no size, and match nothing where that is needed",
    "3D needs h, w and l, and BEV needs w and l. If no detection of a class has them, its metric "
    "is null. Otherwise these count as false positives, as in the devkit.",
)
KNOWN_TYPES = Check(
    "unknown_class",
    "warning",
    "objects have a type that KITTI does not know, and are not scored",
    f"The types are {', '.join(TYPES)}, in any letter case.",
)
IMAGE_BOXES = Check(
    "empty_image_boxes",
    "warning",
    "objects have an image box with no area",
    "Write x1 y1 x2 y2 as left, top, right and bottom in pixels. The height of this box decides "
    "whether an object counts in BEV and 3D too.",
)
TALL_ENOUGH = Check(
    "small_detections",
    "mistake",
    "detections are under 25 px high in the image, and count at no difficulty",
    "BEV and 3D need the image box too: project each 3D box, and write x1 y1 x2 y2 in pixels.",
    tolerance=0.9,
    min_examined=10,
)
SIZES_IN_ORDER = (
    "KITTI's order is h, w, l (height, width, length). Another order leaves the 2D figures normal "
    "and takes BEV and 3D to about zero. Reorder columns 9 to 11."
)
LABEL_SIZE_ORDER = Mistake(
    "label_size_order",
    problem="labels have sizes that look like l, h, w or h, l, w order",
    remedy=SIZES_IN_ORDER,
    tolerance=0.5,
    chance=0.25,
)
IN_CAMERA_FRAME = (
    "KITTI's boxes are in the camera's frame, with x right, y down and z ahead. Move them there "
    "through Tr_velo_to_cam and R0_rect, or score them as they are with the benchmark boxes."
)
LIDAR_FRAME, LABEL_LIDAR_FRAME = (
    Mistake(
        name, problem=f"{side} seem to be in the lidar's frame, with z up", remedy=IN_CAMERA_FRAME
    )
    for name, side in (("lidar_frame", "detections"), ("label_lidar_frame", "labels"))
)
ALPHAS_GIVEN = Check(
    "missing_alpha",
    "warning",
    "detections have alpha -10, so AOS is null for every class",
    "One such line is enough, as in the devkit. For AOS, write alpha = ry - atan2(x, z).",
)
CLASSES_DETECTED = Check(
    "unscored_metrics",
    "warning",
    "classes with labels have null metrics, because no detection supports them",
    "The devkit omits these too. 2D and AOS need a detection of the class with x1 >= 0, and BEV "
    "and 3D one with sizes, whose position is not -1000.",
)
ENOUGH_LABELS = Check(
    "few_labels",
    "warning",
    "classes and difficulties have too few labels to fill 41 recall slots",
    "Each slot needs a true positive of its own, so even a perfect result scores under 100. "
    "Evaluate more frames before you compare these figures with published ones.",
)
