"""The part of a comparison that reads the match records: intervals, labels and scenes."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

import polars as pl
from threadpoolctl import threadpool_limits

from highbeam.comparison import changes, labels
from highbeam.comparison.units import units_of
from highbeam.pipelines.compare import comparable
from highbeam.schemas.benchmark import Benchmark, Pairing
from highbeam.schemas.comparison import Resampling
from highbeam.storage.runs import Run

_THREADS = 4


class Paired(NamedTuple):
    changes: pl.DataFrame
    resampling: Resampling | None = None
    labels: pl.DataFrame | None = None
    movers: pl.DataFrame | None = None


def pair_runs(
    benchmark: Benchmark[Any],
    baseline: Run,
    candidate: Run,
    table: pl.DataFrame,
    replicates: int,
    seed: int,
) -> Paired:
    """Adds to the `table` of changes whatever the benchmark's pairing gives."""
    pairing = benchmark.pairing
    if pairing is None or not all(map(comparable.has_records, (baseline, candidate))):
        return Paired(changes.without_intervals(table))

    def statistics(run: Run, other: Run) -> changes.Statistics:
        totals, settings = (
            comparable.shared_totals(run, other),
            comparable.settings_of(benchmark, run),
        )
        return pairing.statistics(run.scan_matches(), totals, settings)

    resampling = Resampling(pairing.unit, replicates, seed)
    lead = next(iter(candidate.manifest.headline.values()), "")
    before, after = statistics(baseline, candidate), statistics(candidate, baseline)
    with _threads() as threads:
        influence = threads.submit(changes.influence, before[None], after[None], lead)
        table = changes.with_intervals(table, before, after, resampling, threads)
        outcomes = _outcomes(benchmark, pairing, baseline, candidate)
        movers = labels.movers(pairing.unit, after[None].units, influence.result(), outcomes)
    changed = None if outcomes is None else outcomes.drop_nulls("outcome")
    return Paired(table, resampling, changed, movers)


@contextmanager
def _threads() -> Iterator[Executor]:
    """Threads that have the cores to themselves, and that drop their queue on Ctrl-C."""
    threads = ThreadPoolExecutor(min(_THREADS, pl.thread_pool_size()))
    with threadpool_limits(1, "blas"):
        try:
            yield threads
        finally:
            threads.shutdown(cancel_futures=True)


def _outcomes(
    benchmark: Benchmark[Any], pairing: Pairing[Any], baseline: Run, candidate: Run
) -> pl.DataFrame | None:
    """Every label, with whether it was lost or gained, and its unit."""
    if pairing.outcomes is None:
        return None
    before, after = (
        pairing.outcomes(run.scan_matches(), comparable.settings_of(benchmark, run))
        for run in (baseline, candidate)
    )
    outcomes, samples = labels.side_by_side(before, after), candidate.samples()
    if pairing.unit in outcomes.columns:
        return outcomes
    units = samples.select(
        "sample", units_of(samples, pairing.unit, pool_unnamed=pairing.pool_unnamed)
    )
    joined = outcomes.join(units, "sample", "left", maintain_order="left")
    return joined.select("outcome", pairing.unit, pl.exclude("outcome", pairing.unit))
