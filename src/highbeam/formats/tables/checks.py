"""The checks on every flat table."""

from highbeam.schemas.checks import Check

MISSING_COLUMNS = Check(
    "missing_columns",
    "error",
    "required columns are missing",
    "Add or rename them. A CSV file needs a header that names its columns.",
)
ROWS_WITHOUT_SAMPLE = Check(
    "rows_without_sample",
    "error",
    "rows name no sample",
    "Give every row the id of its sample or, in a table without ids, its scene and timestamp.",
)
SEVERAL_SCENES = Check(
    "several_scenes",
    "error",
    "samples belong to more than one scene",
    "Sample ids must be unique over all scenes. Put the scene's name in front of them.",
)
SEVERAL_VALUES = Check(
    "several_values",
    "error",
    "samples have rows that disagree on the sample's own time, place or pose",
    "A sample is one frame. Write the same value in each of its rows, or in only one.",
)
