"""The stages on tables in memory, for the evaluators of a training loop."""

from collections.abc import Iterable
from typing import Any, cast

import polars as pl

from highbeam.driver.evaluation import Evaluation, MatchedRun, ScoredRun
from highbeam.driver.matching import apply_steps
from highbeam.driver.order import scoring_stages
from highbeam.driver.stage import run_here
from highbeam.driver.stores import InMemory
from highbeam.schemas import run
from highbeam.schemas.benchmark import Batch, Benchmark, Job, Metrics, Scores, Totals


def score_records(
    benchmark: Benchmark[Any], by_class: Iterable[tuple[str, pl.DataFrame]], totals: Totals
) -> Metrics:
    """`metrics.json`, from the first match records of each class."""
    job = Job(None, "", None, benchmark.settings, "")
    evaluation = Evaluation(benchmark, job, InMemory(), metrics_only=True)
    evaluation.store.write(run.SAMPLES, totals.samples)
    records = {}
    for name, rows in by_class:
        file = run.records_file(name, 0)
        evaluation.store.write(evaluation.first_records(file), rows.drop("class", strict=False))
        records[name] = {file: rows.height}
    matched = MatchedRun(records, counts=totals.counts, tallies=totals.tallies, facts=totals.facts)
    scored: ScoredRun = run_here(scoring_stages(evaluation), matched).result()
    return dict(cast(Scores, scored.scores).metrics)


def score_batch(benchmark: Benchmark[Any], batch: Batch) -> Metrics:
    """`metrics.json` of a run whose one shard was read as `batch`."""
    batch = apply_steps(benchmark, batch)
    by_class = benchmark.match(batch).partition_by("class", as_dict=True)
    named = ((name, rows) for (name,), rows in by_class.items())
    return score_records(benchmark, named, Totals(batch.samples, tallies=batch.tallies))
