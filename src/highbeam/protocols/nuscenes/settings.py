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
    """The sensor whose key frames give the vehicle's position, which by default is LIDAR_TOP or
    else the only lidar."""


ClassRanges = Annotated[dict[str, PositiveFloat], Field(min_length=1)]


class FilterSettings(Settings):
    """What detection and tracking share: which boxes count, and how near a match must be."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # YAML reads the class 0 as a number.

    class_range: ClassRanges = CLASS_RANGE_M
    """The classes to score, each with the distance from the vehicle in metres up to which its boxes
    count."""
    min_range: dict[str, NonNegativeFloat] = {}  # noqa: RUF012 (pydantic copies it)
    """For each class, the distance from the vehicle in metres below which its boxes are not
    scored."""
    dist_fcn: Literal["center_distance"] = "center_distance"
    """How the distance between two boxes is measured, which is always between their centres as seen
    from above."""
    dist_th_tp: PositiveFloat = 2.0
    """A prediction can match a label whose centre is closer than this many metres."""
    max_boxes_per_sample: PositiveInt = 500
    """The most predictions that one sample may have."""

    category_map: dict[str, str] = CATEGORY_MAP
    """The class that each category of the labels is scored as; a category that is not listed keeps
    its name."""
    rack_classes: tuple[str, ...] = ("bicycle", "motorcycle")
    """The classes whose boxes are not scored when they stand in a bike rack."""
    boundary: Literal["strict", "inclusive"] = "strict"
    """Whether a distance exactly equal to a range or a match threshold is outside it (`strict`) or
    inside it (`inclusive`)."""
    excess_boxes: Literal["block", "trim"] = "block"
    """Whether a sample with more than `max_boxes_per_sample` predictions stops the run (`block`) or
    keeps those with the highest scores (`trim`)."""
    frame: Literal["global", "ego"] = "global"
    """Whether tables of boxes are in the map's coordinates (`global`) or in the vehicle's
    (`ego`)."""
    ego_channel: str | None = None
    """The sensor whose key frames give the vehicle's position, which by default is LIDAR_TOP or
    else the only lidar."""
    partial_split: bool = False
    """Whether to go on when the labels cover only a part of the split, and score that part."""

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
    """The distances between centres, in metres, within which a prediction matches a label; mAP is
    the mean over them."""
    dist_th_tp: PositiveFloat = 2.0
    """The match distance in metres, one of `dist_ths`, at which the errors in position, size,
    heading, velocity and attribute are measured."""
    min_recall: Annotated[float, Field(ge=0, le=0.99)] = 0.1
    """The part of the precision-recall curve up to this recall does not count towards AP or the
    errors."""
    min_precision: Annotated[float, Field(ge=0, lt=1)] = 0.1
    """Only the precision above this value counts towards AP."""
    mean_ap_weight: NonNegativeFloat = 5.0
    """The weight of mAP in the nuScenes detection score (NDS), in which each of the five errors has
    a weight of 1."""

    attribute_names: tuple[str, ...] = ATTRIBUTES
    """The attributes that a prediction may have."""
    symmetric_classes: tuple[str, ...] = ("barrier",)
    """The classes that look the same from the front and the back, so that a heading that is off by
    180 degrees is no error."""
    undefined_errors: dict[str, tuple[ErrorName, ...]] = {  # noqa: RUF012 (pydantic copies it)
        "traffic_cone": ("aoe", "ave", "aae"),
        "barrier": ("ave", "aae"),
    }
    """For each class, the errors that are not measured: position (ate), size (ase), heading (aoe),
    velocity (ave) or attribute (aae)."""
    mean_over: Literal["all", "labelled"] = "all"
    """Whether the means are over all classes, so that a class without labels counts with an AP of
    0, or only over those that have labels."""
    attributes: Literal["predicted", "from_speed"] = "predicted"
    """Whether to score the attributes that were predicted, or to derive them from each prediction's
    speed."""
    moving_speed: NonNegativeFloat = 0.2
    """With `attributes=from_speed`, the speed in metres per second above which an object is
    moving."""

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
