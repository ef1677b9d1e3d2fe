"""The mistakes that are recognised in any benchmark of boxes, and three plain warnings."""

from dataclasses import dataclass
from math import floor, sqrt
from typing import Literal

from highbeam.schemas.checks import Check

_DEVIATIONS = 3.8


@dataclass(frozen=True)
class Mistake(Check):
    """A sign that stops a release, and so must be beyond what noise can do.

    A box of a sound input shows it with a probability of `chance` at worst. The check fails when
    the offenders exceed both the `tolerance` and that chance by 3.8 standard deviations. The
    defaults are for boxes that each fit either the input as it is or the input with the mistake
    undone, which for the weakest model is the toss of a coin. It then takes 15 of 15, 19 of 20, or
    over 80% of many.
    """

    severity: Literal["error", "mistake", "warning"] = "mistake"
    problem: str = ""
    remedy: str = ""
    tolerance: float = 0.8
    min_examined: int = 10
    chance: float = 0.5

    def allowed(self, examined: int) -> int:
        mean = self.chance * examined
        by_chance = floor(mean + _DEVIATIONS * sqrt(mean * (1 - self.chance)))
        return min(examined, max(super().allowed(examined), by_chance))


DUPLICATE_LABELS = Mistake(
    "duplicate_labels",
    problem="labels repeat an earlier one of their sample exactly",
    remedy="Each repeat would have to be found again. Look for a copy of a file in the folder, an "
    "export appended to an older one, or a join that multiplies rows.",
    tolerance=0.02,
    chance=0.02,
)
DUPLICATE_PREDICTIONS = Check(
    "duplicate_predictions",
    "warning",  # A model can do this by itself, and the predictions in Waymo's sample files do.
    "confident predictions repeat an earlier one of their sample exactly",
    "Each repeat is scored as a prediction of its own. Look for a copy of a file in the folder, "
    "results appended to older ones, or a distributed sampler that repeats samples.",
    tolerance=0.02,
    min_examined=10,
)
CLASSES_SWAPPED = Check(
    "classes_swapped",
    "mistake",
    "predicted classes lie on the labels of another class",
    "The two sides seem to name or number their classes differently. Check the order of the "
    "model's classes, and whether its numbers start at 0 or 1.",
)
CLASS_WITHOUT_PREDICTIONS = Check(
    "class_without_predictions",
    "warning",
    "classes have labels and no prediction",
    "All their labels are missed. Check the model's class names, and its score threshold.",
)
SCORES_CUT_OFF = Check(
    "scores_cut_off",
    "warning",
    "runs have only high scores",
    "The predictions seem to have been cut at a threshold, which ends the curves early and lowers "
    "the figures. Save them down to a score of about 0.05.",
)

WRONG_FRAME = Mistake(
    "wrong_frame",
    problem="of the samples' best predictions are in another frame than the labels",
    remedy="Give the centres and headings of both sides in one frame, in metres and with z up.",
    tolerance=0.5,
    chance=0.25,
)
OUT_OF_RANGE = Mistake(
    "out_of_range",
    problem="confident predictions lie more than twice the largest range from the vehicle",
    remedy="Check their frame and units against those of the truth.",
    tolerance=0.9,
)
ORIGIN_DIFFERS = Mistake(
    "origin_differs",
    problem="predictions that lie on a label are half its height above or below it",
    remedy="One side seems to give z at the bottom face, and the other at the centre.",
)

SIZE_ORDER = Mistake(
    "size_order",
    problem="predictions fit their label only if the height changes places with another size",
    remedy="The two sides seem to give the length, width and height in different orders.",
)
SIZE_SWAPPED = Mistake(
    "width_length_swapped",
    problem="predictions on a long object have its length as their width",
    remedy="Width and length seem swapped on one side. The length lies along the heading.",
)

YAW_IN_DEGREES = Mistake(
    "yaw_in_degrees",
    problem="confident predictions, or their labels, have a yaw of more than two full turns",
    remedy="Yaw is in radians. Convert it if it is in degrees.",
    tolerance=0.05,
    min_examined=0,  # No noise gives such a value, so a small input needs no more evidence.
    chance=0.05,
)
QUATERNION_ORDER = Mistake(
    "quaternion_order",
    problem="turned predictions stand upright only if their rotation is read as x, y, z, w",
    remedy="That is the order of SciPy and ROS. Give it as w, x, y, z.",
)
YAW_TURNED = Mistake(
    "yaw_off_by_90_degrees",
    problem="predictions on a long object point across it",
    remedy="Yaw seems off by 90 degrees. It is measured from the x axis to the box's length.",
)
YAW_REVERSED = Mistake(
    "yaw_off_by_180_degrees",
    problem="predictions on a long object point backwards",
    remedy="Yaw seems off by 180 degrees. Check the sign of the direction classifier.",
)
_MIRRORED = "predictions on a long object have its heading mirrored"
_YAW_RUNS = "Yaw runs counter-clockwise from the x axis, seen from above."


def _mirrored(frame: str, *, turned: bool) -> Mistake:
    name, problem, mended = "yaw_mirrored", _MIRRORED, "-yaw"
    if turned:
        name, problem = f"{name}_and_turned", f"{problem} and turned by 90 degrees"
        mended = "-yaw - pi/2, which mmdetection3d used before 1.0"
    remedy = f"{_YAW_RUNS} In the {frame} frame, try {mended}."
    return Mistake(f"{name}_in_{frame}_frame", problem=problem, remedy=remedy)


YAW_MIRRORED = {
    (frame, turned): _mirrored(frame, turned=turned)
    for frame in ("global", "ego")
    for turned in (False, True)
}
