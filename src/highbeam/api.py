"""Evaluations from Python."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from highbeam.formats.configuration import read_settings
from highbeam.formats.splits import locate_split
from highbeam.frames import Frame, FrameFiles, PathLike, frame_files
from highbeam.pipelines.evaluate import read_suites, run_evaluation
from highbeam.protocols.catalogue import BenchmarkType, find_benchmark
from highbeam.reports.terminal import format_failures
from highbeam.runners.runner import load_runner
from highbeam.schemas.benchmark import Job
from highbeam.schemas.checks import Verdict
from highbeam.schemas.errors import HighbeamWarning, InputError
from highbeam.storage import files
from highbeam.storage.runs import Run, load_run
from highbeam.storage.staging import Staging


def evaluate(
    benchmark: str | BenchmarkType,
    *,
    truth: PathLike | Frame | None = None,
    predictions: PathLike | Frame,
    output: PathLike,
    name: str | None = None,
    split: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    expectations: PathLike | Sequence[PathLike] = (),
    runner_config: PathLike | None = None,
    beam_flags: Sequence[str] = (),
    shards: int | None = None,
    overwrite: bool = False,
) -> Run:
    """Scores `predictions` against `truth`, and writes the run to the folder `output`.

    A flat table may be given as a data frame, in `settings` too.
    `expectations` are files that hold suites of Great Expectations.
    `settings` override those of the file `config`, and `beam_flags` those of `runner_config`.
    Raises `InputError`, `QualityError` or `RunError`, and then publishes nothing.
    A check that fails without blocking warns with `HighbeamWarning`.
    Raises `Submitted` if the runner was told not to wait for the job.
    """
    kind, staging = find_benchmark(benchmark), Staging(files.absolute(output))
    runner = load_runner(_text(runner_config), beam_flags)
    with frame_files(runner) as frames:
        job = _job(kind, staging, frames, truth, predictions, split, config, settings, shards)
        protocol = kind(job.settings)
        job = replace(job, suites=read_suites(protocol, _paths(expectations)))
        run_evaluation(protocol, replace(job, name=name), staging, runner, overwrite=overwrite)
    run = load_run(output)
    for failed in (each for each in run.checks() if not (each.passed or each.accepted)):
        warnings.warn(format_failures([failed]).removeprefix("warning: "), HighbeamWarning, 2)
    return run


def check(
    benchmark: str | BenchmarkType,
    *,
    truth: PathLike | Frame | None = None,
    predictions: PathLike | Frame,
    split: PathLike | None = None,
    config: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    expectations: PathLike | Sequence[PathLike] = (),
    beam_flags: Sequence[str] = (),
) -> list[Verdict]:
    """Runs the input checks alone, on this machine. Raises `QualityError` if one would block."""
    kind, runner = find_benchmark(benchmark), load_runner(None, beam_flags)
    if not runner.local:
        raise InputError("The checks alone run on this machine. Leave out --runner.")
    with frame_files(runner) as frames:
        staging = Staging(files.join(frames.folder, "checks"))
        job = _job(kind, staging, frames, truth, predictions, split, config, settings, None)
        protocol = kind(job.settings)
        job = replace(job, suites=read_suites(protocol, _paths(expectations)))
        return list(run_evaluation(protocol, job, staging, runner, checks_only=True))


def _job(
    benchmark: BenchmarkType,
    staging: Staging,
    frames: FrameFiles,
    truth: PathLike | Frame | None,
    predictions: PathLike | Frame,
    split: PathLike | None,
    config: PathLike | None,
    settings: Mapping[str, Any] | None,
    shards: int | None,
) -> Job[Any]:
    overrides = {
        key: frames.path(key, value) if isinstance(value, Frame) else value
        for key, value in (settings or {}).items()
    }
    return Job(
        truth=None if truth is None else frames.path("truth", truth),
        predictions=frames.path("predictions", predictions),
        split=locate_split(split),
        settings=read_settings(benchmark.Settings, _text(config), overrides),
        scratch=staging.private("scratch"),
        shards=shards,
    )


def _text(path: PathLike | None) -> str | None:
    return None if path is None else os.fspath(path)


def _paths(given: PathLike | Sequence[PathLike] | None) -> list[str]:
    return [*map(files.absolute, [given] if isinstance(given, str | os.PathLike) else given or ())]
