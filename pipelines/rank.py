"""`highbeam rank`: several runs in order, each paired with the best."""

from collections.abc import Iterator, Mapping, Sequence

import polars as pl

from highbeam.comparison import changes
from highbeam.comparison.gates import NOISE_SHARE, unknown
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.intervals import Drawn, resample_runs
from highbeam.pipelines.compare.judging import changes_between, named_mistakes
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.ranking import ranking_files, ranking_table, ranking_verdict
from highbeam.reports.terminal import caveats
from highbeam.schemas import ranking
from highbeam.schemas.comparison import Change
from highbeam.schemas.errors import InputError
from highbeam.storage import files
from highbeam.storage.runs import Run, distinct_names
from highbeam.storage.staging import Staging


def rank_runs(
    runs: Sequence[Run], output: str, metric: str | None, replicates: int, seed: int
) -> ranking.Ranking:
    """By `metric`, or else the first of the headline. Replaces an earlier ranking in `output`."""
    if len({run.path for run in runs}) < max(len(runs), 2):
        raise InputError("Give two or more runs to rank, each once.")
    first = runs[0]
    benchmark = benchmark_of(first)
    metric = metric or next(iter(first.manifest.headline.values()))
    for run in runs[1:]:
        comparable.require_comparable(first, run)
    if (rising := benchmark.scale(metric).higher_is_better) is None:
        raise InputError(f"No value of {metric} is better than another. Give another --metric.")
    sign, values = -1 if rising else 1, {run.path: _value(run, metric) for run in runs}
    names = dict(zip(values, distinct_names(runs), strict=True))
    runs = sorted(runs, key=lambda run: sign * values[run.path])

    staging = Staging(output, ranking.MANIFEST)
    with staging.claim(overwrite=True):
        try:
            drawn = resample_runs(runs, replicates, seed, sliced=False)
            resampling = drawn.resampling if drawn else None
            rows = (_row(runs, n, metric, drawn, names[run.path]) for n, run in enumerate(runs))
            table = pl.DataFrame(list(rows), ranking.SCHEMA).with_columns(
                rank=(sign * pl.col("value")).round(12).rank("min").cast(pl.Int64)
            )
            label = next((k for k, v in first.manifest.headline.items() if v == metric), metric)
            warnings = list(_warnings(runs, names, drawn))
            shown = ranking_table(table, label, resampling, warnings)
            result = ranking.Ranking(output, ranking_verdict(table, label), table, shown, warnings)
            contents = ranking_files(benchmark.title, result, label)
            for name, content in contents.items():
                files.write(staging.staged(name), content)
            about = staging.run_id, benchmark.name, result.verdict, resampling, list(contents)
            staging.publish(ranking.Manifest(ranking.FORMAT_VERSION, *about, warnings))
        finally:
            staging.discard()
    return result


def _value(run: Run, metric: str) -> float:
    if metric not in run.metrics:
        raise InputError(f"{run.path}: {unknown('metric', metric, run.metrics)}")
    if (value := run.metrics[metric]) is None:
        raise InputError(f"{metric} is null in {run.path}. Leave it out, or give another --metric.")
    return value


def _row(
    runs: Sequence[Run], place: int, metric: str, drawn: Drawn | None, name: str
) -> dict[str, object]:
    """The row of `ranking.parquet` for one of the `runs`, which are in order, without its rank."""
    best, run = runs[0], runs[place]
    table = changes_between(best, run).filter(pl.col("slice").is_null(), metric=metric)
    if table["change"].has_nulls():
        raise InputError(f"Cannot rank {best.path} and {run.path} by {metric}: {table['note'][0]}.")
    table = drawn.with_intervals(table, 0, place) if drawn else changes.without_intervals(table)
    change = Change.of(table.row(0, named=True))
    tied, note = None if change.significant is None else not change.significant, change.note
    # As for a gate, an interval that only ends at zero does not make a large loss noise.
    if change.ends_at_zero and abs(change.change or 0) > NOISE_SHARE * abs(change.baseline or 0):
        tied, note = None, f"{name} is behind in too small a part of the data"
    return {
        "run": name,
        "metric": metric,
        "value": change.candidate,
        "difference": change.change,
        "low": change.low,
        "high": change.high,
        "tied": tied,
        "path": run.path,
        "partial": run.manifest.partial,
        "note": note,
    }


def _warnings(runs: Sequence[Run], names: Mapping[str, str], drawn: Drawn | None) -> Iterator[str]:
    if drawn and drawn.advice:
        yield drawn.advice
    if any(run.manifest.partial for run in runs):
        yield "A partial run scores only some of the samples asked for."
    yield from caveats(runs[0].manifest.departures, partial=False)
    for run in runs:
        if mistakes := named_mistakes(run):
            yield f"{names[run.path]} has {mistakes}."
