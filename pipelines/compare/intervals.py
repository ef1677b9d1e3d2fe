"""The part of a comparison that reads the match records: intervals, labels and scenes."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, cast

import polars as pl
from threadpoolctl import threadpool_limits

from highbeam.comparison import changes, labels
from highbeam.comparison.replicates import Resampled, resample
from highbeam.comparison.units import units_of
from highbeam.pipelines.compare import comparable
from highbeam.protocols.catalogue import benchmark_of
from highbeam.schemas import comparison
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import Benchmark, Totals
from highbeam.schemas.bootstrap import Statistics
from highbeam.storage.runs import Run

_THREADS = 4


class Paired(NamedTuple):
    changes: pl.DataFrame
    resampling: comparison.Resampling | None = None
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
    runs = baseline, candidate
    if not (isinstance(benchmark, Resampling) and all(map(comparable.has_records, runs))):
        return Paired(changes.without_intervals(table))

    resampling, (before, after) = resample_runs(benchmark, runs, replicates, seed)
    samples = comparable.shared_totals(benchmark.unit, candidate, [baseline]).samples
    of_samples = units_of(samples, benchmark.unit).alias(unit := resampling.unit)
    lead = next(iter(candidate.manifest.headline.values()), "")
    influence = changes.influence(before[None], after[None], lead)
    outcomes = _outcomes(baseline, candidate, samples["sample"], of_samples)
    changed, counts = labels.lost_and_gained(outcomes, unit)
    return Paired(
        changes.with_intervals(table, before, after, unit),
        resampling,
        changed,
        labels.movers(unit, after[None].units, influence, counts),
    )


def resample_runs(
    benchmark: Resampling,
    runs: Sequence[Run],
    replicates: int,
    seed: int,
    *,
    sliced: bool = True,
) -> tuple[comparison.Resampling, list[dict[str | None, Resampled]]]:
    """Every run under the same weights. Unless `sliced`, only as a whole."""
    totals = [comparable.shared_totals(benchmark.unit, run, runs) for run in runs]

    def load(records: pl.LazyFrame, run: Run, own: Totals) -> Statistics:
        found = _resampling_of(run).statistics(records, own)
        return found if sliced else {None: found[None]}

    def loaders(run: Run, own: Totals) -> dict[str, Callable[[], Statistics]]:
        parts = run.scan_classes() if benchmark.by_class else {"": run.scan_matches()}
        return {name: partial(load, records, run, own) for name, records in parts.items()}

    named = benchmark.samples_are_units or benchmark.unit in totals[-1].samples
    resampling = comparison.Resampling(benchmark.unit if named else "sample", replicates, seed)
    with _threads() as threads:
        return resampling, resample(list(map(loaders, runs, totals)), resampling, threads)


def _resampling_of(run: Run) -> Resampling:
    return cast(Resampling, benchmark_of(run))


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
    baseline: Run, candidate: Run, samples: pl.Series, units: pl.Series
) -> Iterator[pl.DataFrame]:
    """For each class, every label with whether it was lost or gained, and its unit."""
    unit, earlier = units.name, baseline.scan_classes()
    benchmark = _resampling_of(candidate)
    for name, records in candidate.scan_classes().items():
        # A class that only one run has consists of predictions.
        before, after = map(benchmark.label_outcomes, (earlier.get(name, records), records))
        if before is None or after is None:
            return
        outcomes = labels.side_by_side(before, after)
        if unit not in outcomes.columns:
            joined = outcomes.join(
                pl.DataFrame([samples, units]), "sample", "left", maintain_order="left"
            )
            outcomes = joined.select("outcome", unit, pl.exclude("outcome", unit))
        yield outcomes
