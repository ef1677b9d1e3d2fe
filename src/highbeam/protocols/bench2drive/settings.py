"""Bench2Drive: its constants, settings and checks."""

from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from pydantic import Field, model_validator

from highbeam.schemas.checks import Check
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
    """How many routes there are, when no truth lists them."""
    missing_samples: MissingSamples = "few"
    repeated_routes: Repeats = "block"
    """Which of the differing records of one route and repetition counts."""
    traces: str | None = None
    """The folder of `<save_name>/metric_info.json`, if it is not that of the results."""
    junctions: str | None = None
    """A table of `route_id` and `junction_completion`, which makes Traffic_Signs exact."""
    version: Literal["0.0.4", "0.0.3", "0.0.4-old-comfort"] = "0.0.4"
    """Whose rules Traffic_Signs and comfort follow."""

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


EMPTY_FILES = Check(
    "empty_files",
    "warning",
    "result files hold no route",
    "The evaluator stopped before it wrote a record. Run those routes again.",
)
OTHER_FILES = Check(
    "other_files",
    "warning",
    "JSON files have no _checkpoint, and are ignored",
    "Check that --predictions holds the files that the evaluator's --checkpoint named.",
)
BAD_SCORE = Check(
    "bad_score",
    "error",
    "records have a score outside its range",
    "score_route and score_composed lie in 0 to 100, and score_penalty in 0 to 1.",
)
INCONSISTENT_SCORES = Check(
    "inconsistent_scores",
    "warning",
    "records have scores that do not follow from their infractions",
    "The stored scores are used. Check that the evaluator has Bench2Drive's penalties.",
)
UNREADABLE_SPEED = Check(
    "unreadable_speed",
    "warning",
    "records have a minimum-speed message without a percentage",
    "Efficiency leaves those messages out.",
)
COPIED_ROUTES = Check(
    "copied_routes",
    "warning",
    "records repeat an identical one, and count once",
    "A merged.json beside its parts does this. The official script counts other copies twice.",
)
REPEATED_ROUTES = Check(
    "repeated_routes",
    "error",
    "routes have records that differ",
    "Remove the stale files, or --set repeated_routes=first, last (by file name) or best.",
)
REPEATED_ROUTES_SETTLED = Check(
    "repeated_routes",
    "warning",
    "routes have records that differ, of which one counts",
    "The setting repeated_routes chose it. The records' file and row say which.",
)
UNEVEN_REPETITIONS = Check(
    "uneven_repetitions",
    "warning",
    "routes have fewer repetitions than others",
    "A route scores the mean of the repetitions that it has.",
)
CRASHED_ROUTES = Check(
    "crashed_routes",
    "warning",
    "records end in a crash of the simulator or the agent",
    "They count with their stored scores, as they do officially. Consider running them again.",
)
TOO_MANY_ROUTES = Check(
    "too_many_routes",
    "error",
    "runs have more routes than the setting routes",
    "Give the routes as --truth, or their number with --set routes=N.",
)
ROUTE_MISMATCH = Check(
    "route_mismatch",
    "warning",
    "records have another town or scenario type than the truth",
    "The truth's are used. Check that --truth is the routes file that was driven.",
)
UNKNOWN_SCENARIO = Check(
    "unknown_scenario",
    "warning",
    "routes have a scenario type that belongs to no ability",
    "They count towards every metric but the abilities.",
)
UNUSABLE_TRACE = Check(
    "unusable_trace",
    "warning",
    "records have no usable metric_info.json",
    "Comfort is the mean over the other routes.",
)
MISSING_JUNCTIONS = Check(
    "missing_junctions",
    "warning",
    "Traffic_Signs routes are not in the table of junctions",
    "Traffic_Signs is given as bounds until the table lists them.",
)
