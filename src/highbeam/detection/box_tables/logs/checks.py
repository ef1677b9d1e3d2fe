"""The checks on a fleet's logs."""

from highbeam.schemas.checks import Check

CLOCK_OFFSET = Check(
    "clock_offset",
    "mistake",
    "prediction tables have a clock that is off by a constant",
    "Stamp each prediction with the time of its sensor data, on the labels' clock, or add the "
    "difference with the setting clock_offset_s.",
)
FRAME_TIMES = Check(
    "frame_times",
    "mistake",
    "tables have timestamps that cannot be those of their frames",
    "Check the setting timestamp_unit. Give all rows of a frame one timestamp, with all its "
    "digits, which a spreadsheet or a 32-bit float does not keep.",
)
POSE_UNITS = Check(
    "pose_units",
    "mistake",
    "scenes have poses that are not in metres and radians",
    "Give x and y in metres, as in UTM, and the yaw in radians, counter-clockwise from +x.",
    tolerance=0.1,  # In a fleet, one scene may show such a sign by chance.
)
UNUSED_ZONE = Check(
    "unused_zone",
    "warning",
    "zones are for a sample or a scene that the truth does not have",
    "Check their names, if you did not expect this.",
)
