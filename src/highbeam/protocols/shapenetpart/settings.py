"""The ShapeNetPart benchmark: its constants, settings and checks."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

from highbeam.schemas.checks import Check
from highbeam.schemas.settings import Settings

PART_IDS = {
    "Airplane": (0, 1, 2, 3),
    "Bag": (4, 5),
    "Cap": (6, 7),
    "Car": (8, 9, 10, 11),
    "Chair": (12, 13, 14, 15),
    "Earphone": (16, 17, 18),
    "Guitar": (19, 20, 21),
    "Knife": (22, 23),
    "Lamp": (24, 25, 26, 27),
    "Laptop": (28, 29),
    "Motorbike": (30, 31, 32, 33, 34, 35),
    "Mug": (36, 37),
    "Pistol": (38, 39, 40),
    "Rocket": (41, 42, 43),
    "Skateboard": (44, 45, 46),
    "Table": (47, 48, 49),
}
MAX_PARTS = 10_000

_Category = Annotated[str, StringConstraints(min_length=1)]
_Parts = Annotated[tuple[Annotated[int, Field(ge=0, lt=MAX_PARTS)], ...], Field(min_length=1)]


class ShapeNetPartSettings(Settings):
    part_ids: Mapping[_Category, _Parts] = Field(default=PART_IDS, min_length=1)
    restrict_to_category: bool = False

    @field_validator("part_ids")
    @classmethod
    def _parts_differ(cls, part_ids: Mapping[str, _Parts]) -> Mapping[str, _Parts]:
        parts = [part for own in part_ids.values() for part in own]
        if len(set(parts)) < len(parts):
            raise ValueError("a part is listed twice")
        return part_ids


UNKNOWN_TRUE_PART = Check(
    "unknown_true_part",
    "error",
    "shapes have a true label that is no part",
    "The last column holds the part, from 0 to 49. For other parts, set `part_ids`.",
)
NO_SINGLE_CATEGORY = Check(
    "no_single_category",
    "error",
    "shapes have true parts of no category or of several",
    "Give each shape its own points, and number the parts over all categories, not within each.",
)
WRONG_SIZE = Check(
    "wrong_size",
    "error",
    "predictions do not fit their shape",
    "Give a label, or a row with a logit for every part, for each true point, in the same order.",
)
UNKNOWN_PREDICTED_PART = Check(
    "unknown_predicted_part",
    "error",
    "predictions hold a label that is no part, or a logit that is NaN",
    "Labels are whole numbers from 0 to 49, unless `part_ids` says otherwise.",
)
FOREIGN_PARTS = Check(
    "foreign_parts",
    "warning",
    "shapes are mostly predicted as parts of another category",
    "Number the parts over all categories (0 to 49), not from 0 within each.",
    tolerance=0.25,
)
NOTHING_TO_RESTRICT = Check(
    "nothing_to_restrict",
    "warning",
    "predictions are labels, on which restrict_to_category has no effect",
    "Give logits as .npy files, or restrict the argmax before you write the labels.",
)
