"""What the stages rely on in a benchmark, as a test that its author can run."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from fnmatch import fnmatchcase
from math import isclose
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
import polars as pl

from highbeam.driver.evaluation import Evaluation, ScoredRun
from highbeam.driver.order import evaluation_stages
from highbeam.driver.stage import Stage, run_here
from highbeam.driver.stores import InFiles, InMemory, TableStore
from highbeam.formats.splits import locate_split
from highbeam.schemas.abilities import Resampling
from highbeam.schemas.benchmark import Benchmark, Job, Metrics, Totals
from highbeam.schemas.checks import pool
from highbeam.storage import files
from highbeam.storage.staging import Staging

PathLike = str | os.PathLike[str]

_SHARDS = (2, 7)


class _Result(NamedTuple):
    metrics: Metrics
    records: dict[str, pl.DataFrame]
    totals: Totals


def check_contract(
    benchmark: type[Benchmark[Any]],
    *,
    truth: PathLike | None,
    predictions: PathLike,
    split: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
) -> Metrics:
    """Scores a small input of several samples in several ways, and returns its metrics.

    Raises `AssertionError` unless the result is the same for any shards, from stored records, and
    with tasks that travel and run twice, and unless `scale`, `names` and `statistics` fit it.
    """
    protocol = benchmark(benchmark.Settings.parse(settings or {}, "Settings"))
    truth_path = files.absolute(truth) if truth else None
    paths = truth_path, files.absolute(predictions), locate_split(split)

    def score(shards: int) -> _Result:
        with TemporaryDirectory() as folder:
            staging = Staging(folder)
            job = Job(*paths, protocol.settings, staging.private("scratch"), shards)
            return _score(protocol, job, InMemory() if shards == 1 else InFiles(staging))

    whole = score(1)
    breaches = [*_misdescribed(protocol, whole)]
    if whole.totals.samples.height < 2:
        breaches.append("The input has a single sample, so its sharding cannot be checked.")
    for shards in _SHARDS:
        breaches += (f"In {shards} shards, {each}" for each in _differences(whole, score(shards)))
    if breaches:
        raise AssertionError("\n".join([f"{benchmark.name} breaks the contract.", *breaches]))
    return whole.metrics


def _score(benchmark: Benchmark[Any], job: Job[Any], store: TableStore) -> _Result:
    evaluation = Evaluation(benchmark, job, store)
    stages = evaluation_stages(evaluation)
    if isinstance(store, InFiles):
        stages = list(map(_as_on_a_cluster, stages))
    scored: ScoredRun = run_here(stages).result()
    blocking = [each for each in pool(scored.findings) if each.blocks]
    if blocking or not scored.scores:
        reasons = (f"{each.check.name}: {'; '.join(each.examples)}" for each in blocking)
        raise AssertionError(
            "\n".join([f"A check blocks {benchmark.name} on this input.", *reasons])
        )
    records = {
        name: evaluation.scan_class(name, tables).collect()
        for name, tables in scored.run.records.items()
    }
    return _Result(dict(scored.scores.metrics), records, evaluation.totals(scored.run))


def _as_on_a_cluster(stage: Stage) -> Stage:
    """The stage with each task done twice, and with whatever travels pickled on its way."""

    def sent(value: Any) -> Any:
        return cloudpickle.loads(cloudpickle.dumps(value))

    def work(task: Any) -> Any:
        sent(stage.work)(sent(task))
        return sent(sent(stage.work)(sent(task)))

    return replace(stage, work=work, gather=lambda *given: sent(stage.gather(*given)))


def _differences(whole: _Result, cut: _Result) -> Iterator[str]:
    for name in sorted(whole.metrics.keys() | cut.metrics.keys()):
        if (one := whole.metrics.get(name)) != (other := cut.metrics.get(name)):
            yield f"{name} is {other}, and in one shard {one}."
    for name in sorted(whole.records.keys() | cut.records.keys()):
        if _in_any_order(whole.records.get(name)) != _in_any_order(cut.records.get(name)):
            yield f"the records of {name} differ from those of one shard."


def _in_any_order(records: pl.DataFrame | None) -> object:
    return None if records is None else (records.columns, sorted(map(repr, records.rows())))


def _misdescribed(benchmark: Benchmark[Any], result: _Result) -> Iterator[str]:
    patterns, resampled = benchmark.names().metrics, _under_even_weights(benchmark, result)
    for name, value in result.metrics.items():
        if patterns is not None and not any(
            fnmatchcase(name, each.replace("[", "[[]")) for each in patterns
        ):
            yield f"{name} is not among the metrics of `names`."
        if value is None:
            continue
        scale = benchmark.scale(name)
        if not scale.low - 1e-9 <= value <= scale.high + 1e-9:
            yield f"{name} is {value}, outside its `scale`."
        if name in resampled and not isclose(resampled[name], value, rel_tol=1e-6, abs_tol=1e-9):
            yield f"{name} is {value}, but {resampled[name]} in `statistics` under weights of one."


def _under_even_weights(benchmark: Benchmark[Any], result: _Result) -> dict[str, float]:
    if not (isinstance(benchmark, Resampling) and result.records):
        return {}
    parts = result.records if benchmark.by_class else {"": pl.concat(result.records.values())}
    found = {n: benchmark.statistics(rows.lazy(), result.totals)[None] for n, rows in parts.items()}
    figures = {name: each.under(np.ones((1, len(each.units)))) for name, each in found.items()}
    metrics = next(iter(found.values())).over_classes(figures)
    return {name: float(values[0]) for name, values in metrics.items()}
