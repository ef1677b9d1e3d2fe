"""The Lyft Perception Challenge: constants, settings and checks."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

from highbeam.schemas.checks import Check
from highbeam.schemas.settings import Settings

BETAS = {"car": 2.0, "road": 0.5}
"""The classes, in the order of a frame's masks. Cars weigh recall, and the road precision."""

CLASSES = tuple(BETAS)
TARGET_FPS = 10.0
METRICS = (
    *(f"{name}_{measure}" for name in CLASSES for measure in ("precision", "recall", "f")),
    *("average_f", "fps_penalty", "score"),
)

LABEL_HEIGHT = 600
LAST_CLASS_ID = 12
"""The challenge's CARLA labels have this height, and the ids 0 to 12."""

_ClassId = Annotated[int, Field(ge=0, le=255)]
_ClassIds = Annotated[
    tuple[_ClassId, ...],
    Field(min_length=1),
    BeforeValidator(lambda ids: [ids] if isinstance(ids, int) else ids),
]


class LyftSettings(Settings):
    """All but `fps` and `missing_samples` concern CARLA labels as the truth."""

    NEUTRAL = frozenset({"fps", "max_class_id"})

    fps: PositiveFloat | None = None
    car_ids: _ClassIds = (10,)
    road_ids: _ClassIds = (6, 7)
    hood_row: PositiveInt | None = 496
    max_class_id: _ClassId | None = None

    @model_validator(mode="after")
    def _classes_differ(self) -> Self:
        if shared := set(self.car_ids) & set(self.road_ids):
            raise ValueError(f"the id {min(shared)} is in both car_ids and road_ids")
        return self

    @property
    def last_class_id(self) -> int:
        """Whoever sets other ids has labels from another CARLA, whose range is not known here."""
        if self.max_class_id is not None:
            return self.max_class_id
        return 255 if self.departures().keys() & {"car_ids", "road_ids"} else LAST_CLASS_ID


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
    "warning",
    "masks were paired with the truth by their order",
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
    "warning",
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
CLASS_WITHOUT_PREDICTIONS = Check(
    "class_without_predictions",
    "warning",
    "classes have no predicted pixel in any frame",
    "Their F is 0 and their precision null, where the official scorer prints nan.",
)
CLASSES_SWAPPED = Check(
    "classes_swapped",
    "warning",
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
