"""The constants of nuScenes detection. The defaults are the devkit's `detection_cvpr_2019`."""

from typing import Annotated, Literal, Self, get_args

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    model_validator,
)

from highbeam.detection.settings import DetectionSettings
from highbeam.schemas.settings import Settings

ErrorName = Literal["ate", "ase", "aoe", "ave", "aae"]
ERRORS: tuple[ErrorName, ...] = get_args(ErrorName)
"""The true-positive errors: translation, scale, orientation, velocity and attribute."""

RACK = "bike_rack"
"""What a category maps to when its boxes serve the bike-rack filter alone."""

CLASS_RANGE_M = {
    "car": 50.0,
    "truck": 50.0,
    "bus": 50.0,
    "trailer": 50.0,
    "construction_vehicle": 50.0,
    "pedestrian": 40.0,
    "motorcycle": 40.0,
    "bicycle": 40.0,
    "traffic_cone": 30.0,
    "barrier": 30.0,
}
CATEGORY_MAP = {
    "vehicle.car": "car",
    "vehicle.truck": "truck",
    "vehicle.bus.bendy": "bus",
    "vehicle.bus.rigid": "bus",
    "vehicle.trailer": "trailer",
    "vehicle.construction": "construction_vehicle",
    "human.pedestrian.adult": "pedestrian",
    "human.pedestrian.child": "pedestrian",
    "human.pedestrian.construction_worker": "pedestrian",
    "human.pedestrian.police_officer": "pedestrian",
    "vehicle.motorcycle": "motorcycle",
    "vehicle.bicycle": "bicycle",
    "movable_object.trafficcone": "traffic_cone",
    "movable_object.barrier": "barrier",
    "static_object.bicycle_rack": RACK,
}
UNSCORED_CATEGORIES = (
    "animal",
    "human.pedestrian.personal_mobility",
    "human.pedestrian.stroller",
    "human.pedestrian.wheelchair",
    "movable_object.debris",
    "movable_object.pushable_pullable",
    "vehicle.emergency.ambulance",
    "vehicle.emergency.police",
)
ATTRIBUTES = (
    "pedestrian.moving",
    "pedestrian.sitting_lying_down",
    "pedestrian.standing",
    "cycle.with_rider",
    "cycle.without_rider",
    "vehicle.moving",
    "vehicle.parked",
    "vehicle.stopped",
)
STILL_AND_MOVING = {
    "car": ("vehicle.parked", "vehicle.moving"),
    "truck": ("vehicle.parked", "vehicle.moving"),
    "bus": ("vehicle.stopped", "vehicle.moving"),
    "trailer": ("vehicle.parked", "vehicle.moving"),
    "construction_vehicle": ("vehicle.parked", "vehicle.moving"),
    "pedestrian": ("pedestrian.standing", "pedestrian.moving"),
    "motorcycle": ("cycle.without_rider", "cycle.with_rider"),
    "bicycle": ("cycle.without_rider", "cycle.with_rider"),
}

MAX_VELOCITY_GAP_S = 1.5
"""A label has no velocity when a neighbour in its track is further away than this, on average."""


class PreparationSettings(Settings):
    """Those that decide how the tables are read. All others apply when prepared truth is scored."""

    ego_channel: str | None = None


ClassRanges = Annotated[dict[str, PositiveFloat], Field(min_length=1)]


class FilterSettings(Settings):
    """What detection and tracking share: which boxes count, and how near a match must be."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads the class 0 as a number.

    class_range: ClassRanges = CLASS_RANGE_M
    min_range: dict[str, NonNegativeFloat] = {}  # noqa: RUF012 (pydantic copies it)
    dist_fcn: Literal["center_distance"] = "center_distance"
    dist_th_tp: PositiveFloat = 2.0
    max_boxes_per_sample: PositiveInt = 500

    category_map: dict[str, str] = CATEGORY_MAP
    rack_classes: tuple[str, ...] = ("bicycle", "motorcycle")
    boundary: Literal["strict", "inclusive"] = "strict"
    excess_boxes: Literal["block", "trim"] = "block"
    frame: Literal["global", "ego"] = "global"
    ego_channel: str | None = None
    partial_split: bool = False
    """Whether to score a split of which the truth has only a part."""

    NEUTRAL = frozenset({"partial_split"})

    @property
    def classes(self) -> list[str]:
        return list(self.class_range)

    @model_validator(mode="after")
    def _classes_have_names(self) -> Self:
        if {RACK, ""} & set(self.class_range):
            raise ValueError(f"a class in class_range cannot be nameless or called {RACK}")
        for name, least in self.min_range.items():
            if least >= self.class_range.get(name, 0):
                raise ValueError(f"min_range has {name!r}, which needs a greater class_range")
        return self


class NuScenesSettings(FilterSettings, DetectionSettings):
    """The devkit's settings keep their names, so that its configuration files load as they are."""

    dist_ths: tuple[PositiveFloat, ...] = (0.5, 1.0, 2.0, 4.0)
    min_recall: Annotated[float, Field(ge=0, le=0.99)] = 0.1
    min_precision: Annotated[float, Field(ge=0, lt=1)] = 0.1
    mean_ap_weight: NonNegativeFloat = 5.0

    attribute_names: tuple[str, ...] = ATTRIBUTES
    symmetric_classes: tuple[str, ...] = ("barrier",)
    undefined_errors: dict[str, tuple[ErrorName, ...]] = {  # noqa: RUF012 (pydantic copies it)
        "traffic_cone": ("aoe", "ave", "aae"),
        "barrier": ("ave", "aae"),
    }
    mean_over: Literal["all", "labelled"] = "all"
    attributes: Literal["predicted", "from_speed"] = "predicted"
    moving_speed: NonNegativeFloat = 0.2

    NEUTRAL = frozenset({"frame"})

    @property
    def near_m(self) -> float:
        """How far from a false positive the diagnosis looks for a label."""
        return 2 * self.dist_th_tp

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.dist_th_tp not in self.dist_ths:
            raise ValueError(f"dist_th_tp is {self.dist_th_tp}, and must be one of dist_ths")
        if len(set(self.dist_ths)) < len(self.dist_ths):
            raise ValueError("dist_ths lists a threshold twice")
        return self
