"""From shards to match records: read, map and filter, match, write."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import polars as pl

from highbeam.driver.evaluation import Evaluation, MatchedRun, RunPlan
from highbeam.driver.stage import count, timed
from highbeam.driver.stores import WORKING
from highbeam.quality.profiling import READ, ShardProfile, classes_table
from highbeam.schemas import run
from highbeam.schemas.benchmark import Batch, Benchmark, Count, add_counts
from highbeam.schemas.checks import Finding, merge
from highbeam.schemas.errors import InputError
from highbeam.schemas.profile import CLASSES, SAMPLES, Rule, profile_file


class ShardTotals(NamedTuple):
    """What is left of a shard once it is written. `records` has the number of rows by class."""

    counts: Sequence[Count]
    tallies: Mapping[str, int]
    findings: Sequence[Finding]
    records: Mapping[str, int]


def apply_steps(
    benchmark: Benchmark[Any], batch: Batch, after: Callable[[str, Batch], None] = lambda *_: None
) -> Batch:
    """Maps and filters a batch, and calls `after` each step. A blocked one goes no further."""
    for name, step in benchmark.steps().items():
        if not batch.blocked:
            with timed(name):
                batch = step(batch, benchmark.settings)
            after(name, batch)
    return batch


def list_shards(planned: RunPlan) -> Iterable[tuple[int, Any]]:
    return enumerate(planned.plan.shards)


def match_shard(evaluation: Evaluation, shard: tuple[int, Any]) -> ShardTotals:
    """One task, so that a shard's tables stay in one worker's memory from reading to writing."""
    benchmark, store = evaluation.benchmark, evaluation.store
    number, descriptor = shard
    counts, written = list[Count](), dict[str, int]()
    profile = None if evaluation.metrics_only else ShardProfile(benchmark)

    def after(step: str, batch: Batch) -> None:
        counts.append(left := batch.count(step))
        count(f"labels after {step}", left.labels)
        count(f"predictions after {step}", left.predictions)
        if profile and not batch.blocked:
            with timed("profile"):
                profile.add(step, batch)

    with timed(READ):
        batch = benchmark.read(evaluation.job, descriptor)
    after(READ, batch)
    batch = apply_steps(benchmark, batch, after)

    if not (batch.blocked or evaluation.checks_only):
        with timed("match"):
            records = benchmark.match(batch)
            batch = batch.noting(*benchmark.check_records(batch, records))
        with timed("write records"):
            if records["class"].has_nulls():
                raise InputError(f"{benchmark.name}'s `match` gave a record without a class.")
            by_class = records.partition_by("class", include_key=False, as_dict=True)
            for (name,), rows in by_class.items():
                store.write(evaluation.first_records(run.records_file(name, number)), rows)
                written[name] = rows.height
    if profile and not batch.blocked:
        with timed("profile"):
            for table, rows in profile.tables(batch).items():
                store.write(_part(profile_file(table), number), rows)
    store.write(_part(run.SAMPLES, number), batch.samples)

    count("samples", batch.samples.height)
    count("match records", sum(written.values()))
    for finding in batch.findings:
        if finding.failed:
            count(f"offenders of {finding.check.name}", finding.failed)
    return ShardTotals(counts, batch.tallies, batch.findings, written)


def add_up(evaluation: Evaluation, planned: RunPlan, shards: list[ShardTotals]) -> MatchedRun:
    """Sums the shards' counts and lists their files by class. The records stay in those files."""
    plan, tallies, records = planned.plan, Counter[str](), dict[str, dict[str, int]]()
    for number, shard in enumerate(shards):
        tallies.update(shard.tallies)
        for name, rows in shard.records.items():
            records.setdefault(name, {})[run.records_file(name, number)] = rows
    matched = MatchedRun(
        dict(sorted(records.items())),
        len(shards),
        add_counts(shard.counts for shard in shards),
        dict(sorted(tallies.items())),
        plan.facts,
        planned.inputs,
        plan.partial,
    )
    matched = _noting(matched, [*plan.findings, *(f for shard in shards for f in shard.findings)])
    if matched.blocked:
        return matched
    for name, table in _joined_tables(evaluation, len(shards)):
        evaluation.store.write(name, table)
    return _noting(matched, list(evaluation.benchmark.check_totals(evaluation.totals(matched))))


def _noting(matched: MatchedRun, checks: Sequence[Finding | Rule]) -> MatchedRun:
    findings = [each for each in checks if isinstance(each, Finding)]
    return replace(
        matched,
        findings=merge([*matched.findings, *findings]),
        rules=[each for each in checks if isinstance(each, Rule)],
        blocked=any(finding.blocks for finding in findings),
    )


def _joined_tables(evaluation: Evaluation, shards: int) -> Iterator[tuple[str, pl.DataFrame]]:
    def joined(name: str) -> pl.LazyFrame:
        parts = (evaluation.store.scan([_part(name, number)]) for number in range(shards))
        return pl.concat(parts, how="diagonal_relaxed")

    if not shards:
        yield run.SAMPLES, pl.DataFrame(schema={"sample": pl.String})
        return
    yield run.SAMPLES, joined(run.SAMPLES).collect()
    if not evaluation.metrics_only:
        steps = list(evaluation.benchmark.steps())
        yield profile_file(SAMPLES), joined(profile_file(SAMPLES)).collect()
        yield profile_file(CLASSES), classes_table(joined(profile_file(CLASSES)), steps)


def _part(name: str, shard: int) -> str:
    return f"{WORKING}{shard:05d}/{name}"
