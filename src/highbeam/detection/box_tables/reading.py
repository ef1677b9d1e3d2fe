"""A table of labels and one of predictions: their shards, and the boxes of one shard."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import polars as pl

from highbeam.detection.box_tables import columns, validation
from highbeam.detection.box_tables.classes import common_spellings
from highbeam.detection.box_tables.settings import BoxTableSettings
from highbeam.detection.box_tables.table import BoxPart, BoxTable, index_boxes
from highbeam.detection.headings import ROTATION
from highbeam.detection.paired_tables import TableShard, plan_shards
from highbeam.formats.splits import is_table_split
from highbeam.formats.tables import Column, read_small_table
from highbeam.formats.tables.formats import Span, table_spans
from highbeam.formats.tables.times import with_times
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.planning import Pending, after, together

BoxShard: TypeAlias = TableShard[BoxPart]


class TablePair(NamedTuple):
    truth: BoxTable
    predictions: BoxTable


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
        truth = [*columns.OPTIONAL_OF_LABELS, *truth]
        predictions = [*columns.OPTIONAL_OF_PREDICTIONS, *predictions]
    sides = (
        (job.required_truth, columns.declare(*columns.OF_LABELS, *truth)),
        (job.predictions, columns.declare(*columns.OF_PREDICTIONS, *predictions)),
    )
    tables = (index_boxes(path, spans(path), declared, job.scratch) for path, declared in sides)
    return together(*tables, then=TablePair)


def read_boxes(shard: BoxShard, *, checked: bool = True) -> Batch:
    """`Benchmark.read` for them. Unless `checked`, the caller checks the boxes' values.

    Boxes have `sample`, `class`, `row`, `BOX`, the benchmark's own columns and any `score`. Under
    `BoxTableSettings` they have `ignore`, and `vx`, `vy` and `points` where their table does.
    """
    sides, findings = [], []
    for part in (shard.truth, shard.predictions):
        rows, found = part.read()
        standard = (each.name for each in columns.OPTIONAL_OF_LABELS if each in part.part.columns)
        absent = {"score", *standard}.difference(part.present, ["ignore"])
        sides.append(rows := rows.drop(*ROTATION, *absent, strict=False))
        findings += [*found, *(validation.check_boxes(rows, part.place) if checked else ())]
    return Batch(shard.samples, *sides, findings)


def cut_pair(job: Job[Any], tables: TablePair, *, sequences: bool = False) -> Plan:
    """The second half of `plan_boxes`."""
    truth, predictions = tables
    if job.split and is_table_split(job.split) and not truth.blocked:
        truth = _with_stated_samples(truth, job.split)
    spellings = common_spellings(truth.index.counts, predictions.index.counts)
    truth, predictions = (
        replace(
            table,
            findings=[*table.findings, validation.check_crowding(table.samples, table.path)],
            spellings=spellings,
        )
        for table in (truth, predictions)
    )
    if "ego_x" in truth.samples or "ego_y" in truth.samples:
        absent = (name for name in columns.EGO if name not in truth.samples)
        poses = truth.samples.with_columns(pl.lit(None, pl.Float64).alias(name) for name in absent)
        truth = replace(truth, samples=poses)
    if sequences and "scene" not in truth.samples:
        truth = replace(truth, samples=truth.samples.with_columns(scene=pl.lit(None, pl.String)))
    plan = plan_shards(job, truth, predictions, sequences=sequences)
    if not plan.shards:
        return plan
    samples, findings = pl.concat(shard.samples for shard in plan.shards), []
    if "ego_x" in samples:
        findings.append(validation.check_poses(samples, truth.path))
    if sequences:
        findings.append(validation.check_frames(samples, truth.path))
    shards = [] if any(finding.blocks for finding in findings) else plan.shards
    return replace(plan, shards=shards, findings=[*plan.findings, *findings])


def _with_stated_samples(truth: BoxTable, split: str) -> BoxTable:
    """A split that is a table of frames states that all of them are labelled."""
    declared = [columns.SAMPLE, columns.SCENE, replace(columns.TIMESTAMP, required=False)]
    timed = "timestamp" in truth.samples
    stated = read_small_table(split, declared if timed else declared[:2])
    stated = with_times(stated, None, split) if timed else stated
    stated = stated.drop_nulls("sample").unique("sample", maintain_order=True)
    empty = stated.join(truth.samples, "sample", "anti").with_columns(rows=0)
    samples = pl.concat([truth.samples, empty], how="diagonal_relaxed")
    return replace(truth, samples=samples.select(truth.samples.columns))
