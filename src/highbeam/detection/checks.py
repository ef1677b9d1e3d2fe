"""The checks on any pair of flat tables, and on a table of sample tags."""

from highbeam.schemas.checks import Check

MISSING_VALUE = Check(
    "missing_value",
    "error",
    "rows have a value that is empty, NaN or infinite",
    "Fill it in. A row with nothing but its sample states that the sample is empty.",
)
UNTAGGED_SAMPLE = Check(
    "untagged_sample",
    "warning",
    "samples are not in the table of sample tags",
    "They belong to none of its slices.",
)
UNBINNED_TAG = Check(
    "unbinned_tag",
    "warning",
    "tags hold many different numbers, and give no slices",
    "Give the edges between their slices, as in --set 'slices=[{by: NAME, bins: [0, 10, 20]}]'.",
)
