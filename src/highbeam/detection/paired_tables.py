"""A flat table of labels and one of predictions, cut into shards of whole samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import polars as pl
import polars.selectors as cs

from highbeam.formats.natural_order import natural_key
from highbeam.formats.splits import predicted_samples, read_split
from highbeam.formats.tables import Column, FlatTable, TablePart, index_table
from highbeam.quality.coverage import cover
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.checks import Check, Finding
from highbeam.schemas.planning import Pending, together

_ROWS_PER_SHARD = 250_000

MISSING_VALUE = Check(
    "missing_value",
    "error",
    "rows have a value that is empty, NaN or infinite",
    "Fill it in. A row with nothing but its sample states that the sample is empty.",
)
SEVERAL_SCENES = Check(
    "several_scenes",
    "error",
    "samples belong to more than one scene",
    "Sample ids must be unique over all scenes. Put the scene's name in front of them.",
)


@dataclass(frozen=True)
class TableShard:
    samples: Sequence[str]
    truth: TablePart
    predictions: TablePart


def plan_tables(
    job: Job[Any], truth: Sequence[Column], predictions: Sequence[Column]
) -> Pending[Plan]:
    """`Benchmark.plan` for two tables with these columns, of which one is `sample`."""
    return together(
        index_table(job.required_truth, truth, job.scratch, any_order=True),
        index_table(job.predictions, predictions, job.scratch, any_order=True),
        then=partial(_cut, job),
    )


def read_tables(shard: TableShard) -> Batch:
    """`Benchmark.read` for them. Each row gains `row`, and the samples the truth's `scene`."""
    listed, samples = shard.truth.read(), pl.DataFrame({"sample": shard.samples})
    labels, of_labels = _objects(listed, shard.truth)
    predictions, of_predictions = _objects(shard.predictions.read(), shard.predictions)
    findings = [of_labels, of_predictions]
    if "scene" in listed:
        scenes = listed.select("sample", "scene").drop_nulls().unique(maintain_order=True)
        findings.append(
            SEVERAL_SCENES.test(
                scenes,
                pl.col("sample").is_duplicated(),
                pl.format("sample {} is in {}", "sample", "scene"),
            )
        )
        samples = samples.join(scenes.unique("sample"), "sample", "left", maintain_order="left")
    return Batch(samples, labels, predictions, findings)


def _cut(job: Job[Any], truth: FlatTable, predictions: FlatTable) -> Plan:
    findings = [*truth.findings, *predictions.findings]
    if truth.blocked or predictions.blocked:
        return Plan([], findings)
    labelled, predicted = (each.samples["sample"].to_list() for each in (truth, predictions))
    expected = labelled if job.split is None else read_split(job.split)
    predicted = predicted_samples(job, predicted, labelled)
    coverage = cover(expected, predicted, job.settings.missing_samples, job.predictions)
    if any(finding.blocks for finding in coverage.findings):
        return Plan([], [*findings, *coverage.findings])
    rows = sum(int(table.samples["rows"].sum()) for table in (truth, predictions))
    per_shard = _ROWS_PER_SHARD * len(coverage.samples) / max(rows, 1)
    cuts = job.cut(sorted(coverage.samples, key=natural_key), per_shard)
    shards = [TableShard(cut, truth.part(cut), predictions.part(cut)) for cut in cuts]
    return Plan(shards, [*findings, *coverage.findings], partial=coverage.partial)


def _objects(rows: pl.DataFrame, part: TablePart) -> tuple[pl.DataFrame, Finding]:
    needed = cs.by_name(c.name for c in part.columns if c.required) - cs.by_name(
        "sample", "scene", require_all=False
    )
    rows = rows.filter(pl.any_horizontal(needed.is_not_null()))
    unusable = pl.any_horizontal(needed.is_null(), ~(needed & cs.float()).is_finite())
    return rows, MISSING_VALUE.test(rows, unusable, part.place)
