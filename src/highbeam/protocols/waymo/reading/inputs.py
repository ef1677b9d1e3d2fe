"""Waymo's inputs in any of their forms: their shards, and one shard."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import polars as pl

from highbeam.detection import box_tables
from highbeam.detection.box_tables import BOX, BoxShard
from highbeam.detection.box_tables.checks import MAX_MAGNITUDE
from highbeam.detection.box_tables.reading import cut_pair, index_pair
from highbeam.detection.box_tables.table import TablePair
from highbeam.formats.tables import Column, is_table
from highbeam.formats.tables.formats import Span, table_spans
from highbeam.protocols.waymo import checks
from highbeam.protocols.waymo.geometry import SMALLEST_SIZE
from highbeam.protocols.waymo.reading.lidar_box import LidarBoxSpan, is_version_2
from highbeam.protocols.waymo.reading.objects import objects_spans
from highbeam.protocols.waymo.settings import WaymoSettings
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, after
from highbeam.storage import files

_FAR_M = 1e9

TRUTH_COLUMNS = (
    Column(
        "points", pl.Int64, aliases=["num_lidar_points_in_box", "num_points"], unless="difficulty"
    ),
    Column("difficulty", pl.Int64, required=False),
)
PREDICTION_COLUMNS = (Column("overlap_with_nlz", pl.Boolean, required=False),)


def sources(job: Job[WaymoSettings]) -> dict[str, list[str]]:
    return job.sources() | {"truth": [_truth_path(job)]}


def plan(job: Job[WaymoSettings]) -> Pending[Plan]:
    job = replace(job, truth=_truth_path(job))
    tables = index_pair(job, TRUTH_COLUMNS, PREDICTION_COLUMNS, spans=_spans)
    return after(tables, partial(_plan_shards, job))


def _plan_shards(job: Job[WaymoSettings], tables: TablePair) -> Plan:
    labelled, predicted = (each.samples["sample"].to_list() for each in tables[:2])
    cameras = checks.check_cameras(labelled, predicted)
    return Plan([], [cameras]) if cameras.blocks else cut_pair(job, tables)


def read(job: Job[WaymoSettings], shard: BoxShard) -> Batch:
    batch, place = box_tables.read_boxes(shard, checked=False), shard.predictions.place
    labels = batch.labels
    predictions, unbounded = _bounded(batch.predictions, place)
    findings = [
        *box_tables.check_boxes(labels, shard.truth.place, checks.NO_SIZE),
        *box_tables.check_boxes(predictions.drop("score"), place, checks.NO_SIZE),
        *checks.check_points(labels, shard.truth.place),
        *checks.check_scores(predictions, place),
        checks.check_types(labels, shard.truth.place),
        checks.check_types(predictions, place),
        unbounded,
    ]
    # Without a scene, a frame tells its segment by its name.
    segment = pl.col("sample").str.extract(r"^(.+)/-?\d+(/camera-\d+)?$")
    scene = pl.coalesce(pl.col("^scene$"), segment).alias("scene")
    samples = batch.samples.with_columns(scene)
    return replace(batch, samples=samples, predictions=predictions).noting(*findings)


def _bounded(predictions: pl.DataFrame, place: pl.Expr) -> tuple[pl.DataFrame, Finding]:
    """A box that has overflowed stays as one that matches nothing, in the range that it was in."""
    beyond = pl.any_horizontal(pl.col(BOX).fill_nan(None).abs() > MAX_MAGNITUDE)
    finding = checks.UNBOUNDED.test(predictions, beyond, place)
    if finding.failed:
        mended = {name: pl.col(name).clip(-_FAR_M, _FAR_M) for name in "xyz"}
        mended |= dict.fromkeys(("dx", "dy", "dz"), pl.lit(SMALLEST_SIZE)) | {"yaw": pl.lit(0.0)}
        predictions = predictions.with_columns(
            pl.when(beyond).then(value).otherwise(name).alias(name)
            for name, value in mended.items()
        )
    return predictions, finding


def _truth_path(job: Job[WaymoSettings]) -> str:
    """A split's folder also holds the images and the point clouds."""
    below = files.join(job.required_truth, "lidar_box")
    return (
        below if not files.is_file(job.required_truth) and is_table(below) else job.required_truth
    )


def _spans(path: str) -> Sequence[Span]:
    if not is_table(path):
        return objects_spans(path)
    spans = table_spans(path)
    return list(map(LidarBoxSpan, spans)) if is_version_2(spans[0]) else spans
