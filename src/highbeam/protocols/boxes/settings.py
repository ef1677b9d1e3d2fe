"""Oriented 3D boxes by IoU: settings, column and metric names, limits and checks."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    field_validator,
    model_validator,
)

from highbeam.detection.curves import Interpolation
from highbeam.detection.settings import DetectionSettings
from highbeam.schemas.checks import Check
from highbeam.schemas.settings import Configuration, MissingSamples

Origin = Literal["center", "bottom"]
Threshold = Annotated[float, Field(ge=0, lt=1)]

_DEFAULT_THRESHOLDS = (0.25, 0.5)
_DEFAULT_DISTANCES = (2.0,)

ERRORS = ("ate", "ase", "aoe", "ave")
"""Of a match: position from above, 1 less the IoU of the sizes, heading and velocity."""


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


class BoxSettings(DetectionSettings):
    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads the class `3` as a number.

    NEUTRAL = frozenset({"origin", "prediction_origin"})

    criterion: Literal["iou_3d", "iou_bev", "center_distance"] = "iou_3d"
    thresholds: (
        Annotated[tuple[NonNegativeFloat, ...] | dict[str, NonNegativeFloat], Field(min_length=1)]
        | None
    ) = None
    """For any criterion: a list for every class, or one for each of the classes to score."""
    iou_thresholds: tuple[Threshold, ...] = Field(_DEFAULT_THRESHOLDS, min_length=1, max_length=100)
    iou_per_class: Annotated[dict[str, Threshold], Field(min_length=1)] | None = None
    interpolation: Interpolation = "all"
    origin: Origin = "center"
    prediction_origin: Origin | None = None
    """Where the predictions differ from `origin`."""
    category_map: dict[str, str | None] = Field(default_factory=dict)
    class_range: dict[str, PositiveFloat] = Field(default_factory=dict)
    min_points: NonNegativeInt = 0
    region: Region | None = None
    excluded_labels: Literal["drop", "ignore"] = "drop"
    errors: bool = False
    missing_samples: MissingSamples = "empty"
    """A table has no row for a sample in which nothing was detected, so this is no fault."""

    @field_validator("iou_thresholds", "thresholds", mode="before")
    @classmethod
    def _one_is_a_list(cls, value: Any) -> Any:
        return [value] if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _thresholds_are_unambiguous(self) -> Self:
        if self.iou_per_class and self.iou_thresholds != _DEFAULT_THRESHOLDS:
            raise ValueError("set either iou_thresholds or iou_per_class, not both")
        by_iou = self.iou_per_class or self.iou_thresholds != _DEFAULT_THRESHOLDS
        if by_iou and (self.thresholds or self.by_distance):
            raise ValueError(
                "with thresholds or center_distance, leave out iou_thresholds and iou_per_class"
            )
        if not self.by_distance and max((self.by_class or {}).values() or self.levels) >= 1:
            raise ValueError(
                "an IoU threshold must be below 1. For metres, set criterion to center_distance"
            )
        if len(self.levels) > 100:
            raise ValueError("there may be 100 thresholds at most")
        if len(set(self.suffixes)) < len(self.suffixes):
            raise ValueError(
                "iou_thresholds lists a threshold twice" if by_iou else "thresholds lists one twice"
            )
        return self

    @property
    def by_distance(self) -> bool:
        return self.criterion == "center_distance"

    @property
    def by_class(self) -> dict[str, float] | None:
        return self.thresholds if isinstance(self.thresholds, dict) else self.iou_per_class

    @property
    def levels(self) -> tuple[float, ...]:
        """The thresholds for every class, unless they are `by_class`. The first is the main one."""
        if isinstance(self.thresholds, tuple):
            return self.thresholds
        return _DEFAULT_DISTANCES if self.by_distance else self.iou_thresholds

    def main_threshold(self, name: str) -> float:
        return (self.by_class or {}).get(name, self.levels[0])

    @property
    def suffixes(self) -> list[str]:
        """What ends the metrics and record columns of each matching: `@0.25`, or none by class."""
        return [""] if self.by_class else [f"@{each:g}" for each in self.levels]


NO_LABELS = Check(
    "no_labels",
    "error",
    "runs have no label that counts",
    "Check --truth and --split, the column `ignore`, and the names in iou_per_class.",
)
CLASS_WITHOUT_LABELS = Check(
    "class_without_labels",
    "warning",
    "classes are predicted or listed, and have no label that counts",
    "Names must match exactly. Such a class is left out of mAP, unless iou_per_class lists it: "
    "then it scores 0.",
)
SIMILAR_CLASSES = Check(
    "similar_classes",
    "warning",
    "classes of the labels are spelt in several ways",
    "Each spelling is scored as a class of its own. Mend the labels, or join them by category_map.",
)
FEW_LABELS = Check(
    "few_labels",
    "warning",
    "classes have too few labels to fill the 41 recall slots",
    "With r11 and r40, even a perfect result then scores below 1. Score more samples, or "
    "--set interpolation=all.",
)
UNUSED_RANGE = Check(
    "unused_range",
    "warning",
    "classes of class_range have no box",
    "Its names are those after category_map, and must match exactly.",
)
SIZE_ORDER = Check(
    "size_order",
    "warning",
    "predictions that lie on a label fit it far better with dy and dz exchanged",
    "The sizes of one table seem to be in l, h, w order. dx, dy and dz are length, width and "
    "height.",
    tolerance=0.5,
    min_examined=10,
)
ORIGIN_DIFFERS = Check(
    "origin_differs",
    "warning",
    "predictions that lie on a label are half its height above or below it",
    "One table seems to give z at the bottom face, as mmdet3d does. Set `origin` for both tables, "
    "and `prediction_origin` where the predictions differ, to center or bottom.",
    tolerance=0.5,
    min_examined=10,
)
