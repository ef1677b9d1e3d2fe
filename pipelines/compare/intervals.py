"""The part of a comparison that reads the match records: intervals, labels and scenes."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from threadpoolctl import threadpool_limits

from highbeam.comparison import changes, labels
from highbeam.comparison.replicates import resample
from highbeam.comparison.units import units_of
from highbeam.pipelines.compare import comparable
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.bootstrap import Statistics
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
    """Adds to the `table` of changes what the benchmark's bootstrap gives."""
    bootstrap = benchmark.bootstrap
    if bootstrap is None or not all(map(comparable.has_records, (baseline, candidate))):
        return Paired(changes.without_intervals(table))

    def loaders(run: Run, other: Run) -> dict[str, Callable[[], Statistics]]:
        totals = comparable.shared_totals(bootstrap, run, other)
        settings = comparable.settings_of(benchmark, run)
        parts = run.scan_classes() if bootstrap.by_class else {"": run.scan_matches()}
        return {
            name: partial(bootstrap.statistics, parts[name], totals, settings) for name in parts
        }

    samples = comparable.shared_totals(bootstrap, candidate, baseline).samples
    unit = (
        bootstrap.unit if bootstrap.unit in samples else bootstrap.unit_otherwise or bootstrap.unit
    )
    of_samples = units_of(samples, bootstrap.unit, pool_unnamed=bootstrap.pool_unnamed).alias(unit)
    resampling = Resampling(unit, replicates, seed)
    with _threads() as threads:
        runs = loaders(baseline, candidate), loaders(candidate, baseline)
        before, after = resample(runs, resampling, threads)
    lead = next(iter(candidate.manifest.headline.values()), "")
    influence = changes.influence(before[None], after[None], lead)
    outcomes = _outcomes(benchmark, baseline, candidate, samples["sample"], of_samples)
    changed, counts = labels.lost_and_gained(outcomes, unit)
    return Paired(
        changes.with_intervals(table, before, after, unit),
        resampling,
        changed,
        labels.movers(unit, after[None].units, influence, counts),
    )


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
    benchmark: Benchmark[Any], baseline: Run, candidate: Run, samples: pl.Series, units: pl.Series
) -> Iterator[pl.DataFrame]:
    """For each class, every label with whether it was lost or gained, and its unit."""
    if (bootstrap := benchmark.bootstrap) is None or bootstrap.outcomes is None:
        return
    unit, earlier = units.name, baseline.scan_classes()
    settings = [comparable.settings_of(benchmark, run) for run in (baseline, candidate)]
    for name, records in candidate.scan_classes().items():
        # A class that only one run has consists of predictions.
        sides = earlier.get(name, records), records
        outcomes = labels.side_by_side(*map(bootstrap.outcomes, sides, settings))
        if unit not in outcomes.columns:
            joined = outcomes.join(
                pl.DataFrame([samples, units]), "sample", "left", maintain_order="left"
            )
            outcomes = joined.select("outcome", unit, pl.exclude("outcome", unit))
        yield outcomes
