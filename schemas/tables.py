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
    "Give every row the id of its sample.",
)
