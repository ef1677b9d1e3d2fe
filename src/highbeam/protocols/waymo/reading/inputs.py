"""Waymo's inputs in any of their forms: their shards, and one shard."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from highbeam.detection import box_tables
from highbeam.detection.box_tables import BOX, BOX_COLUMNS, SCORE, BoxShard
from highbeam.formats.tables import EXTRAS, Column, FlatTable, is_table
from highbeam.formats.tables.formats import Span, table_spans
from highbeam.formats.tables.index import index_spans
from highbeam.protocols.waymo import checks
from highbeam.protocols.waymo.geometry import SMALLEST_SIZE
from highbeam.protocols.waymo.reading.lidar_box import LidarBoxSpan, is_version_2
from highbeam.protocols.waymo.reading.objects import objects_spans
from highbeam.protocols.waymo.settings import WaymoSettings
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, together
from highbeam.storage import files

_FAR_M = 1e9

TRUTH_COLUMNS = (
    *BOX_COLUMNS,
    Column("scene", pl.String, required=False),
    Column(
        "points", pl.Int64, aliases=["num_lidar_points_in_box", "num_points"], unless="difficulty"
    ),
    Column("difficulty", pl.Int64, required=False),
    EXTRAS,
)
PREDICTION_COLUMNS = (*BOX_COLUMNS, SCORE, Column("overlap_with_nlz", pl.Boolean, required=False))


def sources(job: Job[WaymoSettings]) -> dict[str, list[str]]:
    return job.sources() | {"truth": [_truth_path(job)]}


def plan(job: Job[WaymoSettings]) -> Pending[Plan]:
    return together(
        index_spans(_spans(_truth_path(job)), TRUTH_COLUMNS, job.scratch, any_order=True),
        index_spans(_spans(job.predictions), PREDICTION_COLUMNS, job.scratch, any_order=True),
        then=partial(_plan_shards, job),
    )


def _plan_shards(job: Job[WaymoSettings], truth: FlatTable, predictions: FlatTable) -> Plan:
    cameras = checks.check_cameras(truth.samples["sample"], predictions.samples["sample"].to_list())
    return (
        Plan([], [cameras]) if cameras.blocks else box_tables.plan_shards(job, truth, predictions)
    )


def read(job: Job[WaymoSettings], shard: BoxShard) -> Batch:
    listed = shard.truth.read()
    labels = box_tables.declared_boxes(listed, shard.in_truth).drop("scene")
    predictions = box_tables.declared_boxes(shard.predictions.read(), shard.in_predictions)
    place = shard.predictions.place
    predictions, unbounded = _bounded(predictions, place)
    samples, several = box_tables.with_scenes(
        pl.DataFrame({"sample": shard.samples}), listed, job.required_truth
    )
    findings = [
        *box_tables.check_boxes(labels, shard.truth.place, checks.NO_SIZE),
        *box_tables.check_boxes(predictions.drop("score"), place, checks.NO_SIZE),
        *checks.check_scores(predictions, place),
        *(
            checks.check_types(*side)
            for side in ((labels, shard.truth.place), (predictions, place))
        ),
        unbounded,
        several,
    ]
    # A frame that only the predictions have tells its segment by its name.
    segment = pl.col("sample").str.extract(r"^(.+)/-?\d+(/camera-\d+)?$")
    return Batch(
        samples.with_columns(pl.col("scene").fill_null(segment)), labels, predictions, findings
    )


def _bounded(predictions: pl.DataFrame, place: pl.Expr) -> tuple[pl.DataFrame, Finding]:
    """A box that has overflowed stays as one that matches nothing, in the range that it was in."""
    beyond = pl.any_horizontal(pl.col(BOX).fill_nan(None).abs() > box_tables.MAX_MAGNITUDE)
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
