"""The worker processes of the local engine.

Beam's own local workers each import Beam, start through a shell that splits a path with a space,
and outlive a launcher that is killed. Here one parent imports Beam while the launcher does, forks a
worker for each line on its standard input, and ends them all when that input closes or one fails.
"""

import gc
import json
import multiprocessing
import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any

from highbeam.transforms.processes import child_process

_ENVIRONMENT_URN = "highbeam:env:forked:v1"
_TUNING = {
    # There is a worker on every core already.
    "POLARS_MAX_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # Each shard allocates what the last one freed. Keeping it saves the kernel clearing the pages.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(128 << 20),
    "MALLOC_ARENA_MAX": "1",
}


@dataclass(frozen=True)
class WorkerPool:
    parent: "subprocess.Popen[bytes]"

    @property
    def alive(self) -> bool:
        return self.parent.poll() is None

    def environment(self) -> Any:
        """The Beam environment whose workers this pool starts."""
        from apache_beam.runners.portability.fn_api_runner import worker_handlers
        from apache_beam.transforms.environments import SubprocessSDKEnvironment

        requests, urn = self.parent.stdin, f"{_ENVIRONMENT_URN}:{self.parent.pid}"

        class Handler(worker_handlers.GrpcWorkerHandler):
            def __init__(self, _: bytes, *arguments: Any) -> None:
                super().__init__(*arguments)

            def start_worker(self) -> None:
                assert requests is not None
                requests.write(f"{json.dumps([self.control_address, self.worker_id])}\n".encode())

            def stop_worker(self) -> None:
                """The pool ends its workers."""

        class Forked(SubprocessSDKEnvironment):
            def to_runner_api_parameter(self, context: Any) -> tuple[str, bytes]:
                return urn, b""

        worker_handlers.WorkerHandler.register_environment(urn, bytes)(Handler)
        return Forked.from_command_string("")


@contextmanager
def worker_pool() -> Iterator[WorkerPool]:
    with child_process(__name__, environment=_TUNING) as parent:
        yield WorkerPool(parent)


def _work(control_address: str, worker_id: str) -> None:
    from apache_beam.runners.worker.sdk_worker import SdkHarness

    SdkHarness(control_address, worker_id=worker_id).run()


def _serve() -> None:
    gc.set_threshold(1_000_000)
    import apache_beam.runners.worker.sdk_worker  # noqa: F401 (imported once, for every fork)

    gc.freeze()
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    workers: dict[int, Any] = {}
    with open(0, "rb", buffering=0) as requests:
        while True:
            for ready in wait([0, *workers]):
                if ready in workers:
                    (worker := workers.pop(ready)).join()
                    if worker.exitcode:
                        return
                elif request := requests.readline():
                    (worker := context.Process(target=_work, args=json.loads(request))).start()
                    workers[worker.sentinel] = worker
                else:
                    return


if __name__ == "__main__":
    try:
        _serve()
    finally:
        os.killpg(0, signal.SIGKILL)
