"""The KITTI object benchmark: its constants, settings and checks."""

from dataclasses import replace
from itertools import product
from typing import Literal, NamedTuple

from highbeam.detection.settings import DetectionSettings
from highbeam.schemas.checks import Check

CLASSES = ("Car", "Pedestrian", "Cyclist")
NEIGHBOURS = {"Van": "Car", "Person_sitting": "Pedestrian"}
"""Labels that are too like a class for a detection of them to be wrong."""
DONT_CARE = "DontCare"
TYPES = (*CLASSES, *NEIGHBOURS, "Truck", "Tram", "Misc", DONT_CARE)

IMAGE_BOX = ("x1", "y1", "x2", "y2")
LABEL_NUMBERS = ("truncation", "occlusion", "alpha", *IMAGE_BOX, "h", "w", "l", "x", "y", "z", "ry")
RESULT_NUMBERS = (*LABEL_NUMBERS, "score")
NO_ALPHA, NO_POSITION = -10.0, -1000.0
NO_SIZE = (0.0, -1.0)
"""What detectors write for a size that they do not estimate."""

MAX_FILE_BYTES = 4 << 20
MAX_LABELS_A_FRAME, MAX_DETECTIONS_A_FRAME = 1_000, 10_000


class Difficulty(NamedTuple):
    min_height_px: float
    max_occlusion: int
    max_truncation: float


DIFFICULTIES = {
    "easy": Difficulty(40, 0, 0.15),
    "moderate": Difficulty(25, 1, 0.3),
    "hard": Difficulty(25, 2, 0.5),
}
LOOSE = "_loose"
"""Ends the metrics and the record columns of the Python ports' second set of overlaps."""
MATCHED_BY = {
    "image": ("image", ""),
    "aos": ("image", ""),
    "bev": ("bev", ""),
    "3d": ("3d", ""),
    f"bev{LOOSE}": ("bev", LOOSE),
    f"3d{LOOSE}": ("3d", LOOSE),
}
"""Each metric, the space whose overlap decides its matches, and the ending of its columns."""
OVERALL = "Overall"
SPACES = ("image", "bev", "3d")
MATCHINGS = tuple(product(SPACES, DIFFICULTIES))
"""An object's nine records, in order. The last is the one that the analysis reads."""
AVERAGES = ("R40", "R11")


def metric_name(class_name: str, metric: str, difficulty: str, average: str) -> str:
    return f"{class_name}_{metric}/{difficulty}_{average}"


class KittiSettings(DetectionSettings):
    overlaps: Literal["strict", "loose"] = "strict"
    drives: str | None = None

    PATHS = DetectionSettings.PATHS | {"drives"}
    NEUTRAL = frozenset({"missing_samples", "drives"})

    def min_overlap(self, class_name: str, space: str, ending: str = "") -> float:
        """The IoU that a match must exceed, in the metrics with this ending."""
        if (self.overlaps == "loose" or ending == LOOSE) and space != "image":
            return 0.5 if class_name == "Car" else 0.25
        return 0.7 if class_name == "Car" else 0.5


FRAMES_HAVE_LABELS = Check(
    "missing_labels",
    "error",
    "frames of the split have no label file",
    "Check that --truth is the label_2 folder that --split belongs to.",
)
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
    "objects have a size of zero or less",
    "h, w and l are full sizes in metres. For an object with no 3D box, set x, y and z to -1000.",
)
SCORED_LABELS = Check(
    "scored_labels",
    "warning",
    "labels end in a 16th column that looks like a detector's score, and is not used",
    "Check that --truth holds the labels, and not results.",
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
    "warning",
    "detections are under 25 px high in the image, and count at no difficulty",
    "BEV and 3D need the image box too: project each 3D box, and write x1 y1 x2 y2 in pixels.",
    tolerance=0.9,
)
SIZE_ORDER = Check(
    "size_order",
    "warning",
    "detections have sizes that look like l, h, w order",
    "KITTI's order is h, w, l (height, width, length). Another order leaves the 2D figures normal "
    "and takes BEV and 3D to about zero. Reorder columns 9 to 11.",
    tolerance=0.5,
)
LABEL_SIZE_ORDER = replace(
    SIZE_ORDER, name="label_size_order", problem="labels have sizes that look like l, h, w order"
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
