"""The ScanNet instance benchmark: its constants and settings."""

from collections.abc import Mapping
from typing import Annotated

from pydantic import Field, PositiveInt, StringConstraints, field_validator

from highbeam.schemas.settings import Settings

CLASSES = {
    "cabinet": 3,
    "bed": 4,
    "chair": 5,
    "sofa": 6,
    "table": 7,
    "door": 8,
    "window": 9,
    "bookshelf": 10,
    "picture": 11,
    "counter": 12,
    "desk": 14,
    "curtain": 16,
    "refrigerator": 24,
    "shower curtain": 28,
    "toilet": 33,
    "sink": 34,
    "bathtub": 36,
    "otherfurniture": 39,
}
"""The benchmark's classes, with their NYU40 label ids."""

WALL_AND_FLOOR = (1, 2)
"""Many models predict these label ids too, although they have no instances."""

ANY_CLASS = "object"
"""The one class of a class-agnostic run."""

IDS_PER_LABEL = 1000
"""A vertex's id in a truth file is its label id times this, plus its instance's number."""

SWEEP = (0.5, 0.55, 0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9)
THRESHOLDS = (0.25, *SWEEP)
AVERAGES = {"": SWEEP, "@0.5": (0.5,), "@0.25": (0.25,)}
"""The IoU thresholds that a metric is the mean over, by the ending of its name."""

OFFICIAL_OUTPUT = "semantic_instance_evaluation.txt"
MAX_MASKS_PER_SCENE = 20_000


class ScanNetSettings(Settings):
    classes: Mapping[Annotated[str, StringConstraints(min_length=1)], PositiveInt] = Field(
        default=CLASSES, min_length=1
    )
    """The classes to score, each with its label id."""
    class_agnostic: bool = False
    """Whether to treat all the classes as one, and disregard the predicted labels."""
    min_points: PositiveInt = 100
    """Predicted masks and true instances with fewer vertices than this are not scored."""

    @field_validator("classes")
    @classmethod
    def _ids_differ(cls, classes: Mapping[str, int]) -> Mapping[str, int]:
        if len(set(classes.values())) < len(classes):
            raise ValueError("two classes have the same label id")
        return classes

    @property
    def scored_classes(self) -> Mapping[str, int]:
        """The classes that have metrics, with their label ids."""
        return {ANY_CLASS: 0} if self.class_agnostic else self.classes
