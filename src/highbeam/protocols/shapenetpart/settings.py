"""The ShapeNetPart benchmark: its parts and settings."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, StringConstraints, field_validator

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
    """The shape categories, each with the ids of its parts."""
    restrict_to_category: bool = False
    """For predictions that are logits, whether to choose only among the parts of the shape's own
    category, as PointNet does, instead of among all parts."""

    @field_validator("part_ids")
    @classmethod
    def _parts_differ(cls, part_ids: Mapping[str, _Parts]) -> Mapping[str, _Parts]:
        parts = [part for own in part_ids.values() for part in own]
        if len(set(parts)) < len(parts):
            raise ValueError("a part is listed twice")
        return part_ids
