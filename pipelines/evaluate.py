"""`highbeam evaluate` and `highbeam check`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from highbeam import processes
from highbeam.driver.evaluation import Evaluation
from highbeam.driver.publishing import evaluation_workflow
from highbeam.driver.stores import InFiles
from highbeam.pipelines.launch import launch
from highbeam.protocols.catalogue import package_of
from highbeam.quality.profiling import possible_columns
from highbeam.quality.suites import read_suite, require_columns
from highbeam.runners.runner import Runner
from highbeam.schemas.abilities import Preparation
from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.checks import Verdict
from highbeam.schemas.profile import METRICS, SAMPLES, Suite
from highbeam.storage.cache import Cache, cache_folder
from highbeam.storage.staging import Staging


def run_evaluation(
    benchmark: Benchmark[Any],
    job: Job[Any],
    staging: Staging,
    runner: Runner,
    *,
    overwrite: bool = False,
    checks_only: bool = False,
) -> Sequence[Verdict]:
    """Publishes the run. With `checks_only`, returns the input checks' verdicts instead."""
    job = replace(job, package=package_of(benchmark.name))
    if runner.local:
        processes.start_expectations()
        if isinstance(benchmark, Preparation) and (folder := cache_folder()):
            job = replace(job, cache=Cache(folder, job.scratch))
    evaluation = Evaluation(benchmark, job, InFiles(staging), checks_only)
    sources = {} if runner.dry_run else benchmark.sources(job)
    workflow = partial(evaluation_workflow, evaluation, staging)
    return launch(workflow, sources, staging, runner, overwrite=overwrite)


def read_suites(benchmark: Benchmark[Any], paths: Sequence[str]) -> list[Suite]:
    """Refuses a misspelt column, as far as the benchmark knows its names before the work."""
    suites = [read_suite(path) for path in paths]
    for suite in suites:
        known, names = possible_columns(list(benchmark.steps())), benchmark.names()
        if names.metrics is not None:
            known[METRICS] = list(names.metrics)
        if names.sample_columns is not None:
            known[SAMPLES] += names.sample_columns
        else:
            del known[SAMPLES]
        require_columns(suite, known)
    return suites
