"""A flat table of labels and one of predictions, cut into shards of whole samples."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

import polars as pl
import polars.selectors as cs

from highbeam.detection.checks import MISSING_VALUE
from highbeam.detection.view import LABELLED
from highbeam.formats.natural_order import natural_key
from highbeam.formats.splits import predicted_samples, read_split
from highbeam.formats.tables import Column, TablePart, index_table
from highbeam.quality.checks import NO_COMMON_SAMPLE, NOTHING_TO_SCORE, UNLABELLED
from highbeam.quality.coverage import Coverage, Scenes, cover, find_gaps
from highbeam.schemas.benchmark import Batch, Job, Plan
from highbeam.schemas.checks import Finding
from highbeam.schemas.planning import Pending, together
from highbeam.schemas.settings import TableSettings

P_co = TypeVar("P_co", covariant=True)

_ROWS_PER_SHARD = 125_000


class Indexed(Protocol[P_co]):
    """A table as `FlatTable` offers it."""

    @property
    def samples(self) -> pl.DataFrame: ...

    @property
    def findings(self) -> Sequence[Finding]: ...

    def part(self, samples: Sequence[str]) -> P_co: ...


@dataclass(frozen=True)
class TableShard(Generic[P_co]):
    """`samples` has `sample`, and whatever the truth says of each."""

    samples: pl.DataFrame
    truth: P_co
    predictions: P_co


def plan_tables(
    job: Job[Any], truth: Sequence[Column], predictions: Sequence[Column]
) -> Pending[Plan]:
    """`Benchmark.plan` for two tables with these columns, of which one is `sample`."""
    truth, predictions = (
        [replace(each, of_sample=True) if each.name == "scene" else each for each in columns]
        for columns in (truth, predictions)
    )
    return together(
        index_table(job.required_truth, truth, job.scratch, any_order=True),
        index_table(job.predictions, predictions, job.scratch, any_order=True),
        then=partial(plan_shards, job),
    )


def read_tables(shard: TableShard[TablePart]) -> Batch:
    """`Benchmark.read` after `plan_tables`. Each row gains `row`, and the samples the
    truth's `scene`."""
    labels, of_labels = _objects(shard.truth, shard.samples)
    predictions, of_predictions = _objects(shard.predictions, shard.samples)
    return Batch(shard.samples, labels, predictions, [of_labels, of_predictions])


def plan_shards(
    job: Job[Any], truth: Indexed[Any], predictions: Indexed[Any], *, sequences: bool = False
) -> Plan:
    """Shards of samples in the natural order of their ids, which is the order of equal scores.

    With `sequences`, a shard is whole scenes instead, each in the order of its `timestamp`.
    """
    findings = [*truth.findings, *predictions.findings]
    if any(finding.blocks for finding in findings):
        return Plan([], findings)
    coverage, unlabelled = _choose_samples(job, truth.samples, predictions.samples)
    findings += coverage.findings
    if any(finding.blocks for finding in findings):
        return Plan([], findings)

    names = sorted(coverage.samples, key=natural_key)
    samples = _described(names, truth.samples, predictions.samples, unlabelled)
    scenes: list[pl.DataFrame] = []
    if sequences:
        skipped = truth.samples.filter(pl.col("rows") > 0).join(
            predictions.samples, "sample", "anti"
        )
        scenes = _whole_scenes(samples, skipped if coverage.partial else skipped.clear())
        if not scenes:
            return Plan([], [NOTHING_TO_SCORE.found(["every scene lacks a sample"], examined=1)])
    count = len(scenes) if sequences else samples.height
    rows = sum(int(table.samples["rows"].sum()) for table in (truth, predictions))
    shards = []
    for cut in job.cut(range(count), _ROWS_PER_SHARD * count / max(rows, 1)):
        some = slice(cut[0], cut[-1] + 1)
        own = pl.concat(scenes[some]) if sequences else samples[some]
        names = own["sample"].to_list()
        shards.append(TableShard(own, truth.part(names), predictions.part(names)))
    return Plan(shards, findings, partial=coverage.partial)


