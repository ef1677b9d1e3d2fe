"""From shards to match records: read, map and filter, match, write."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam
import polars as pl

from highbeam.quality.profiling import ShardProfile, classes_table
from highbeam.schemas import run
from highbeam.schemas.benchmark import Benchmark, S, add_counts
from highbeam.schemas.profile import CLASSES, SAMPLES, profile_file
from highbeam.storage import files, progress
from highbeam.storage.staging import Staging
from highbeam.transforms.elements import (
    Findings,
    MatchedRun,
    Planning,
    RunPlan,
    Shard,
    ShardToRead,
    ShardTotals,
    Stage,
    add_seconds,
)
from highbeam.transforms.evaluation import Evaluation
from highbeam.transforms.filtering import benchmark_steps, counted
from highbeam.transforms.steps import Outputs, Spread, Step, count


class MatchShards(beam.PTransform):
    """From `Planning` to `MatchedRun`: writes the match records of every shard.

    The steps fuse, so a batch stays in one worker's memory from reading to writing.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Match shards")
        self._evaluation = evaluation

    def expand(self, planned: beam.PCollection) -> Any:
        evaluation = self._evaluation
        benchmark, settings = evaluation.benchmark, evaluation.job.settings
        staging = evaluation.staging
        shards = planned | Spread("spread shards", partial(_list_shards, staging), ShardToRead)
        shards = shards.then(Step("read", partial(_read, evaluation), Shard))
        for step in benchmark_steps(benchmark, settings):
            shards = shards.then(step)
        if not evaluation.checks_only:
            shards = shards.then(Match(benchmark, settings))
        written: Outputs = shards.then(
            Step("write records", partial(_write, evaluation), ShardTotals, checks=True)
        )
        totals = beam.pvalue.AsSingleton(
            written.main | beam.CombineGlobally(AddUpShards()).without_defaults(), ShardTotals()
        )
        add_up = partial(_add_up, evaluation)
        return written._replace(main=planned).then(
            Step("add up shards", add_up, MatchedRun, checks=True, totals=totals)
        )


class Match(Step):
    """Adds a shard's match records, and checks them. A blocked shard gets none."""

    def __init__(self, benchmark: Benchmark[S], settings: S) -> None:
        super().__init__("match", partial(_match, benchmark, settings), Shard)


class AddUpShards(beam.CombineFn):
    """Sums the shards' counts, and lists their files by class. The records stay in those files."""

    def create_accumulator(self) -> ShardTotals:
        return ShardTotals()

    def add_input(self, totals: ShardTotals, shard: ShardTotals) -> ShardTotals:
        return self.merge_accumulators([totals, shard])

    def merge_accumulators(self, accumulators: Iterable[ShardTotals]) -> ShardTotals:
        parts = list(accumulators)
        tallies = Counter[str]()
        records: dict[str, dict[str, int]] = {}
        for part in parts:
            tallies.update(part.tallies)
            for class_name, rows in part.records.items():
                records.setdefault(class_name, {}).update(rows)
        return ShardTotals(
            shards=sum(part.shards for part in parts),
            blocked=any(part.blocked for part in parts),
            counts=add_counts(part.counts for part in parts),
            tallies=tallies,
            records=records,
            seconds=add_seconds(*(part.seconds for part in parts)),
        )

    def extract_output(self, totals: ShardTotals) -> ShardTotals:
        """In an order that does not depend on that of arrival."""
        records = {
            class_name: dict(sorted(rows.items(), key=_in_shard_order))
            for class_name, rows in sorted(totals.records.items())
        }
        return replace(totals, tallies=dict(sorted(totals.tallies.items())), records=records)


def _in_shard_order(file: tuple[str, int]) -> tuple[int, str]:
    """The files of a class differ in their shard's number alone, which may outgrow its zeros."""
    return len(file[0]), file[0]


