"""A table of labels and one of predictions: their shards, and the boxes of one shard."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeAlias

import polars as pl

from highbeam.detection.box_tables import columns, validation
from highbeam.detection.box_tables.classes import (
    LEFT_OUT,
    common_spellings,
    require_one_spelling,
    tally,
)
from highbeam.detection.box_tables.logs.aligning import align
from highbeam.detection.box_tables.logs.naming import renamed, sliced_columns
from highbeam.detection.box_tables.logs.opening import Logs, open_logs
from highbeam.detection.box_tables.logs.poses import Poses, index_poses
from highbeam.detection.box_tables.logs.settings import LogSettings
from highbeam.detection.box_tables.logs.spacing import check_spacing
from highbeam.detection.box_tables.logs.zones import read_zones
from highbeam.detection.box_tables.settings import BoxTableSettings
from highbeam.detection.box_tables.table import BoxPart, BoxTable, Source, TablePair, index_boxes
from highbeam.detection.paired_tables import TableShard, plan_shards
from highbeam.formats.splits import is_table_split
from highbeam.formats.tables import Column, read_small_table
from highbeam.formats.tables.formats import Span, table_spans
from highbeam.formats.tables.times import with_times
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.planning import Pending, after, together
from highbeam.storage import files

BoxShard: TypeAlias = TableShard[BoxPart]


def plan_boxes(
    job: Job[Any],
    truth: Sequence[Column] = (),
    predictions: Sequence[Column] = (),
    *,
    sequences: bool = False,
) -> Pending[Plan]:
    """`Benchmark.plan` for two tables of boxes.

    Each column of `truth` and `predictions` is added to the standard ones, or replaces that of its
    name. With `sequences`, samples need a scene and a time, and a shard is whole scenes in order.
    """
    if sequences:
        truth = [replace(columns.SCENE, required=True), columns.TIMESTAMP, *truth]
        predictions = [replace(columns.TIMESTAMP, required=False), *predictions]
    return after(index_pair(job, truth, predictions), partial(cut_pair, job, sequences=sequences))


def index_pair(
    job: Job[Any],
    truth: Sequence[Column],
    predictions: Sequence[Column],
    *,
    spans: Callable[[str], Sequence[Span]] = table_spans,
) -> Pending[TablePair]:
    """The first half of `plan_boxes`. `spans` opens a path, which may be of a special format."""
    if isinstance(job.settings, BoxTableSettings):
        require_one_spelling(job.settings)
        truth = [*columns.OPTIONAL_OF_LABELS, *truth]
        predictions = [*columns.OPTIONAL_OF_PREDICTIONS, *predictions]
    sources = (
        Source.of(path, spans(path), columns.declare(*standard, *own))
        for path, standard, own in (
            (job.required_truth, columns.OF_LABELS, truth),
            (job.predictions, columns.OF_PREDICTIONS, predictions),
        )
    )
    settings = job.settings if isinstance(job.settings, LogSettings) else LogSettings()
    logs, unit = open_logs(next(sources), next(sources), settings), settings.timestamp_unit
    predicted = logs.predictions
    own = sliced_columns(job.settings, predicted.header, predicted.columns)
    predicted = predicted._replace(columns=[*predicted.columns, *own])
    return together(
        *(index_boxes(each, job.scratch, unit=unit) for each in (logs.truth, predicted)),
        index_poses(settings.poses, logs.names, unit, job.scratch) if settings.poses else None,
        then=partial(_aligned, job, settings, logs),
    )


def read_boxes(shard: BoxShard, *, checked: bool = True) -> Batch:
    """`Benchmark.read` for them. Unless `checked`, the caller checks the boxes' values.

    Boxes have `sample`, `class`, `row`, `BOX`, the benchmark's own columns, and any `score` and
    quaternion. Under `BoxTableSettings` they have `ignore`, and `vx`, `vy` and `points` where their
    table does.
    """
    sides, findings, tallies = [], [], {}
    for part in (shard.truth, shard.predictions):
        rows, found, in_zones = part.read()
        if part is shard.truth and in_zones.height:
            tallies = tally(f"{LEFT_OUT}ignore_zones", in_zones)
        standard = (each.name for each in columns.OPTIONAL_OF_LABELS if each in part.part.columns)
        absent = {"score", *standard}.difference(part.present, ["ignore"])
        sides.append(rows := rows.drop(*absent, strict=False))
        if any(each.name == "score" and not each.required for each in part.part.columns):
            rows = rows.drop("score", strict=False)  # No figure depends on it.
        findings += [*found, *(validation.check_boxes(rows, part.place) if checked else ())]
    return Batch(shard.samples, sides[0], sides[1], findings, tallies)


def cut_pair(job: Job[Any], tables: TablePair, *, sequences: bool = False) -> Plan:
    """The second half of `plan_boxes`."""
    spellings = common_spellings(tables.truth.index.counts, tables.predictions.index.counts)
    truth, predictions = (
        replace(table, spellings=spellings).noting(
            validation.check_crowding(table.samples, table.path)
        )
        for table in (tables.truth, tables.predictions)
    )
    if "ego_x" in truth.samples or "ego_y" in truth.samples:
        absent = (name for name in columns.EGO if name not in truth.samples)
        poses = truth.samples.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
        truth = replace(truth, samples=poses)
    job = replace(job, split=tables.split) if tables.split else job
    plan = plan_shards(job, truth, predictions, sequences=sequences)
    if not plan.shards:
        return plan
    samples, findings = pl.concat(shard.samples for shard in plan.shards), []
    if "ego_x" in samples:
        findings.append(validation.check_poses(samples, truth.path))
    if sequences:
        findings.append(validation.check_frames(samples, truth.path))
    shards = [] if any(finding.blocks for finding in findings) else plan.shards
    return replace(plan, shards=shards, findings=[*plan.findings, *findings], facts=tables.facts)


def _aligned(
    job: Job[Any],
    settings: LogSettings,
    logs: Logs,
    truth: BoxTable,
    predictions: BoxTable,
    poses: Poses | None,
) -> TablePair:
    truth = truth.noting(*poses.table.findings) if poses else truth
    if truth.blocked or predictions.blocked:
        return TablePair(truth, predictions)
    if "time_ns" in truth.samples and "scene" in truth.samples:
        truth = truth.noting(check_spacing(truth, labels=True, by_stamp=logs.by_stamp[0]))
    if logs.by_stamp[1]:
        predictions = predictions.noting(check_spacing(predictions, labels=False, by_stamp=True))
    split, keys = None, renamed([columns.SAMPLE, columns.TIMESTAMP], logs.names)
    if job.split and is_table_split(job.split, keys):
        truth, names = _with_stated_samples(truth, job.split, settings, logs)
        files.write(split := files.join(job.scratch, "split.json"), json.dumps(names).encode())
    tables = TablePair(truth, predictions)
    framed = settings.truth_frame or settings.prediction_frame or settings.compensate_motion
    if logs.by_time or framed or settings.ignore_zones:
        areas = read_zones(settings.ignore_zones, logs.names) if settings.ignore_zones else None
        tables = align(tables, settings, poses, areas, by_time=logs.by_time)
    return tables._replace(split=split)


def _with_stated_samples(
    truth: BoxTable, split: str, settings: LogSettings, logs: Logs
) -> tuple[BoxTable, list[str]]:
    """A split that is a table of frames states that all of them are labelled.

    Also gives their names, which are the truth's where frames are known by their time.
    """
    timed = [replace(columns.TIMESTAMP, required=False)] if "timestamp" in truth.samples else []
    sample = replace(columns.SAMPLE, unless="timestamp" if logs.by_time else "")
    stated = read_small_table(split, renamed([sample, columns.SCENE, *timed], logs.names))
    if logs.by_time:
        made = pl.concat_str(pl.col("scene").fill_null(""), "timestamp", separator="/")
        stated = stated.with_columns(pl.coalesce("sample", made))
    stated = with_times(stated, settings.timestamp_unit, split) if timed else stated
    if logs.by_time:
        known = truth.samples.select("scene", "time_ns", known="sample")
        stated = stated.join(known, ["scene", "time_ns"], "left", maintain_order="left")
        stated = stated.with_columns(sample=pl.coalesce("known", "sample"))
    stated = stated.drop_nulls("sample").unique("sample", maintain_order=True)
    empty = stated.join(truth.samples, "sample", "anti").with_columns(rows=0)
    samples = pl.concat([truth.samples, empty], how="diagonal_relaxed")
    return replace(truth, samples=samples.select(truth.samples.columns)), stated["sample"].to_list()
