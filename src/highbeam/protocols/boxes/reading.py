"""Tables of oriented boxes: which samples to score, and the boxes of one shard."""

from functools import partial

import polars as pl

from highbeam.detection.box_tables import (
    BOX,
    BOX_COLUMNS,
    SCORE,
    BoxShard,
    check_boxes,
    declared_boxes,
    plan_shards,
    with_scenes,
)
from highbeam.formats.tables import EXTRAS, Column, index_table, optional
from highbeam.protocols.boxes.settings import BoxSettings
from highbeam.quality.duplicates import check_duplicates
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.planning import Pending, together

_SHARED = (
    *BOX_COLUMNS,
    *map(optional, ("vx", "vy")),
    Column("ignore", pl.Boolean, required=False, aliases=("ignored", "ignore_mask")),
)
_EGO = ("ego_x", "ego_y", "ego_yaw")
TRUTH_COLUMNS = (
    *_SHARED,
    Column("scene", pl.String, required=False),
    optional("points", "num_pts", "num_points", "lidar_points", "num_lidar_pts"),
    *map(optional, _EGO),
    EXTRAS,
)
PREDICTION_COLUMNS = (*_SHARED, SCORE)


def plan_boxes(job: Job[BoxSettings]) -> Pending[Plan]:
    return together(
        index_table(job.required_truth, TRUTH_COLUMNS, job.scratch, any_order=True),
        index_table(job.predictions, PREDICTION_COLUMNS, job.scratch, any_order=True),
        then=partial(plan_shards, job),
    )


def read_boxes(job: Job[BoxSettings], shard: BoxShard) -> Batch:
    listed = shard.truth.read()
    labels = _boxes(listed, shard.in_truth)
    predictions = _boxes(shard.predictions.read(), shard.in_predictions)
    findings = [
        *check_boxes(labels, shard.truth.place),
        *check_boxes(predictions, shard.predictions.place),
        check_duplicates(predictions, ["sample", "class", "score", *BOX], shard.predictions.place),
    ]
    samples = pl.DataFrame({"sample": shard.samples})
    if "ego_x" in shard.in_truth:
        poses = listed.group_by("sample").agg(pl.col(_EGO).drop_nulls().first())
        samples = samples.join(poses, on="sample", how="left", maintain_order="left")
    if "scene" in shard.in_truth:
        samples, several = with_scenes(samples, listed, job.required_truth)
        findings.append(several)
    return Batch(samples, labels, predictions, findings)


def _boxes(rows: pl.DataFrame, present: frozenset[str]) -> pl.DataFrame:
    rows = declared_boxes(rows, present).with_columns(pl.col("ignore").fill_null(False))
    absent = {"points"} - present | (set() if {"vx", "vy"} <= present else {"vx", "vy"})
    return rows.drop(*_EGO, *absent, strict=False)
