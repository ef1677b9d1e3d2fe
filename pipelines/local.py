"""The local engine: Beam's FnApiRunner, in this process or over a worker process a core."""

import os
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from contextlib import ExitStack
from typing import Any

from highbeam.pipelines.imports import import_beam
from highbeam.pipelines.local_workers import WorkerPool, worker_pool
from highbeam.schemas.errors import RunError
from highbeam.transforms.expectations_server import warming_up

SMALL_INPUT_BYTES = 6 << 20
"""Below this, starting worker processes takes longer than the work."""

_MODE, _WORKERS = "--direct_running_mode", "--direct_num_workers"


def run_locally(build: Callable[[Any], None], flags: Sequence[str], *, input_bytes: int) -> None:
    """Runs a graph on this machine. `flags` are Beam's, as `--name=value`, with no `--runner`."""
    given = {name: value for name, _, value in (flag.partition("=") for flag in flags)}
    processes = _processes(given, input_bytes)
    with ExitStack() as stack:
        # The other processes start first, so that all the slow imports happen side by side.
        if processes or "apache_beam" not in sys.modules:
            stack.enter_context(warming_up())
        pool = stack.enter_context(worker_pool()) if processes else None
        beam = import_beam()
        from apache_beam.options.pipeline_options import DirectOptions, PipelineOptions
        from apache_beam.runners.portability.fn_api_runner import FnApiRunner

        options = PipelineOptions(list(flags))
        if pool:  # Any mode of Beam's own would replace the pool's environment.
            direct = options.view_as(DirectOptions)
            direct.direct_running_mode, direct.direct_num_workers = "forked", processes
        runner = FnApiRunner(default_environment=pool and pool.environment())
        pipeline = beam.Pipeline(runner, options)
        build(pipeline)
        if pool:
            _run_watching(pipeline, pool)
        else:
            _run_here(pipeline)


def _processes(given: dict[str, str], input_bytes: int) -> int:
    """How many worker processes to start. With none, Beam runs the graph in this one."""
    if given.get(_MODE, "multi_processing") != "multi_processing":
        return 0
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    asked = int(given.get(_WORKERS, 0))
    if _MODE in given or asked:
        return 0 if asked == 1 and _MODE not in given else asked or cores
    worth_it = min(cores, 1 + input_bytes // SMALL_INPUT_BYTES)
    return worth_it if worth_it > 1 else 0


def _run_here(pipeline: Any) -> None:
    """Beam reports a Ctrl-C that lands inside a step as that step's failure."""
    try:
        pipeline.run()
    except RuntimeError as error:
        if isinstance(error.__context__, KeyboardInterrupt):
            raise KeyboardInterrupt from None
        raise


def _run_watching(pipeline: Any, pool: WorkerPool) -> None:
    """Beam waits for ever on a worker that has died, so it runs in a thread that can be left."""
    ended: Future[Any] = Future()

    def run() -> None:
        try:
            ended.set_result(pipeline.run())
        except BaseException as error:
            ended.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    while not wait([ended], timeout=0.1).done:
        if not pool.alive:
            raise RunError(
                "A worker process died, most often for lack of memory. Run again, perhaps with "
                f"fewer workers: -- {_WORKERS}=N"
            )
    ended.result()
