"""The tables that the nuScenes steps pass on. Lengths are metres, and speeds metres a second."""

import polars as pl

from highbeam.detection.headings import ROTATION

CENTER = ("x", "y", "z")
SIZE = ("width", "length", "height")
VELOCITY = ("vx", "vy")
SPEED = (pl.col("vx") ** 2 + pl.col("vy") ** 2).sqrt()

_BOX = {
    "sample_index": pl.Int64,  # The sample's row in the table of samples.
    "row": pl.Int64,  # The box's place in its sample's list, or in its flat table.
    "category": pl.String,
    **dict.fromkeys((*CENTER, *SIZE, *ROTATION), pl.Float64),
    **dict.fromkeys(VELOCITY, pl.Float64),  # NaN is unknown. Null means that none was predicted.
    "attribute": pl.String,  # Empty is no attribute. Null means that none was predicted.
    "points": pl.Int64,  # Lidar and radar points together, or null when unknown.
}
PREDICTIONS = pl.Schema(_BOX | {"score": pl.Float64})
LABELS = pl.Schema(_BOX | {"visibility": pl.String, "token": pl.String})

SAMPLES = pl.Schema(
    {
        "sample": pl.String,
        "ego_x": pl.Float64,
        "ego_y": pl.Float64,
        "ego_yaw": pl.Float64,
        "scene": pl.String,
        "location": pl.String,
        "night": pl.Boolean,
        "rain": pl.Boolean,
    }
)
STORED_LABELS = pl.Schema([*LABELS.items(), ("track", pl.String())])
STORED_SAMPLES = pl.Schema([*SAMPLES.items(), ("timestamp", pl.Float64())])
"""Stored truth adds what tracking needs. That which the first release prepared lacks both."""


def match_column(threshold: float) -> str:
    """The column of the match records that holds the partner's `row` at a threshold."""
    return f"match_{threshold}"


def conform(table: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """Exactly the schema's columns and types. A column that the table lacks is null."""
    return table.select(
        (pl.col(name) if name in table.columns else pl.lit(None)).cast(dtype).alias(name)
        for name, dtype in schema.items()
    )
