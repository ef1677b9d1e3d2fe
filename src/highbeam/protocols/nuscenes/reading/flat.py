"""Labels and predictions from a flat table, in the columns that the nuScenes steps use."""

from collections.abc import Sequence
from dataclasses import replace
from math import nan

import polars as pl

from highbeam.detection.box_tables import columns
from highbeam.detection.box_tables.table import BoxPart, BoxTable, Source, index_boxes
from highbeam.detection.headings import ROTATION, rotation_from_yaw
from highbeam.formats.tables import Column
from highbeam.formats.tables.formats import table_spans
from highbeam.protocols.nuscenes.columns import VELOCITY
from highbeam.protocols.nuscenes.labels import total_points
from highbeam.protocols.nuscenes.reading.truth import Truth, store_truth
from highbeam.schemas.checks import Finding
from highbeam.schemas.errors import InputError
from highbeam.schemas.planning import Pending
from highbeam.schemas.settings import TimeUnit

_OWN = (
    replace(columns.CLASS, counted=False),  # The official names are spelt exactly.
    Column("attribute", pl.String, required=False, aliases=["attribute_name"]),
    Column("points", pl.Int64, required=False, aliases=["num_pts"]),
    Column("lidar_points", pl.Int64, required=False, aliases=["num_lidar_pts"]),
    Column("radar_points", pl.Int64, required=False, aliases=["num_radar_pts"]),
)
PREDICTION_COLUMNS = columns.declare(
    *columns.OF_PREDICTIONS, *columns.OPTIONAL_OF_PREDICTIONS, *_OWN
)
LABEL_COLUMNS = columns.declare(
    *columns.OF_LABELS,
    *columns.OPTIONAL_OF_LABELS,
    *_OWN,
    Column("location", pl.String, required=False, of_sample=True),
    *(Column(name, pl.String, required=False) for name in ("visibility", "token")),
)


def index_flat(
    path: str, declared: Sequence[Column], scratch: str, unit: TimeUnit | None = None
) -> Pending[BoxTable]:
    """Shards follow the table's order, so Parquet can be read where it lies."""
    return index_boxes(
        Source.of(path, table_spans(path), declared), scratch, unit=unit, any_order=False
    )


def read_flat(part: BoxPart, samples: pl.Series) -> tuple[pl.DataFrame, Sequence[Finding]]:
    """The boxes that are not ignored. `sample_index` is the place among `samples`."""
    (rows, findings, _), points = part.read(), pl.col("points")
    turned = rotation_from_yaw(pl.col("yaw"))
    if "qw" in rows:
        given = pl.any_horizontal(pl.col(ROTATION).is_not_null())
        turned = {name: pl.when(given).then(name).otherwise(each) for name, each in turned.items()}
    boxes = rows.filter(ignore=False).with_columns(
        sample_index=pl.col("sample").cast(pl.Enum(samples)).to_physical().cast(pl.Int64),
        category=pl.col("class"),
        points=pl.coalesce(
            total_points(pl.col("lidar_points"), pl.col("radar_points")),
            pl.when(points >= 0).then(points),
        ),
        **turned,
    )
    # Spreadsheets and pandas write both NaN and "no attribute" as an empty cell.
    if "vx" in part.present:
        boxes = boxes.with_columns(pl.col(VELOCITY).fill_null(nan))
    if "attribute" in part.present:
        boxes = boxes.with_columns(pl.col("attribute").fill_null(""))
    return boxes.rename(columns.SIZES), findings


def flat_truth(table: BoxTable, store: str, *, ego_frame: bool) -> Truth:
    """Its samples also have `time_ns`, if the table was read with its timestamps."""
    samples = table.samples.clear() if table.blocked else table.samples
    if not samples.height and not table.blocked:
        raise InputError(f"{table.path} has no rows.")
    if ego_frame:
        samples = samples.with_columns(ego_x=0.0, ego_y=0.0, ego_yaw=0.0)
    part = table.part(samples["sample"].to_list())
    labels, findings = read_flat(part, samples["sample"])
    labels = labels.with_columns(pl.col("category").fill_null(""))
    truth = store_truth(samples, labels, store, part.place)
    times = samples.select(pl.selectors.by_name("time_ns", require_all=False))
    return replace(
        truth, samples=truth.samples.with_columns(*times), findings=[*table.findings, *findings]
    )
