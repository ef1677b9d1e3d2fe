"""The constants of nuScenes tracking. The defaults are the devkit's `tracking_nips_2019`."""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field, PositiveInt, field_validator, model_validator

from highbeam.detection.box_tables.logs.settings import Frame, LogSettings
from highbeam.detection.pairs import Floats
from highbeam.protocols.nuscenes.settings import CLASS_RANGE_M, ClassRanges, FilterSettings
from highbeam.schemas.settings import MissingSamples

CLASSES = ("car", "truck", "bus", "trailer", "pedestrian", "motorcycle", "bicycle")

WORST = {
    **dict.fromkeys(("amota", "recall", "motar", "mota", "mt", "tp"), 0.0),
    **dict.fromkeys(("amotp", "motp"), 2.0),
    **dict.fromkeys(("tid", "lgd"), 20.0),
    **dict.fromkeys(("ml", "gt", "fp", "fn", "ids", "frag"), -1.0),
    "faf": 500.0,
}
"""The figures of a class that reaches no target recall. With -1, its labels decide."""

MOSTLY_TRACKED, MOSTLY_LOST = 0.8, 0.2
SECONDS_PER_FRAME = 0.5
"""What the devkit takes for TID and LGD on the nuScenes tables, whatever the timestamps say."""

MAX_TANGLED_PAIRS = 20_000

_STYLES = frozenset({"pretty_tracking_names", "tracking_colors"})


class TrackingSettings(FilterSettings, LogSettings):
    """Named as in the devkit, so that its configuration files load as they are."""

    class_range: ClassRanges = {name: CLASS_RANGE_M[name] for name in CLASSES}  # noqa: RUF012
    min_recall: Annotated[float, Field(gt=0, le=1)] = 0.1
    """The lowest of the recalls over which AMOTA and AMOTP are averaged."""
    num_thresholds: Annotated[int, Field(ge=1, le=1000)] = 40
    """The number of recalls, evenly spaced from `min_recall` to 1, over which AMOTA and AMOTP are
    averaged."""
    metric_worst: dict[str, float] = WORST
    """The value that each metric takes where a class does not reach the recall; -1 means that it is
    derived from the labels."""
    tracking_names: tuple[str, ...] = ()
    """The tracked classes as the devkit's configuration file lists them, which must be those of
    `class_range`."""
    pretty_tracking_names: dict[str, str] = {}  # noqa: RUF012 (pydantic copies it)
    """The classes' display names, which are only copied to the devkit's output files."""
    tracking_colors: dict[str, str] = {}  # noqa: RUF012
    """The classes' colours, which are only copied to the devkit's output files."""

    other_classes: Literal["block", "drop"] = "block"
    """Whether predicted barriers, traffic cones and construction vehicles, which are not tracked,
    stop the run (`block`) or are left out (`drop`)."""
    missing_samples: MissingSamples = "block"
    """What to do with a labelled sample that has no predictions: `block` stops the run, `empty`
    counts its labels as missed, `skip` leaves out its whole scene, and `few` acts as `empty` for
    scattered gaps of up to 10% of the samples and otherwise as `block`."""
    sample_tags: str | None = None
    """The path of a table with a `scene` or `sample` column, whose other columns (such as the
    weather) are used to break the results down by groups of whole scenes."""
    min_slice_labels: PositiveInt = 10
    """A result for a part of the data is marked as unreliable if that part has fewer labels than
    this."""

    PATHS = frozenset({"sample_tags"})
    NEUTRAL = PATHS | _STYLES | {"tracking_names", "other_classes", "min_slice_labels", "frame"}

    @property
    def frames(self) -> tuple[Frame, Frame]:
        """`frame=ego` is `truth_frame=ego`, under the name that detection has for it."""
        return ("ego", self.prediction_frame or "ego") if self.frame == "ego" else super().frames

    @property
    def target_recalls(self) -> Floats:
        """From 1 downwards."""
        return np.linspace(self.min_recall, 1, self.num_thresholds).round(12)[::-1]

    @field_validator("metric_worst")
    @classmethod
    def _completed(cls, given: dict[str, float]) -> dict[str, float]:
        if (name := min(given.keys() - WORST.keys(), default=None)) is not None:
            raise ValueError(f"{name!r} is no metric")
        return WORST | given

    @model_validator(mode="after")
    def _names_agree(self) -> Self:
        if self.tracking_names and set(self.tracking_names) != set(self.class_range):
            raise ValueError("tracking_names must list the classes of class_range")
        return self
