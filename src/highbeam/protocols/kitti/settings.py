"""The KITTI object benchmark: its constants and settings."""

from itertools import product
from typing import Literal, NamedTuple

from highbeam.detection.settings import DetectionSettings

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
    """The IoU that a match must exceed: `strict` is the official 0.7 for cars and 0.5 for the rest,
    and `loose` lowers these to 0.5 and 0.25 in bird's-eye view and 3D."""
    drives: str | None = None
    """The path of the devkit's `mapping` folder, which tells each frame's drive, so that
    `highbeam compare` can give confidence intervals."""
    truncation: Literal["fraction", "ignored"] = "fraction"
    """Whether the labels' second column is the truncated fraction of the object, or is to be
    ignored, as for View-of-Delft."""

    PATHS = DetectionSettings.PATHS | {"drives"}
    NEUTRAL = frozenset({"missing_samples", "drives"})

    def min_overlap(self, class_name: str, space: str, ending: str = "") -> float:
        """The IoU that a match must exceed, in the metrics with this ending."""
        if (self.overlaps == "loose" or ending == LOOSE) and space != "image":
            return 0.5 if class_name == "Car" else 0.25
        return 0.7 if class_name == "Car" else 0.5
