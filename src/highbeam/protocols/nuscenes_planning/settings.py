"""The constants and the settings of open-loop planning."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from highbeam.plugin import Settings

ProtocolName = Literal["uniad", "vad", "sparsedrive"]

STEPS = 6
SECONDS_PER_STEP = 0.5
"""The protocols take a step to be this long, whatever the samples' timestamps say."""

EGO_LENGTH_M, EGO_WIDTH_M, EGO_HEIGHT_M = 4.084, 1.85, 1.56
EGO_AHEAD_M = 0.5
"""How far the vehicle's centre lies ahead of its position."""

TURN_M = 2.0
"""A path turns if it ends this far to one side. The frameworks derive their commands likewise."""
STANDING_M_S = 0.5
SPEED_EDGES_M_S = (0.2, 2, 8)

MAX_COORDINATE_M = 1e9


class PlanningSettings(Settings):
    protocols: Annotated[tuple[ProtocolName, ...], Field(min_length=1)] = get_args(ProtocolName)
    """The papers whose rules for L2 error and collision rate are applied, each of which gives its
    own figures."""
    missing_samples: Literal["block", "skip"] = "block"
    """Whether a sample without a planned path stops the run (`block`) or is left out (`skip`)."""
    ego_channel: str | None = None
    """The sensor whose key frames give the vehicle's position, which by default is LIDAR_TOP or
    else the only lidar."""
    partial_split: bool = False
    """Whether to go on when the labels cover only a part of the split, and score that part."""

    NEUTRAL = frozenset({"partial_split"})

    def departures(self) -> dict[str, Any]:
        """Any `protocols` give official figures, though runs to be compared need the same."""
        return {name: each for name, each in super().departures().items() if name != "protocols"}

    @field_validator("protocols", mode="before")
    @classmethod
    def _one_or_a_list(cls, names: Any) -> Any:
        return [names] if isinstance(names, str) else names

    @field_validator("protocols")
    @classmethod
    def _each_once_and_in_order(cls, names: tuple[ProtocolName, ...]) -> tuple[ProtocolName, ...]:
        return tuple(name for name in get_args(ProtocolName) if name in names)
