"""The checks on a fleet's logs."""

from highbeam.schemas.checks import Check

CLOCK_OFFSET = Check(
    "clock_offset",
    "mistake",
    "prediction tables have a clock that is off by a constant",
    "Stamp each prediction with the time of its sensor data, on the labels' clock, or add the "
    "difference with the setting clock_offset_s.",
)
UNLABELLED_SCENES = Check(
    "unlabelled_scenes",
    "warning",
    "predicted scenes have no labelled frame, and are not scored",
    "Check that the truth is whole, and that both tables name their scenes alike.",
)
UNUSED_ZONE = Check(
    "unused_zone",
    "warning",
    "zones are for a sample or a scene that the truth does not have",
    "Check their names, if you did not expect this.",
)
