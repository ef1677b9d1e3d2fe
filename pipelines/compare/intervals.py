"""The part of a comparison that reads the match records: intervals, labels and scenes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import polars as pl
from threadpoolctl import threadpool_limits

from highbeam.comparison import changes, labels
from highbeam.comparison.replicates import Resampled, resample
from highbeam.comparison.units import units_of
from highbeam.pipelines.compare import comparable
from highbeam.schemas.benchmark import Benchmark, Bootstrap, Totals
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

    resampling, (before, after) = resample_runs(
        benchmark, bootstrap, (baseline, candidate), replicates, seed
    )
    samples, unit = (
        comparable.shared_totals(bootstrap, candidate, [baseline]).samples,
        resampling.unit,
    )
    of_samples = units_of(samples, bootstrap.unit, pool_unnamed=bootstrap.pool_unnamed).alias(unit)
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


def resample_runs(
    benchmark: Benchmark[Any],
    bootstrap: Bootstrap[Any],
    runs: Sequence[Run],
    replicates: int,
    seed: int,
    *,
    sliced: bool = True,
) -> tuple[Resampling, list[dict[str | None, Resampled]]]:
    """Every run under the same weights. Unless `sliced`, only as a whole."""
    totals = [comparable.shared_totals(bootstrap, run, runs) for run in runs]

    def load(records: pl.LazyFrame, run: Run, own: Totals) -> Statistics:
        found = bootstrap.statistics(records, own, comparable.settings_of(benchmark, run))
        return found if sliced else {None: found[None]}

    def loaders(run: Run, own: Totals) -> dict[str, Callable[[], Statistics]]:
        parts = run.scan_classes() if bootstrap.by_class else {"": run.scan_matches()}
        return {name: partial(load, records, run, own) for name, records in parts.items()}

    named = bootstrap.unit in totals[-1].samples
    unit = bootstrap.unit if named else bootstrap.unit_otherwise or bootstrap.unit
    resampling = Resampling(unit, replicates, seed)
    with _threads() as threads:
        return resampling, resample(list(map(loaders, runs, totals)), resampling, threads)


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
