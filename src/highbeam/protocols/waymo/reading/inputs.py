"""Waymo's inputs in any of their forms: their shards, and one shard."""

from collections.abc import Sequence
from functools import partial

import polars as pl

from highbeam.detection import box_tables
from highbeam.detection.box_tables import BOX, BOX_COLUMNS, SCORE, BoxShard
from highbeam.formats.tables import EXTRAS, Column, is_table
from highbeam.formats.tables.formats import Span, table_spans
from highbeam.formats.tables.index import index_spans
from highbeam.protocols.waymo import checks
from highbeam.protocols.waymo.reading.lidar_box import LidarBoxSpan, is_version_2
from highbeam.protocols.waymo.reading.objects import objects_spans
from highbeam.protocols.waymo.settings import WaymoSettings
from highbeam.quality.duplicates import check_duplicates
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.planning import Pending, together
from highbeam.storage import files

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
        then=partial(box_tables.plan_shards, job),
    )


def read(job: Job[WaymoSettings], shard: BoxShard) -> Batch:
    listed = shard.truth.read()
    labels = box_tables.declared_boxes(listed, shard.in_truth).drop("scene")
    predictions = box_tables.declared_boxes(shard.predictions.read(), shard.in_predictions)
    place = shard.predictions.place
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
        check_duplicates(predictions, ["sample", "class", "score", *BOX], place),
        several,
    ]
    # A frame that only the predictions have tells its segment by its name.
    segment = pl.col("sample").str.extract(r"^(.+)/-?\d+(/camera-\d+)?$")
    return Batch(
        samples.with_columns(pl.col("scene").fill_null(segment)), labels, predictions, findings
    )


def _truth_path(job: Job[WaymoSettings]) -> str:
    """A split's folder also holds the images and the point clouds."""
    below = files.join(job.required_truth, "lidar_box")
    return (
        below if not files.is_file(job.required_truth) and is_table(below) else job.required_truth
    )


def _spans(path: str) -> Sequence[Span]:
    if files.is_file(path) and not is_table(path):
        return objects_spans(path)
    spans = table_spans(path)
    return list(map(LidarBoxSpan, spans)) if is_version_2(spans[0]) else spans
