"""The checks on the Lyft Perception Challenge's inputs and records."""

from dataclasses import replace

from highbeam.protocols.lyft.settings import LABEL_HEIGHT, LyftSettings
from highbeam.schemas.checks import Check

REPEATED_SAMPLE = Check(
    "repeated_sample", "error", "frames occur more than once", "Keep one of each."
)
MISSING_MASKS = Check(
    "missing_masks",
    "error",
    "frames have only one of their two masks",
    "car/ and road/ must hold the same names. Save a mask of zeros where a class is absent.",
)
PAIRED_BY_ORDER = Check(
    "paired_by_order",
    "mistake",
    "masks can be paired with the truth only by their order",
    "Name each mask after its label, or by its frame's number from 1, to rule out a shift.",
)
BROKEN_PNG = Check(
    "broken_png",
    "error",
    "frames cannot be read",
    "In JSON a frame is [car, road], each a whole PNG in base64. Encode or copy it again.",
)
WRONG_SIZE = Check(
    "wrong_size",
    "error",
    "masks differ in size from their truth",
    "Pad or resize each mask to the whole frame, if the model ran on a crop.",
)
UNKNOWN_CLASS = Check(
    "unknown_class",
    "error",
    "labels hold a class id outside the range",
    "Use CARLA's raw labels, with the id in the red channel, and not the colored ones. Later "
    "CARLA versions renumber the classes: for those, set car_ids and road_ids, or max_class_id.",
)
UNUSUAL_HEIGHT = Check(
    "unusual_height",
    "error",
    f"labels are not {LABEL_HEIGHT} rows high, so the hood may begin elsewhere",
    "Set hood_row to the hood's first row, or to null if there is none.",
)
MASK_NOT_BINARY = Check(
    "mask_not_binary",
    "warning",
    "masks hold values other than 0 and 1",
    "Every non-zero pixel counts as a member here. The official scorer leaves a 255 out of every "
    "count, so save masks of 0 and 1 to get its figures.",
)
SOFT_MASK = Check(
    "soft_mask",
    "mistake",
    "masks hold several values beside 0, as probabilities and class ids do",
    "Threshold each mask to 0 and 1, or else every pixel that is not 0 counts as a member.",
)
CLASS_WITHOUT_PREDICTIONS = Check(
    "class_without_predictions",
    "warning",
    "classes have no predicted pixel in any frame",
    "Their F is 0 and their precision null, where the official scorer prints nan.",
)
CLASSES_SWAPPED = Check(
    "classes_swapped",
    "mistake",
    "frames fit the truth better with their two masks swapped",
    "The order is [car, road].",
    tolerance=0.5,
)
PIXELS_ADD_UP = Check(
    "pixels_add_up",
    "error",
    "records have pixel counts that do not fit their frame",
    "This is a bug in highbeam. Please report it.",
    "results",
)


def unless_accepted(check: Check, settings: LyftSettings) -> Check:
    """Makes a mistake block, where the figure would be our guess and not the official one."""
    if check.name in settings.accept:
        return check
    remedy = f"{check.remedy} If the input is as you mean it, --set accept=[{check.name}]."
    return replace(check, severity="error", remedy=remedy)
