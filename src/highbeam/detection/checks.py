"""The checks on any pair of flat tables."""

from highbeam.schemas.checks import Check

MISSING_VALUE = Check(
    "missing_value",
    "error",
    "rows have a value that is empty, NaN or infinite",
    "Fill it in. A row with nothing but its sample states that the sample is empty.",
)
