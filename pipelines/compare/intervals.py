"""The part of a comparison that reads the match records: intervals, labels and scenes."""

from collections.abc import Callable, Container, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple, cast

import polars as pl
from threadpoolctl import threadpool_limits

from highbeam.comparison import changes, labels
from highbeam.comparison.bootstrap import REPLICATES
from highbeam.comparison.replicates import Resampled, resample
from highbeam.comparison.units import units_of
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.judging import changes_between
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.progress import show_progress
from highbeam.schemas import comparison
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import Totals
from highbeam.schemas.bootstrap import ACROSS, Statistics
from highbeam.storage.progress import Progress
from highbeam.storage.runs import Run

_THREADS = 4
_DEPENDENT = f"{comparison.NO_INTERVAL}: the samples are not known to be independent"


class Paired(NamedTuple):
    """`advice` says how to get intervals, where the runs do not say which samples go together."""

    changes: pl.DataFrame
    resampling: comparison.Draws | None = None
    labels: pl.DataFrame | None = None
    movers: pl.DataFrame | None = None
    advice: str | None = None


class Drawn(NamedTuple):
    """Runs under the same weights. Each has its slices by name, and the whole run under None."""

    unit: str
    runs: Sequence[Mapping[str | None, Resampled]]
    resampling: comparison.Draws | None
    advice: str | None

    def with_intervals(self, table: pl.DataFrame, before: int, after: int) -> pl.DataFrame:
        """Adds the intervals to the `table` of changes between two of the runs."""
        if self.resampling is None:
            return changes.without_intervals(table, _DEPENDENT)
        return changes.with_intervals(table, self.runs[before], self.runs[after], self.unit)


def pair_runs(baseline: Run, candidate: Run, replicates: int = REPLICATES, seed: int = 0) -> Paired:
    """The changes between two comparable runs, with what the benchmark's bootstrap gives."""
    table = changes_between(baseline, candidate)
    if (drawn := resample_runs([baseline, candidate], replicates, seed)) is None:
        return Paired(changes.without_intervals(table))

    before, after = (run[None] for run in drawn.runs)
    column = _resampling_of(candidate).unit
    samples = comparable.shared_totals(column, candidate, [baseline]).samples
    units = units_of(samples, column).alias(drawn.unit)
    lead = next(iter(candidate.manifest.headline.values()), "")
    outcomes = _outcomes(baseline, candidate, samples["sample"], units)
    changed, counts = labels.lost_and_gained(outcomes, drawn.unit)
    movers = labels.movers(drawn.unit, after.units, changes.influence(before, after, lead), counts)
    return Paired(
        drawn.with_intervals(table, 0, 1), drawn.resampling, changed, movers, drawn.advice
    )


def resample_runs(
    runs: Sequence[Run], replicates: int, seed: int, slices: Container[str] | None = None
) -> Drawn | None:
    """None if the runs cannot be resampled at all. `slices` are those needed, by default all."""
    benchmark = benchmark_of(runs[-1])
    if not (isinstance(benchmark, Resampling) and all(map(comparable.has_records, runs))):
        return None
    totals = [comparable.shared_totals(benchmark.unit, run, runs) for run in runs]
    samples, unit = totals[-1].samples, benchmark.unit
    unnamed = samples.clear() if benchmark.samples_are_units else samples
    if unit in samples:
        unnamed = unnamed.filter(pl.col(unit).is_null())
    unit = "sample" if unnamed.height == samples.height else unit
    advice = _advice(runs, set(unnamed["sample"]))
    resampling = None if advice else comparison.Draws(unit, replicates, seed)

    def load(statistics: Callable[..., Statistics], records: object, own: Totals) -> Statistics:
        found = statistics(records, own)
        needed = () if resampling is None else found if slices is None else slices
        return {key: each for key, each in found.items() if key is None or key in needed}

    def loaders(run: Run, own: Totals) -> dict[str, Callable[[], Statistics]]:
        of = _resampling_of(run)
        if not benchmark.by_class:
            return {"": partial(load, of.statistics, run.scan_matches(), own)}
        classes = run.scan_classes()
        each = {name: partial(load, of.statistics, rows, own) for name, rows in classes.items()}
        return {ACROSS: partial(load, of.statistics_across, classes, own), **each}

    def tell(done: int, classes: int) -> None:
        progress.append(Progress("resampling", done, classes))

    progress = [Progress("resampling")]
    with show_progress(lambda: progress[-1]), _threads() as threads:
        resampled = resample(list(map(loaders, runs, totals)), resampling, threads, tell)
    return Drawn(unit, resampled, resampling, advice)


def _advice(runs: Sequence[Run], unnamed: set[str]) -> str | None:
    """Why there are no intervals, if any of the `unnamed` samples, which lack a unit, has labels.

    Frames of one drive that were drawn one by one would make equal models differ significantly.
    """
    if not unnamed or any(benchmark_of(run).settings.independent_samples for run in runs):
        return None
    if not (labelled := comparable.with_labels(runs[-1], unnamed)):
        return None
    benchmark, unit = benchmark_of(runs[-1]), _resampling_of(runs[-1]).unit
    advice = (
        f"There are no intervals, since {len(labelled):,} of the samples may be frames of the same "
        "drives. If they are independent, evaluate with independent_samples=true."
    )
    if f"{unit}s" in benchmark.Settings.model_fields:
        return f"{advice} Otherwise name their {unit}s with the setting {unit}s."
    if unit in (benchmark.names().sample_columns or ()):
        return f"{advice} Otherwise give each a {unit} in the truth."
    return advice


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
