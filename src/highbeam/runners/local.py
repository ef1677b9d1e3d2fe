"""The local engine: Beam's in-memory runner, on one thread per core of this process."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from typing import Any, TypeVar

import polars as pl

from highbeam.transforms.stopping import stoppable

T = TypeVar("T")


def run_locally(build: Callable[[Any], None], flags: Sequence[str]) -> None:
    """Runs a graph on this machine. `flags` are Beam's, with no `--runner`.

    The graph runs in the background, so that Ctrl-C reaches the caller at once.
    """
    import apache_beam as beam
    from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    # Polars counts the cores that this process may use, and heeds a container's quota.
    cores = pl.thread_pool_size()
    options = PipelineOptions([f"--direct_num_workers={cores}", *flags])
    direct = options.view_as(DirectOptions)
    direct.direct_num_workers = direct.direct_num_workers or cores
    build(pipeline := beam.Pipeline(FnApiRunner(), options))
    with stoppable(pipeline):
        ended = _in_background(lambda: pipeline.run(test_runner_api=False))
        while not ended.done():
            wait([ended], timeout=0.1)  # On Windows, Ctrl-C does not end an endless wait.
        ended.result()


def _in_background(function: Callable[[], T]) -> Future[T]:
    """Unlike an executor's, this thread does not keep an interrupted interpreter alive."""
    result: Future[T] = Future()

    def call() -> None:
        try:
            result.set_result(function())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=call, name="highbeam", daemon=True).start()
    return result
