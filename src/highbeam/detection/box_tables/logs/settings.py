"""How a fleet's tables differ from clean ones."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from highbeam.schemas.settings import Settings, TimeUnit

Frame = Literal["ego", "map"]
Name = Annotated[str, Field(min_length=1)]

DEFAULT_TOLERANCE_S = 0.05


class LogSettings(Settings):
    columns: dict[str, Name] = Field(default_factory=dict)
    """Your tables' own names for the columns that highbeam expects, as in
    `{class: label, yaw: heading}`."""
    prediction_columns: dict[str, Name] = Field(default_factory=dict)
    """Like `columns`, but for the predictions alone, where it takes precedence."""
    timestamp_unit: TimeUnit | None = None
    """The unit of timestamps that are plain numbers."""
    time_tolerance_s: Annotated[float, Field(ge=0, le=1e6)] | None = None
    """How many seconds a predicted frame may be from its labelled frame (0.05 if not set); setting
    it pairs frames by time even if both tables name their samples."""
    clock_offset_s: Annotated[float, Field(ge=-4e9, le=4e9)] = 0.0
    """The seconds to add to the predictions' timestamps, if their clock differs from that of the
    labels."""
    compensate_motion: bool = False
    """Whether to move each prediction by its own velocity (`vx`, `vy`) to the time of the labelled
    frame."""
    poses: str | None = None
    """The path of a table of the vehicle's poses, with the columns `scene`, `timestamp`, `x`, `y`,
    `z`, and `yaw` or a quaternion."""
    truth_frame: Frame | None = None
    """Whether the labels are in the vehicle's coordinates (`ego`) or, as is assumed otherwise, in
    the map's."""
    prediction_frame: Frame | None = None
    """Whether the predictions are in the vehicle's coordinates (`ego`) or in the map's, if that
    differs from `truth_frame`."""
    ignore_zones: str | None = None
    """The path of a table of areas, given as boxes or polygons, in which nothing is scored."""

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
