"""`highbeam rank`: several runs in order, each paired with the best."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from highbeam.comparison import bootstrap
from highbeam.comparison.gates import unknown
from highbeam.pipelines.compare import comparable
from highbeam.pipelines.compare.intervals import resample_runs
from highbeam.protocols.catalogue import benchmark_of
from highbeam.reports.ranking import ranking_files, ranking_table, ranking_verdict
from highbeam.schemas import abilities, ranking
from highbeam.schemas.benchmark import Benchmark
from highbeam.schemas.comparison import ROUNDING, Resampling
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
    values = {run.path: _value(run, metric) for run in runs}
    sign = -1 if benchmark.scale(metric).higher_is_better else 1
    names = dict(zip(values, distinct_names(runs), strict=True))
    runs = sorted(runs, key=lambda run: sign * values[run.path])

    staging = Staging(output, ranking.MANIFEST)
    with staging.claim(overwrite=True):
        try:
            resampling, intervals = _against_best(benchmark, runs, metric, replicates, seed)
            table = pl.DataFrame(
                {
                    "run": [names[run.path] for run in runs],
                    "value": [values[run.path] for run in runs],
                    "low": [each and each[0] for each in intervals],
                    "high": [each and each[1] for each in intervals],
                    "path": [run.path for run in runs],
                },
                schema_overrides={"low": pl.Float64, "high": pl.Float64},
            ).with_columns(
                rank=(sign * pl.col("value")).round(12).rank("min"),
                metric=pl.lit(metric),
                difference=pl.col("value") - pl.first("value"),
                tied=(pl.col("low") <= ROUNDING) & (pl.col("high") >= -ROUNDING),
            )
            table = table.select(ranking.SCHEMA.names()).cast(ranking.SCHEMA)
            label = next((k for k, v in first.manifest.headline.items() if v == metric), metric)
            shown = ranking_table(table, label, resampling)
            result = ranking.Ranking(output, ranking_verdict(table, label), table, shown)
            contents = ranking_files(benchmark.title, result, label)
            for name, content in contents.items():
                files.write(staging.staged(name), content)
            about = staging.run_id, benchmark.name, result.verdict, resampling, list(contents)
            staging.publish(ranking.Manifest(ranking.FORMAT_VERSION, *about))
        finally:
            staging.discard()
    return result


def _value(run: Run, metric: str) -> float:
    if metric not in run.metrics:
        raise InputError(f"{run.path}: {unknown('metric', metric, run.metrics)}")
    if (value := run.metrics[metric]) is None:
        raise InputError(f"{metric} is null in {run.path}. Leave it out, or give another --metric.")
    return value


def _against_best(
    benchmark: Benchmark[Any], runs: Sequence[Run], metric: str, replicates: int, seed: int
) -> tuple[Resampling | None, list[tuple[float, float] | None]]:
    if not isinstance(benchmark, abilities.Resampling) or not all(
        map(comparable.has_records, runs)
    ):
        return None, [None] * len(runs)
    resampling, resampled = resample_runs(benchmark, runs, replicates, seed, sliced=False)
    best, *_ = drawn = [
        (list(run[None].units), run[None].replicates().get(metric)) for run in resampled
    ]
    return resampling, [
        None
        if own is None or best[1] is None or units != best[0]
        else bootstrap.interval(own - best[1], len(units))
        for units, own in drawn
    ]
