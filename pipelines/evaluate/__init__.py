"""`highbeam evaluate` and `highbeam check`. Beam is imported only once the folder is claimed."""

from collections.abc import Mapping, Sequence
from typing import Any

from highbeam.pipelines.launch import launch
from highbeam.quality.profiling import possible_columns
from highbeam.quality.suites import read_suite, require_columns
from highbeam.runners.runner import Runner
from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.checks import Verdict
from highbeam.schemas.profile import METRICS, SAMPLES, Suite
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

    def build(stamps: Mapping[str, str], pipeline: Any) -> None:
        from highbeam.pipelines.evaluate.graph import build_evaluation
        from highbeam.transforms.evaluation import Evaluation
        from highbeam.transforms.planning import Begin

        evaluation = Evaluation(benchmark, job, staging, stamps, checks_only)
        build_evaluation(evaluation, pipeline | Begin())

    sources = {} if runner.dry_run else benchmark.sources(job)
    return launch(build, sources, staging, runner, overwrite=overwrite)


def read_suites(benchmark: Benchmark[Any], settings: object, paths: Sequence[str]) -> list[Suite]:
    """Refuses a misspelt column, as far as the benchmark knows its names before the work."""
    suites = [read_suite(path) for path in paths]
    for suite in suites:
        known = possible_columns(list(benchmark.steps))
        if benchmark.metric_names:
            known[METRICS] = list(benchmark.metric_names(settings))
        if benchmark.sample_columns:
            known[SAMPLES] += benchmark.sample_columns(settings)
        else:
            del known[SAMPLES]
        require_columns(suite, known)
    return suites
