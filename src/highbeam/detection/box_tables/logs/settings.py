"""How a fleet's tables differ from clean ones."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from highbeam.schemas.settings import Settings, TimeUnit

Frame = Literal["ego", "map"]
Name = Annotated[str, Field(min_length=1)]

DEFAULT_TOLERANCE_S = 0.05


class LogSettings(Settings):
    columns: dict[str, Name] = Field(default_factory=dict)
    """By highbeam's name for a column, the user's."""
    prediction_columns: dict[str, Name] = Field(default_factory=dict)
    timestamp_unit: TimeUnit | None = None
    time_tolerance_s: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """Where it is given, frames are paired by time even if both tables name their samples."""
    clock_offset_s: Annotated[float, Field(ge=-4e9, le=4e9)] = 0.0
    """What is added to the predictions' times."""
    compensate_motion: bool = False
    poses: str | None = None
    truth_frame: Frame | None = None
    prediction_frame: Frame | None = None
    ignore_zones: str | None = None

    PATHS = frozenset({"poses", "ignore_zones"})
    # These say how the inputs are written, which may differ between two models.
    NEUTRAL = frozenset({"columns", "prediction_columns", "timestamp_unit", "clock_offset_s"})
    NEUTRAL |= {"poses", "truth_frame", "prediction_frame"}

    @property
    def frames(self) -> tuple[Frame, Frame]:
        """Those of the truth and of the predictions. Without poses, one is as good as the other."""
        truth = self.truth_frame or "map"
        return truth, self.prediction_frame or truth

    @property
    def tolerance_s(self) -> float:
        return DEFAULT_TOLERANCE_S if self.time_tolerance_s is None else self.time_tolerance_s

    @model_validator(mode="after")
    def _poses_have_a_frame(self) -> Self:
        if self.poses and not (self.truth_frame or self.prediction_frame):
            raise ValueError("with poses, set truth_frame and prediction_frame to ego or map")
        return self
