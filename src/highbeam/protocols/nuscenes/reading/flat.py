"""Labels and predictions as a flat table, one row per box.

A row with no class and no centre only declares its sample, which is how a table lists an empty one.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from math import nan

import polars as pl

from highbeam.detection.headings import ROTATION, rotation_from_yaw
from highbeam.formats.tables import EXTRAS, Column, FlatTable, index_table
from highbeam.protocols.nuscenes.columns import CENTER, VELOCITY
from highbeam.protocols.nuscenes.labels import total_points
from highbeam.protocols.nuscenes.reading.truth import Truth, store_truth
from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending, after


def _optional(dtype: type[pl.DataType], *names: str) -> list[Column]:
    return [Column(name, dtype, required=False) for name in names]


_BOX = (
    Column("sample", pl.String, aliases=["sample_token"]),
    Column("class", pl.String, aliases=["category", "detection_name"]),
    *(Column(name, pl.Float64) for name in CENTER),
    Column("width", pl.Float64, fallbacks=["dy"]),
    Column("length", pl.Float64, fallbacks=["dx"]),
    Column("height", pl.Float64, fallbacks=["dz"]),
    *_optional(pl.Float64, "yaw", *ROTATION, *VELOCITY),
    Column("attribute", pl.String, required=False, aliases=["attribute_name"]),
    Column("points", pl.Int64, required=False, aliases=["num_pts"]),
    Column("lidar_points", pl.Int64, required=False, aliases=["num_lidar_pts"]),
    Column("radar_points", pl.Int64, required=False, aliases=["num_radar_pts"]),
    Column("ignore", pl.Boolean, required=False, aliases=["ignored", "ignore_mask"]),
)
PREDICTION_COLUMNS = (*_BOX, Column("score", pl.Float64, aliases=["detection_score"]))
LABEL_COLUMNS = (
    *_BOX,
    *_optional(pl.Float64, "ego_x", "ego_y", "ego_yaw"),
    *_optional(pl.String, "scene", "location", "visibility", "token"),
    EXTRAS,
)

INCOMPLETE_COLUMNS = Check(
    "incomplete_columns",
    "error",
    "tables lack a column that their others need",
    "Give the heading as yaw or as all of qw, qx, qy and qz, and the velocity as both vx and vy.",
)


def index_boxes(path: str, columns: Sequence[Column], scratch: str) -> Pending[FlatTable]:
    def complete(table: FlatTable) -> FlatTable:
        if table.blocked:
            return table
        return replace(table, findings=[*table.findings, _incomplete(path, table.present)])

    return after(index_table(path, columns, scratch), complete)


def to_boxes(rows: pl.DataFrame, present: Collection[str], samples: pl.Series) -> pl.DataFrame:
    """The boxes that are not ignored. `sample_index` is the place among `samples`."""
    declares_only = pl.all_horizontal(
        pl.col("class").fill_null("") == "", pl.col(CENTER).fill_nan(None).is_null()
    )
    points = pl.col("points")
    boxes = rows.filter(~declares_only, pl.col("ignore").ne_missing(True)).with_columns(
        sample_index=pl.col("sample").cast(pl.Enum(samples)).to_physical().cast(pl.Int64),
        category=pl.col("class"),
        points=pl.coalesce(
            total_points(pl.col("lidar_points"), pl.col("radar_points")),
            pl.when(points >= 0).then(points),
        ),
    )
    if not set(ROTATION) <= set(present):
        boxes = boxes.with_columns(**rotation_from_yaw(pl.col("yaw")))
    # Spreadsheets and pandas write both NaN and "no attribute" as an empty cell.
    if "vx" in present:
        boxes = boxes.with_columns(pl.col(VELOCITY).fill_null(nan))
    if "attribute" in present:
        boxes = boxes.with_columns(pl.col("attribute").fill_null(""))
    return boxes


def load_flat_truth(
    path: str, columns: Sequence[Column], scratch: str, store: str, *, ego_frame: bool
) -> Pending[Truth]:
    table = index_boxes(path, columns, scratch)
    return after(table, lambda indexed: _truth(path, indexed, store, ego_frame))


def _truth(path: str, table: FlatTable, store: str, ego_frame: bool) -> Truth:
    part = table.part([] if table.blocked else table.samples["sample"].to_list())
    rows = part.read()
    if not rows.height and not table.blocked:
        raise InputError(f"{path} has no rows.")
    # These are null unless all the rows of a sample that have them agree.
    agreed = pl.col("ego_x", "ego_y", *{"timestamp"} & table.present).fill_nan(None).drop_nulls()
    samples = rows.group_by("sample", maintain_order=True).agg(
        pl.when(agreed.n_unique() == 1).then(agreed.first()),
        pl.col("ego_yaw", "scene", "location").drop_nulls().first(),
    )
    if ego_frame:
        samples = samples.with_columns(ego_x=0.0, ego_y=0.0, ego_yaw=0.0)
    labels = to_boxes(rows, table.present, samples["sample"])
    labels = labels.with_columns(pl.col("category").fill_null(""))
    return replace(store_truth(samples, labels, store, part.place), findings=table.findings)


def _incomplete(path: str, present: Collection[str]) -> Finding:
    needed = [] if "yaw" in present else list(ROTATION)
    if any(name in present for name in VELOCITY):
        needed += VELOCITY
    absent = [name for name in needed if name not in present]
    return INCOMPLETE_COLUMNS.found(
        [f"{path}: no {', '.join(absent)}"] if absent else [], examined=1
    )
