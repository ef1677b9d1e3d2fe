"""From shards to match records: read, map and filter, match, write."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import apache_beam as beam
import polars as pl

from highbeam.schemas import run
from highbeam.schemas.benchmark import Batch, Count
from highbeam.schemas.checks import Finding
from highbeam.storage import files, progress
from highbeam.transforms.parcels import Apply, Gather, Scatter
from highbeam.transforms.state import Evaluation, State


@dataclass(frozen=True)
class _Shard:
    number: int
    batch: Batch
    counts: Sequence[Count]
    records: pl.DataFrame | None = None

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.batch.findings)


@dataclass(frozen=True)
class _Written:
    samples_path: str
    findings: Sequence[Finding]
    counts: Sequence[Count]
    tallies: Mapping[str, int]
    records: Sequence[tuple[str, str, int]]
    """The class, the name and the number of rows of each file."""


class MatchShards(beam.PTransform):
    """Runs the benchmark's steps on every shard, and adds what they report to the state.

    The steps fuse, so a batch stays in one worker's memory from reading to writing. Counts travel
    as data, because a runner's own counters include retries.
    """

    def __init__(self, evaluation: Evaluation) -> None:
        super().__init__("Match shards")
        self._evaluation = evaluation

    def expand(self, state: Any) -> Any:
        evaluation = self._evaluation
        shards = (
            state
            | Scatter("spread shards", partial(_number_shards, evaluation))
            | Apply("read", partial(_read, evaluation))
        )
        for name in evaluation.benchmark.steps:
            shards |= Apply(name, partial(_step, evaluation, name))
        if not evaluation.checks_only:
            shards |= Apply("match", partial(_match, evaluation))
        written = shards | Apply("write records", partial(_write, evaluation))
        gathered = (state, written) | Gather("gather shards")
        return gathered | Apply("add up shards", partial(_add_up, evaluation))


def _number_shards(evaluation: Evaluation, state: State) -> list[tuple[int, Any]]:
    progress.announce(evaluation.staging, len(state.plan.shards))
    return list(enumerate(state.plan.shards))


def _count(step: str, batch: Batch) -> Count:
    return Count(step, batch.labels.height, batch.predictions.height)


def _read(evaluation: Evaluation, numbered: tuple[int, Any]) -> _Shard:
    number, descriptor = numbered
    batch = evaluation.benchmark.read(evaluation.job, descriptor)
    return _Shard(number, batch, [_count("read", batch)])


def _step(evaluation: Evaluation, name: str, shard: _Shard) -> _Shard:
    if shard.blocked:
        return shard
    batch = evaluation.benchmark.steps[name](shard.batch, evaluation.job.settings)
    return _Shard(shard.number, batch, [*shard.counts, _count(name, batch)])


def _match(evaluation: Evaluation, shard: _Shard) -> _Shard:
    if shard.blocked:
        return shard
    benchmark, settings = evaluation.benchmark, evaluation.job.settings
    records = benchmark.match(shard.batch, settings)
    batch = shard.batch.noting(*benchmark.check_records(shard.batch, records, settings))
    return replace(shard, batch=batch, records=records)


def _write(evaluation: Evaluation, shard: _Shard) -> _Written:
    staging, batch, rows = evaluation.staging, shard.batch, []
    if shard.records is not None:
        by_class = shard.records.partition_by("class", include_key=False, as_dict=True)
        for (class_name,), records in by_class.items():
            name = run.records_file(str(class_name), shard.number)
            files.write(staging.staged(name), records)
            rows.append((str(class_name), name, records.height))
    samples_path = progress.shard_file(staging, shard.number)
    files.write(samples_path, batch.samples)
    return _Written(samples_path, batch.findings, shard.counts, batch.tallies, rows)


def _add_up(evaluation: Evaluation, gathered: tuple[State, list[_Written]]) -> State:
    state, shards = gathered
    samples = [files.scan_parquet([shard.samples_path]) for shard in shards]
    files.write(
        evaluation.staging.staged(run.SAMPLES),
        pl.concat(
            samples or [pl.LazyFrame(schema={"sample": pl.String})], how="diagonal_relaxed"
        ).collect(),
    )
    labels, predictions, tallies = Counter[str](), Counter[str](), Counter[str]()
    records: dict[str, dict[str, int]] = {}
    for shard in shards:
        for class_name, name, rows in shard.records:
            records.setdefault(class_name, {})[name] = rows
        tallies.update(shard.tallies)
        labels.update({count.step: count.labels for count in shard.counts})
        predictions.update({count.step: count.predictions for count in shard.counts})
    state = replace(
        state,
        plan=replace(state.plan, shards=range(len(shards))),
        findings=[*state.findings, *(finding for shard in shards for finding in shard.findings)],
        counts=[Count(step, labels[step], predictions[step]) for step in labels],
        tallies=dict(sorted(tallies.items())),
        records=dict(sorted(records.items())),
    )
    if state.blocked:
        return state
    totals = state.totals(evaluation.staging)
    reviewed = evaluation.benchmark.check_totals(totals, evaluation.job.settings)
    return replace(state, findings=[*state.findings, *reviewed])
