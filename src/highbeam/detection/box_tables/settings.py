"""Which of a user's own boxes are scored, and as what class."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    field_validator,
    model_validator,
)

from highbeam.detection.box_tables.logs.settings import LogSettings
from highbeam.schemas.settings import Configuration, TableSettings

Origin = Literal["center", "bottom"]


class Region(Configuration):
    """The least and the greatest of each coordinate of a box's centre, in the vehicle's frame."""

    forward_m: tuple[float, float] | None = None
    left_m: tuple[float, float] | None = None
    up_m: tuple[float, float] | None = None

    @field_validator("*")
    @classmethod
    def _rises(cls, ends: tuple[float, float] | None) -> tuple[float, float] | None:
        if ends and ends[0] >= ends[1]:
            raise ValueError("give the least and then the greatest")
        return ends


class BoxTableSettings(TableSettings, LogSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads the class `3` as a number.

    NEUTRAL = frozenset({"origin", "prediction_origin"})

    origin: Origin = "center"
    """Whether `z` is the centre of a box or its bottom face."""
    prediction_origin: Origin | None = None
    """Whether `z` is the centre or the bottom face of a predicted box, if that differs from
    `origin`."""
    category_map: dict[str, str | None] = Field(default_factory=dict)
    """Renames classes in both tables, as in `{worker: pedestrian}`, or drops those that are mapped
    to `null`."""
    class_range: dict[str, PositiveFloat] = Field(default_factory=dict)
    """For each class, the distance from the vehicle in metres at which its boxes are no longer
    scored, as in `{car: 50}`."""
    min_range: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    """For each class, the distance from the vehicle in metres below which its boxes are not
    scored."""
    min_points: NonNegativeInt = 0
    """Excludes the labels whose `points` column shows fewer lidar points than this."""
    region: Region | None = None
    """Scores only the boxes whose centres lie within these bounds around the vehicle, as in
    `{forward_m: [0, 60], left_m: [-10, 10], up_m: [-1, 3]}`."""
    excluded_labels: Literal["drop", "ignore"] = "drop"
    """Whether a label that is excluded by range, region or points is removed (`drop`), or stays so
    that a prediction on it is neither right nor wrong (`ignore`)."""

    @property
    def listed_classes(self) -> Sequence[str]:
        """The only classes that are scored. If there is none, all are."""
        return ()

    @model_validator(mode="after")
    def _bands_hold_something(self) -> Self:
        for name, least in self.min_range.items():
            if name in self.class_range and least >= self.class_range[name]:
                raise ValueError(f"the min_range of {name!r} must be below its class_range")
        return self