def _choose_samples(
    job: Job[Any], truth: pl.DataFrame, predictions: pl.DataFrame
) -> tuple[Coverage, set[str]]:
    """The samples of the split, or else of either table, and those that only the model lists.

    Those are scored too: to leave out what is predicted in an empty sample would raise the score.
    """
    labelled, policy = truth["sample"].to_list(), job.settings.missing_samples
    predicted = predicted_samples(job, predictions["sample"].to_list(), labelled)
    listed = None if job.split is None else read_split(job.split)
    scenes = {**_scenes(predictions), **_scenes(truth)}
    if not isinstance(job.settings, TableSettings):
        expected = labelled if listed is None else listed
        return cover(expected, predicted, policy, job.predictions, scenes=scenes), set()

    known, if_unlabelled = set(labelled), job.settings.unlabelled_samples
    meant = policy == if_unlabelled == "empty"
    if labelled and predicted and known.isdisjoint(predicted) and not meant:
        clash = (
            f"{job.predictions} starts with sample {predicted[0]!r}, and {job.truth} with "
            f"{labelled[0]!r}"
        )
        return Coverage([], [NO_COMMON_SAMPLE.found([clash], examined=1)], partial=False), set()
    claimed = predicted if listed is None else listed
    gaps = find_gaps(UNLABELLED, if_unlabelled, claimed, known, job.required_truth, scenes)
    unlabelled = set(claimed) - known
    expected = list(dict.fromkeys([*labelled, *predicted])) if listed is None else listed
    if if_unlabelled == "skip":
        expected, predicted = (
            [s for s in each if s not in unlabelled] for each in (expected, predicted)
        )
    only_stated = truth.filter(rows=0)["sample"]
    coverage = cover(
        expected,
        predicted,
        policy,
        job.predictions,
        scenes=scenes,
        may_be_empty={*unlabelled, *only_stated},
    )
    is_partial = coverage.partial or bool(listed and unlabelled and if_unlabelled == "skip")
    by_model = unlabelled if listed is None and if_unlabelled != "skip" else set()
    return Coverage(coverage.samples, [*coverage.findings, gaps], is_partial), by_model


def _scenes(samples: pl.DataFrame) -> Scenes:
    return dict(samples.select("sample", "scene").iter_rows()) if "scene" in samples else {}


def _described(
    names: Sequence[str], truth: pl.DataFrame, predictions: pl.DataFrame, unlabelled: set[str]
) -> pl.DataFrame:
    """What the truth says of each sample. For one that it lacks, the predictions give the scene
    and the time."""
    truth = truth.drop("first_row", "rows")
    shared = cs.by_name("sample", "scene", "timestamp", "time_ns", require_all=False)
    others = predictions.join(truth, "sample", "anti").select(shared)
    known = pl.concat([truth, others], how="diagonal").select(truth.columns)
    samples = pl.DataFrame({"sample": names}, {"sample": pl.String})
    samples = samples.join(known, "sample", "left", maintain_order="left")
    if unlabelled:
        samples = samples.with_columns((~pl.col("sample").is_in(unlabelled)).alias(LABELLED))
    return samples


def _whole_scenes(samples: pl.DataFrame, skipped: pl.DataFrame) -> list[pl.DataFrame]:
    """The samples of each scene that has no `skipped` one, in the order of time."""
    whole = samples.join(skipped, "scene", "anti", maintain_order="left")
    in_order = whole.sort("scene", "time_ns", "timestamp", maintain_order=True)
    return in_order.partition_by("scene") if whole.height else []


def _objects(part: TablePart, samples: pl.DataFrame) -> tuple[pl.DataFrame, Finding]:
    """A row with only its sample states an empty one, unless it lacks a lone measured value."""
    required = {each.name for each in part.columns if each.required and not each.of_sample}
    names, rows = required - {"sample"}, part.read()
    needed = cs.by_name(*names)
    if len(names) > 1 or names == {"class"}:
        rows = rows.filter(pl.any_horizontal(needed.is_not_null()))
    unusable = pl.any_horizontal(needed.is_null(), ~(needed & cs.float()).is_finite())
    finding = MISSING_VALUE.test(rows, unusable, part.place)
    own = {each.name: each.dtype for each in part.columns if each.of_sample}
    described = samples.with_columns(pl.lit(None, own[n]).alias(n) for n in own if n not in samples)
    return rows.join(described.select("sample", *own), "sample", maintain_order="left"), finding