def _list_shards(staging: Staging, planned: Planning[RunPlan]) -> Iterable[ShardToRead]:
    shards = planned.result.plan.shards
    progress.announce(staging, len(shards))
    return map(ShardToRead, shards)


def _read(evaluation: Evaluation, shard: ShardToRead) -> Iterator[Shard]:
    benchmark, job = evaluation.benchmark, evaluation.job
    batch = benchmark.read(job, shard.descriptor)
    count("samples", batch.samples.height)
    profile = None if batch.blocked else ShardProfile.of(benchmark, batch, job.settings)
    yield replace(counted("read", batch), profile=profile)


def _match(benchmark: Benchmark[S], settings: S, shard: Shard) -> Iterator[Shard]:
    batch, records = shard.batch, None
    if not batch.blocked:
        records = benchmark.match(batch, settings)
        batch = batch.noting(*benchmark.check_records(batch, records, settings))
        count("match records", records.height)
    yield Shard(batch, shard.counts, records, shard.profile)


def _write(evaluation: Evaluation, shard: Shard) -> Iterator[ShardTotals | Findings]:
    staging, batch, written = evaluation.staging, shard.batch, {}
    if shard.profile and not batch.blocked:
        rows = shard.profile.finished(evaluation.benchmark, batch, evaluation.job.settings)
        files.write(_profile_part(staging, SAMPLES, shard.index), rows)
        files.write(_profile_part(staging, CLASSES, shard.index), shard.profile.counts)
    if shard.records is not None:
        by_class = shard.records.partition_by("class", include_key=False, as_dict=True)
        for (class_name,), records in by_class.items():
            name = run.records_file(str(class_name), shard.index)
            files.write(evaluation.first_records(name), records)
            written[str(class_name)] = {name: records.height}
    files.write(progress.shard_file(staging, shard.index), batch.samples)
    yield Findings(Stage.SHARDS, batch.findings)
    yield ShardTotals(1, batch.blocked, shard.counts, batch.tallies, written)


def _add_up(
    evaluation: Evaluation, planned: Planning[RunPlan], totals: ShardTotals
) -> Iterator[MatchedRun | Findings]:
    plan, inputs = planned.result.plan, planned.result.inputs
    if totals.shards < len(plan.shards):  # A shard met an unreadable input.
        return
    _write_samples(evaluation.staging, totals.shards)
    yield Findings(Stage.PLAN, plan.findings)
    blocked = totals.blocked or any(finding.blocks for finding in plan.findings)
    matched = MatchedRun(inputs, plan.facts, plan.partial, totals, blocked, seconds=totals.seconds)
    if not blocked:
        _write_profile(evaluation, totals.shards)
        settings = evaluation.job.settings
        findings = list(evaluation.benchmark.check_totals(evaluation.totals(matched), settings))
        yield Findings(Stage.TOTALS, findings)
        matched = replace(matched, blocked=any(finding.blocks for finding in findings))
    yield matched


def _write_samples(staging: Staging, shards: int) -> None:
    parts = [files.scan_parquet([progress.shard_file(staging, index)]) for index in range(shards)]
    parts = parts or [pl.LazyFrame(schema={"sample": pl.String})]
    files.write(staging.staged(run.SAMPLES), pl.concat(parts, how="diagonal_relaxed").collect())


def _write_profile(evaluation: Evaluation, shards: int) -> None:
    if not shards:
        return
    staging = evaluation.staging
    samples, counts = (
        pl.concat(
            (files.scan_parquet([_profile_part(staging, table, n)]) for n in range(shards)),
            how="diagonal_relaxed",
        )
        for table in (SAMPLES, CLASSES)
    )
    classes = classes_table(counts, list(evaluation.benchmark.steps))
    files.write(staging.staged(profile_file(SAMPLES)), samples.collect())
    files.write(staging.staged(profile_file(CLASSES)), classes)


def _profile_part(staging: Staging, table: str, shard: int) -> str:
    return staging.private("profile", f"{table}-{shard}.parquet")
