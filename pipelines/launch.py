"""The launcher: claims the output folder, runs a graph, and reports how it ended."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain

from highbeam.driver.workflow import Workflow
from highbeam.reports.progress import show_progress
from highbeam.reports.terminal import format_failures
from highbeam.runners.runner import Runner
from highbeam.schemas.checks import Verdict
from highbeam.schemas.errors import HighbeamError, InputError, QualityError, RunError
from highbeam.schemas.outcome import OUTCOME, Outcome
from highbeam.storage import buckets, documents, files, fingerprints, progress
from highbeam.storage.staging import Staging

_BEAM_STEP = re.compile(r" \[while running '.*'\]")


class Submitted(HighbeamError):  # noqa: N818
    """Not a failure: the launcher was asked not to wait, so there is no result to return yet."""

    exit_status = 0


def launch(
    workflow: Callable[[Mapping[str, str]], Workflow],
    sources: fingerprints.Sources,
    staging: Staging,
    runner: Runner,
    *,
    overwrite: bool,
) -> Sequence[Verdict]:
    """Runs a workflow, which is made from the stamps of its inputs.

    Returns the verdicts of one that publishes nothing. Raises `Submitted` if the runner does not
    wait for the job.
    """
    with _explaining_failures(runner):
        if runner.dry_run:
            runner.run(workflow({}))
            raise Submitted("The job was built. This was a dry run, so nothing was submitted.")
        runner.require_visible([staging.output, *chain(*sources.values())])
        listed = fingerprints.list_inputs(sources, staging.output)
        stamps, inputs = fingerprints.stamps(listed), [*chain(*listed.values())]
        with staging.claim(overwrite=overwrite, inputs=stamps), _discarding(staging):
            with _blaming_changes(stamps, staging):
                _run(partial(runner.run, workflow(stamps), inputs), staging)
            if not runner.waits:
                manifest = files.join(staging.output, staging.manifest)
                raise Submitted(
                    f"The job was submitted. It is done once it has written {manifest}."
                )
            if staging.published:
                return ()
            outcome = _outcome(staging)
    if outcome.unreadable:
        fingerprints.require_unchanged(stamps, staging.output)
    return require_success(outcome)


def require_success(outcome: Outcome) -> Sequence[Verdict]:
    """Raises the error that `outcome` stands for, if any, and otherwise returns its verdicts."""
    if outcome.unreadable:
        raise InputError(outcome.unreadable)
    if any(verdict.blocks for verdict in outcome.checks):
        raise QualityError(f"The checks blocked the result.\n{format_failures(outcome.checks)}")
    return outcome.checks


def _run(job: Callable[[], None], staging: Staging) -> None:
    try:
        with show_progress(buckets.configured(partial(progress.read_progress, staging))):
            job()
    except BaseException as error:
        # A job that fails or is interrupted after its commitment has a whole result all the same.
        with suppress(Exception):
            staging.recover()
            if staging.published and isinstance(error, Exception):
                return
        raise


def _outcome(staging: Staging) -> Outcome:
    if not files.is_file(path := staging.private(OUTCOME)):
        raise RunError(
            f"The job ended without a result in {staging.output}. "
            "On a cluster, that must be a bucket or a disk that the workers share."
        )
    return documents.read(path, Outcome)


@contextmanager
def _discarding(staging: Staging) -> Iterator[None]:
    """Clears the staging at the end, unless a job is still using it."""
    try:
        yield
    except Submitted:
        raise
    except BaseException:
        with suppress(Exception):  # The storage may be what failed.
            staging.discard()
        raise
    staging.discard()


@contextmanager
def _blaming_changes(stamps: Mapping[str, str], staging: Staging) -> Iterator[None]:
    """An input that changed under a job is the likeliest cause of its failure."""
    try:
        yield
    except Exception:
        with suppress(RunError, OSError):  # The storage may be what failed.
            fingerprints.require_unchanged(stamps, staging.output)
        raise


@contextmanager
def _explaining_failures(runner: Runner) -> Iterator[None]:
    try:
        yield
    except HighbeamError as error:
        error.args = (_BEAM_STEP.sub("", str(error)),)
        raise
    except Exception as error:
        cause = runner.redact(_cause(error))
        _, ours, message = cause.partition(f"{RunError.__module__}.{RunError.__name__}: ")
        unknown = f"The run failed: {cause}\nSet HIGHBEAM_DEBUG=1 for the traceback."
        raise RunError(_BEAM_STEP.sub("", message if ours else unknown)) from error


def _cause(error: Exception) -> str:
    """A cluster reports a failure as a page of tracebacks, whose last message is the cause."""
    messages = [line for line in str(error).splitlines() if line.strip() and not line[0].isspace()]
    if "Traceback (most recent call last)" in str(error):
        return messages[-1]
    return ": ".join([type(error).__name__, *messages[:1]])
