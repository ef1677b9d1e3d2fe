"""Preparing truth from Python."""

import os
from collections.abc import Mapping, Sequence
from typing import Any

from highbeam.formats.configuration import read_settings
from highbeam.formats.splits import locate_split
from highbeam.pipelines.prepare import prepare_truth
from highbeam.protocols.catalogue import BenchmarkType, find_benchmark
from highbeam.runners.runner import load_runner
from highbeam.schemas.abilities import Preparation
from highbeam.schemas.errors import InputError
from highbeam.storage import files

PathLike = str | os.PathLike[str]


def prepare(
    benchmark: str | BenchmarkType,
    *,
    truth: PathLike,
    output: PathLike,
    split: PathLike | None = None,
    settings: Mapping[str, Any] | None = None,
    runner_config: PathLike | None = None,
    beam_flags: Sequence[str] = (),
    overwrite: bool = False,
) -> str:
    """Reads a split's truth once. Returns the folder `output`, which then serves as `truth`."""
    if not issubclass(kind := find_benchmark(benchmark), Preparation):
        raise InputError(f"The truth of {kind.name!r} is read as it is, and needs no preparing.")
    runner = load_runner(None if runner_config is None else os.fspath(runner_config), beam_flags)
    folder = files.absolute(output)
    chosen = read_settings(kind.PreparationSettings, None, settings or {})
    source, listed = files.absolute(truth), locate_split(split)
    prepare_truth(kind, source, listed, chosen, folder, runner, overwrite=overwrite)
    return folder
