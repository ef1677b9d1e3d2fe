"""The launcher: claims the output folder, runs a graph, and reports how it ended."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, Any

from highbeam.pipelines.runners import Runner
from highbeam.reports.progress import show_progress
from highbeam.reports.terminal import format_failures
from highbeam.schemas.benchmark import Benchmark, Job
from highbeam.schemas.checks import Verdict
from highbeam.schemas.errors import InputError, QualityError, RunError
from highbeam.storage import documents, files, fingerprints, progress
from highbeam.storage.staging import Staging

if TYPE_CHECKING:
    from highbeam.transforms.publishing import Outcome

Build = Callable[[Mapping[str, str], Any], None]
"""Adds a graph to a pipeline, given the stamps of its inputs."""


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
        from highbeam.pipelines.graph import build_evaluation
        from highbeam.transforms.state import Evaluation

        build_evaluation(Evaluation(benchmark, job, staging, stamps, checks_only), pipeline)

    return launch(build, benchmark.sources(job), staging, runner, overwrite=overwrite)


def launch(
    build: Build,
    sources: fingerprints.Sources,
    staging: Staging,
    runner: Runner,
    *,
    overwrite: bool,
) -> Sequence[Verdict]:
    """Runs a graph that ends in `Conclude`. Returns the verdicts of one that publishes nothing."""
    stamps = fingerprints.stamps(sources, staging.output)
    size = sum(file.size for file in fingerprints.input_files(list(stamps), staging.output))
    with _explaining_failures(), staging.claim(overwrite=overwrite):
        try:
            with show_progress(partial(progress.shards_done, staging)):
                runner.run(partial(build, stamps), input_bytes=size)
            if staging.published:
                return ()
            outcome = _outcome(staging)
        finally:
            staging.discard()
    if outcome.unreadable:
        raise InputError(outcome.unreadable)
    if any(verdict.blocks for verdict in outcome.checks):
        raise QualityError(f"The checks blocked the result.\n{format_failures(outcome.checks)}")
    return outcome.checks


def _outcome(staging: Staging) -> "Outcome":
    from highbeam.transforms.publishing import OUTCOME, Outcome

    if not files.is_file(path := staging.private(OUTCOME)):
        raise RunError(f"The job ended without a result in {staging.output}.")
    return documents.read(path, Outcome)


@contextmanager
def _explaining_failures() -> Iterator[None]:
    """An engine reports a failure as a page of tracebacks, whose last line is the cause."""
    try:
        yield
    except (InputError, RunError):
        raise
    except Exception as error:
        cause = (str(error).strip().splitlines() or [type(error).__name__])[-1]
        raise RunError(f"The run failed: {cause}") from error
