"""`slices.parquet`: a run's metrics on parts of its data."""

import polars as pl

SLICES = "slices.parquet"
DIAGNOSIS = "diagnosis.json"

SLICE_KEY = pl.col("slice").str.replace_all(r"=.*?( & |$)", "$1")
"""A slice's name without its values: `night & distance` for `night & distance=0-10`."""

SCHEMA = pl.Schema(
    {
        "slice": pl.String,  # `night`, or `key=value` as in `scene=scene-0103`.
        "class": pl.String,  # Null for a metric over all classes.
        "metric": pl.String,  # As in `metrics.json`, where it is there.
        "value": pl.Float64,
        "labels": pl.Int64,
        "predictions": pl.Int64,
        "note": pl.String,  # Why the value is null, or is not to be trusted.
    }
)
