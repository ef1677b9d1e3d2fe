"""Runs a benchmark's functions in order in this process, as the graph does on its workers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from highbeam.schemas.benchmark import Batch, Benchmark, Job, S, Scores, Totals


def apply_steps(
    steps: Mapping[str, Callable[[Batch, S], Batch]], batch: Batch, settings: S
) -> Batch:
    """Maps and filters a batch. One that a check has blocked goes no further."""
    for step in steps.values():
        batch = batch if batch.blocked else step(batch, settings)
    return batch


def final_records(
    benchmark: Benchmark[S], matched: pl.DataFrame, samples: pl.DataFrame, settings: S
) -> dict[str, pl.DataFrame]:
    """The records of a whole run by class, after the second pass if there is one."""
    by_class = {name: own for (name,), own in matched.partition_by("class", as_dict=True).items()}
    if not (second := benchmark.second_pass):
        return by_class
    return {
        name: second.revise(own, second.decide(name, own.lazy(), samples, settings), settings)
        for name, own in by_class.items()
    }


def score_batch(benchmark: Benchmark[S], batch: Batch, settings: S) -> Scores:
    """The result of a run whose one shard was read as `batch`."""
    batch = apply_steps(benchmark.steps, batch, settings)
    by_class = final_records(benchmark, benchmark.match(batch, settings), batch.samples, settings)
    summaries = {
        name: benchmark.combine(name, records.lazy(), batch.samples, settings)
        for name, records in by_class.items()
    }
    return benchmark.finish(summaries, Totals(batch.samples, tallies=batch.tallies), settings)


def finish_run(
    benchmark: Benchmark[S],
    job: Job[S],
    summaries: Mapping[str, Any],
    records: Sequence[pl.LazyFrame],
    totals: Totals,
) -> Scores:
    """The result with its pictures, from each class's summary and records."""
    scores = benchmark.finish(summaries, totals, job.settings)
    if not (benchmark.illustrate and summaries):
        return scores
    pictures = benchmark.illustrate(job, pl.concat(records), summaries, totals)
    return replace(scores, sections=[*scores.sections, *pictures])
