"""Bench2Drive: its constants and settings."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator

from highbeam.schemas.settings import MissingSamples, Settings

FINISHED = ("Completed", "Perfect")
MISSING = "Missing"
"""The status given to a route of the truth that has no record."""
CRASHED = r"(?i)crashed|couldn't be set up|sensors were invalid|^started$"
"""The statuses of a route that the software ended, rather than the driving."""
UNKNOWN = "unknown"

PENALTIES = {
    "collisions_pedestrian": 0.5,
    "collisions_vehicle": 0.6,
    "collisions_layout": 0.65,
    "red_light": 0.7,
    "scenario_timeouts": 0.7,
    "yield_emergency_vehicle_infractions": 0.7,
    "stop_infraction": 0.8,
}
OUTSIDE_LANES = "outside_route_lanes"
MIN_SPEED = "min_speed_infractions"
INFRACTIONS = (*PENALTIES, OUTSIDE_LANES, "route_dev", "vehicle_blocked", "route_timeout")
"""The kinds that deny a success. Each is a column of counts in the records."""

PENALTY_TOLERANCE = 1e-3
MAX_SPEED_PERCENT = 1000

TRAFFIC_SIGNS = "Traffic_Signs"
_JUNCTION_TURNS = (
    "CrossingBicycleFlow",
    "EnterActorFlow",
    "NonSignalizedJunctionLeftTurn",
    "NonSignalizedJunctionLeftTurnEnterFlow",
    "NonSignalizedJunctionRightTurn",
    "SignalizedJunctionLeftTurn",
    "SignalizedJunctionLeftTurnEnterFlow",
    "SignalizedJunctionRightTurn",
)
_JUNCTION_HAZARDS = (
    "BlockedIntersection",
    "OppositeVehicleRunningRedLight",
    "OppositeVehicleTakingPriority",
    "PedestrianCrossing",
    "VehicleTurningRoute",
    "VehicleTurningRoutePedestrian",
)
ABILITIES = {
    "Overtaking": (
        "Accident",
        "AccidentTwoWays",
        "ConstructionObstacle",
        "ConstructionObstacleTwoWays",
        "HazardAtSideLane",
        "HazardAtSideLaneTwoWays",
        "ParkedObstacle",
        "ParkedObstacleTwoWays",
        "VehicleOpensDoorTwoWays",
    ),
    "Merging": (
        *_JUNCTION_TURNS,
        "HighwayCutIn",
        "HighwayExit",
        "InterurbanActorFlow",
        "InterurbanAdvancedActorFlow",
        "MergerIntoSlowTraffic",
        "MergerIntoSlowTrafficV2",
        "ParkingExit",
        "SequentialLaneChange",
    ),
    "Emergency_Brake": (
        *_JUNCTION_HAZARDS,
        "ControlLoss",
        "DynamicObjectCrossing",
        "HardBreakRoute",
        "ParkingCrossingPedestrian",
        "ParkingCutIn",
        "StaticCutIn",
    ),
    "Give_Way": ("InvadingTurn", "YieldToEmergencyVehicle"),
    TRAFFIC_SIGNS: (
        *_JUNCTION_TURNS,
        *_JUNCTION_HAZARDS,
        "T_Junction",
        "VanillaNonSignalizedTurn",
        "VanillaNonSignalizedTurnEncounterStopsign",
        "VanillaSignalizedTurnEncounterGreenLight",
        "VanillaSignalizedTurnEncounterRedLight",
    ),
}

SLICED_BY = ("town", "weather", "scenario_type")

Repeats = Literal["block", "first", "last", "best"]
SignsVersion = Literal["0.0.3", "0.0.4"]

_SIGNS_RULES = {
    "0.0.3": "Traffic_Signs follows version 0.0.3 of Bench2Drive. "
    "For the current rule: --set version=0.0.4.",
    "0.0.4": "Traffic_Signs follows version 0.0.4 of Bench2Drive. "
    "For the rule behind earlier tables: --set version=0.0.3.",
}
_COMFORT_RULE = (
    "Comfort follows Bench2Drive's script at commit 12cb65c. "
    "For the rule behind earlier tables: --set version=0.0.3."
)
_OLD_COMFORT_RULE = (
    "Comfort follows Bench2Drive's older script, at commit 087f74f, which takes degrees for "
    "radians. For the current rule: --set version=0.0.4."
)


class Bench2DriveSettings(Settings):
    NEUTRAL = PATHS = frozenset({"traces", "junctions"})
    REDEFINES: ClassVar[Mapping[str, tuple[str, ...]]] = {
        "version": ("comfort", f"ability/{TRAFFIC_SIGNS}*", "ability/mean*")
    }

    routes: int = Field(default=220, ge=1, le=1_000_000)
    """The number of routes that should have been driven, when no --truth lists them."""
    missing_samples: MissingSamples = "few"
    """What to do with a route that has no result: `block` stops the run, `empty` scores it as 0,
    `skip` leaves it out, and `few` acts as `empty` for up to 10% of the routes and otherwise as
    `block`."""
    repeated_routes: Repeats = "block"
    """Which result counts when the same repetition of a route has several different ones; `block`
    stops the run instead."""
    traces: str | None = None
    """The folder with each route's `<save_name>/metric_info.json`, from which comfort is computed,
    if it is not the folder of the results."""
    junctions: str | None = None
    """The path of a table with the columns `route_id` and `junction_completion`, which makes the
    Traffic_Signs ability an exact figure instead of a range."""
    version: Literal["0.0.4", "0.0.3", "0.0.4-old-comfort"] = "0.0.4"
    """The version of Bench2Drive whose rules Traffic_Signs and comfort follow; use 0.0.3 to compare
    with older tables, such as the paper's."""

    @model_validator(mode="before")
    @classmethod
    def _from_traffic_signs_version(cls, values: Any) -> Any:
        """Earlier runs store this setting instead, and their comfort followed the older script."""
        if not isinstance(values, dict) or "traffic_signs_version" not in values:
            return values
        if "version" in values:
            raise ValueError("give either version or traffic_signs_version")
        signs = (values := dict(values)).pop("traffic_signs_version")
        return values | {"version": "0.0.4-old-comfort" if signs == "0.0.4" else signs}

    @property
    def traffic_signs_version(self) -> SignsVersion:
        return "0.0.3" if self.version == "0.0.3" else "0.0.4"

    @property
    def old_comfort(self) -> bool:
        return self.version != "0.0.4"

    def rules(self) -> dict[str, str]:
        return {
            "abilities": _SIGNS_RULES[self.traffic_signs_version],
            "comfort": _OLD_COMFORT_RULE if self.old_comfort else _COMFORT_RULE,
        }
