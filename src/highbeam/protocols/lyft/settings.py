"""The Lyft Perception Challenge: its constants and settings."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, PositiveFloat, PositiveInt, model_validator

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
    """The ids and `hood_row` matter only where the truth is a folder of CARLA labels."""

    NEUTRAL = frozenset({"fps", "max_class_id"})

    fps: PositiveFloat | None = None
    """The frames per second that your program achieved, without which there is no final score."""
    car_ids: _ClassIds = (10,)
    """The class ids that count as a car in CARLA label images."""
    road_ids: _ClassIds = (6, 7)
    """The class ids that count as road in CARLA label images."""
    hood_row: PositiveInt | None = 496
    """The row of a CARLA label image, counted from 0, from which car pixels are the vehicle's own
    hood and do not count as a car; `null` if no hood is visible."""
    max_class_id: _ClassId | None = None
    """The highest class id that a CARLA label image may hold; by default 12, or 255 if you change
    `car_ids` or `road_ids`."""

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
