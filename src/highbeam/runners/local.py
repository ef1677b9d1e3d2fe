"""The local engine: Beam's in-memory runner, which hands the tasks to worker processes."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from highbeam import processes
from highbeam.runners.options import Options, as_flags, value_of
from highbeam.storage.files import File

_WORKER_BYTES = 1 << 30
"""The memory that each worker is allowed for."""
_LARGE_BYTES = 48 << 20
_BYTES_PER_FILE = 8 << 10
"""Opening a file is work too, however small the file is."""
_MEMORY_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def most_workers(cores: int, memory_bytes: int) -> int:
    return max(1, min(cores, memory_bytes // _WORKER_BYTES))


@contextmanager
def local_workers(name: str, inputs: Sequence[File], options: Options) -> Iterator[None]:
    """The pool of one run. With a small input it starts only once the tasks prove slow.

    There is none for a single worker, nor where Beam is told to start workers of its own.
    """
    import loky

    cores, asked = loky.cpu_count(), int(value_of(options, "direct_num_workers") or 0)
    size = asked or most_workers(cores, _usable_memory())
    start = partial(processes.start, name, size, ["highbeam.driver.order"], max(1, cores // size))
    try:
        if size > 1 and _in_memory(options):
            if asked or sum(file.size + _BYTES_PER_FILE for file in inputs) > _LARGE_BYTES:
                start()
            else:
                processes.start_if_slow(name, start)
        yield
    finally:
        processes.stop(name)


def run_locally(build: Callable[[Any], None], options: Options) -> None:
    """With a single worker of its own, Beam stays in this thread, where Ctrl-C reaches it."""
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions
    from apache_beam.runners.portability.fn_api_runner import FnApiRunner

    workers = ["1"] if _in_memory(options) else options.get("direct_num_workers", ["0"])
    flags = as_flags(options | {"direct_num_workers": [*workers]})
    pipeline = beam.Pipeline(FnApiRunner(), PipelineOptions(flags))
    build(pipeline)
    try:
        pipeline.run(test_runner_api=False)
    except RuntimeError as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # Beam takes it for a step's failure.
            raise error.__context__ from None
        raise


def _in_memory(options: Options) -> bool:
    return value_of(options, "direct_running_mode") in (None, "in_memory")


def _usable_memory() -> int:
    """What is free on the machine, within a container's limit."""
    import psutil

    limits = [psutil.virtual_memory().available]
    for path in _MEMORY_LIMITS:
        with suppress(OSError, ValueError):  # There is no such file, or it says "max".
            limits.append(int(Path(path).read_text()))
    return min(limits)
