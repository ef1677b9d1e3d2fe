"""The protocol's constants, and what a user may change."""

from pydantic import Field, PositiveFloat

from highbeam.plugin import DetectionSettings, TableSettings

CLASSES = (
    "ARTICULATED_BUS", "BICYCLE", "BICYCLIST", "BOLLARD", "BOX_TRUCK", "BUS", "CONSTRUCTION_BARREL",
    "CONSTRUCTION_CONE", "DOG", "LARGE_VEHICLE", "MESSAGE_BOARD_TRAILER",
    "MOBILE_PEDESTRIAN_CROSSING_SIGN", "MOTORCYCLE", "MOTORCYCLIST", "PEDESTRIAN",
    "REGULAR_VEHICLE", "SCHOOL_BUS", "SIGN", "STOP_SIGN", "STROLLER", "TRUCK", "TRUCK_CAB",
    "VEHICULAR_TRAILER", "WHEELCHAIR", "WHEELED_DEVICE", "WHEELED_RIDER",
)  # fmt: skip
UNSCORED_CLASSES = ("ANIMAL", "OFFICIAL_SIGNALER", "RAILED_VEHICLE", "TRAFFIC_LIGHT_TRAILER")
"""The data set labels these too, so a model may well predict them."""

ERRORS_WITHIN_M = 2.0
THRESHOLDS_M = {"@2": ERRORS_WITHIN_M, "@0.5": 0.5, "@1": 1.0, "@4": 4.0}
"""By the ending of their metrics' names. The errors and the diagnosis use the first."""

MOST_OF_A_CLASS = 100
"""How many predictions of one class count in a sweep."""


class Av2Settings(TableSettings, DetectionSettings):
    roi: bool = True
    """Whether to score only the region of interest, which is the drivable area and 5 m around it;
    with `false`, no maps or poses are needed."""
    max_range_m: float = Field(150.0, gt=0)
    """Only boxes nearer to the vehicle than this many metres are scored."""
    recall_samples: int = Field(101, ge=2, le=1001)
    """The number of recall values over which precision is averaged, which was 100 in av2 0.2.1."""
    distance_bands: tuple[PositiveFloat, ...] = (25.0, 50.0, 75.0, 100.0, 125.0, 150.0)
