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
    prediction_origin: Origin | None = None
    """Where the predictions differ from `origin`."""
    category_map: dict[str, str | None] = Field(default_factory=dict)
    class_range: dict[str, PositiveFloat] = Field(default_factory=dict)
    min_range: dict[str, NonNegativeFloat] = Field(default_factory=dict)
    min_points: NonNegativeInt = 0
    region: Region | None = None
    excluded_labels: Literal["drop", "ignore"] = "drop"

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
