"""How oriented 3D boxes are matched and scored."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeFloat, field_validator, model_validator

from highbeam.detection.box_tables import BoxTableSettings
from highbeam.detection.box_tables.settings import Region  # noqa: F401 (old checkpoints name it here)
from highbeam.detection.curves import Interpolation
from highbeam.detection.settings import DetectionSettings

Threshold = Annotated[float, Field(ge=0, lt=1)]

_DEFAULT_THRESHOLDS = (0.25, 0.5)
_DEFAULT_DISTANCES = (2.0,)

ERRORS = ("ate", "ase", "aoe", "ave")
"""Of a match: position from above, 1 less the IoU of the sizes, heading and velocity."""


class BoxSettings(BoxTableSettings, DetectionSettings):
    criterion: Literal["iou_3d", "iou_bev", "center_distance"] = "iou_3d"
    """How a prediction is matched to a label: by 3D IoU, by IoU as seen from above, or by the
    distance between their centres as seen from above."""
    thresholds: (
        Annotated[tuple[NonNegativeFloat, ...] | dict[str, NonNegativeFloat], Field(min_length=1)]
        | None
    ) = None
    """The IoUs or the distances in metres that decide a match, as a list for all classes or as
    `{car: 0.7}` to score only the named ones; if not set, `iou_thresholds` or 2 m."""
    iou_thresholds: tuple[Threshold, ...] = Field(_DEFAULT_THRESHOLDS, min_length=1, max_length=100)
    """The IoUs that a match must exceed, each of which gives its own AP; an alternative to a list
    in `thresholds`."""
    iou_per_class: Annotated[dict[str, Threshold], Field(min_length=1)] | None = None
    """The classes to score, each with the IoU that a match must exceed; an alternative to a mapping
    in `thresholds`."""
    interpolation: Interpolation = "all"
    """Whether AP uses all points of the precision-recall curve, or KITTI's 11 or 40 recall
    positions."""
    errors: bool = False
    """Whether to also report the matches' errors in position, size, heading and velocity, and AP
    weighted by heading (APH)."""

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
    def listed_classes(self) -> Sequence[str]:
        return list(self.by_class or ())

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
