"""Worker processes on this machine, for work that would hold Python's lock.

They talk over pipes and open no port. Each starts as a fresh interpreter that does not import the
caller's script, so they also serve a notebook, a script with no guard and a training process.
This module imports little, so that a worker can be started before anything else.
"""

import atexit
import ctypes
import gc
import importlib.util
import multiprocessing
import multiprocessing.util
import operator
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module
from typing import Any, TypeVar

from highbeam.schemas.errors import RunError

T = TypeVar("T")
U = TypeVar("U")

EXPECTATIONS = "Great Expectations"
"""The pool of one process that imports that library, beside everything else."""

_IDLE_S = 300
_WORTH_A_START_S = 2.0
_LAST_WORDS_S = 0.2
_FOR_EVER_S = 4e6
"""Polars' handler of SIGINT makes a wait without a timeout go on, so that Ctrl-C does nothing."""
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8

_NOT_FROM_HERE = "PYTHONSAFEPATH"
"""Without this variable, a new interpreter would import a `queue.py` in the working directory."""

_pools: dict[str, Any] = {}
_on_call: dict[str, Callable[[], None]] = {}
_starting = threading.Lock()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pools.clear)  # A fork cannot reach its parent's workers.


def start(name: str, size: int, preload: Sequence[str], threads: int = 1) -> None:
    """Starts a pool, unless it runs already or this process may have no children.

    Each worker imports the modules `preload` at once, and its libraries use that many `threads`.
    """
    import loky

    if multiprocessing.current_process().daemon:
        return
    limits = ("POLARS_MAX_THREADS", "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS")
    environment = dict.fromkeys(limits, str(threads)) | {_NOT_FROM_HERE: "1"}
    # loky would take a worker that has met a large task for one that leaks, and replace it.
    environment["LOKY_MAX_MEMORY_LEAK_SIZE"] = "1e15"
    with _starting, _setting(_NOT_FROM_HERE):  # loky's own helper processes take ours.
        with suppress(KeyError, BrokenExecutor):
            _pools[name].submit(int)  # This wakes workers that have ended for want of work.
            return
        _pools[name] = loky.ProcessPoolExecutor(
            size,
            timeout=_IDLE_S,
            initializer=_begin,
            initargs=(os.getpid(), preload),
            env=environment,
        )
        _pools[name].submit(int)
        if len(_pools) == 1:
            multiprocessing.util.Finalize(None, _stop_all, exitpriority=20)


def start_expectations() -> None:
    """The process stays for some minutes, so that the next run finds it ready."""
    if "great_expectations" not in sys.modules:
        start(EXPECTATIONS, 1, ["great_expectations", "highbeam.quality.expectations"])


def start_if_slow(name: str, starting: Callable[[], None]) -> None:
    """`in_order` will call `starting` once the tasks for that pool prove to be worth a start."""
    _on_call[name] = starting


def stop(name: str) -> None:
    """Kills the pool's workers, whatever they are doing."""
    _on_call.pop(name, None)
    if stopped := _pools.pop(name, None):
        stopped.shutdown(kill_workers=True)


def _stop_all() -> None:
    """At exit. A child of `multiprocessing` would otherwise wait for its idle workers."""
    for name in list(_pools):
        stop(name)
    # loky leaves a thread to free a pool's semaphores. Cut short, it makes Python warn of a leak.
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":
            thread.join(_LAST_WORDS_S)


def exists(name: str) -> bool:
    """Whether this process has that pool, or may yet start it."""
    return name in _pools or name in _on_call


def in_order(name: str, function: Callable[[U], T], tasks: Sequence[U]) -> Generator[T, None, None]:
    """The results, from the pool `name`. While there is none, as on a cluster, from here."""
    done, began = 0, time.monotonic()
    while done < len(tasks) and name not in _pools:
        yield function(tasks[done])
        done += 1
        left_s = (time.monotonic() - began) / done * (len(tasks) - done)
        if left_s > _WORTH_A_START_S and name in _on_call:
            _on_call.pop(name)()
    try:
        if done < len(tasks):
            yield from _pools[name].map(function, tasks[done:], timeout=_FOR_EVER_S)
    except BrokenExecutor as error:
        stop(name)  # The next run starts it afresh.
        raise RunError(
            "A worker process died, perhaps killed for want of memory. Run again, and if it "
            "recurs, use fewer workers by adding: -- --direct_num_workers=1"
        ) from error


def call(name: str, function: Callable[..., T], *arguments: Any) -> T:
    (result,) = in_order(name, operator.call, [partial(function, *arguments)])
    return result


def tune_this_process() -> None:
    """For a process that highbeam owns, unlike that of a caller in Python."""
    # Importing Beam and Great Expectations creates millions of objects and no garbage. At the
    # default threshold, the collector nearly doubles the time that takes.
    gc.set_threshold(5_000_000)
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        # Each shard then reuses the memory of the last, and does not fault in fresh pages.
        mallopt(_M_MMAP_THRESHOLD, 32 << 20)
        mallopt(_M_TRIM_THRESHOLD, 128 << 20)
        mallopt(_M_ARENA_MAX, 1)


@contextmanager
def _setting(variable: str) -> Iterator[None]:
    was_set = variable in os.environ
    os.environ.setdefault(variable, "1")
    try:
        yield
    finally:
        if not was_set:
            del os.environ[variable]


def _begin(parent: int, preload: Sequence[str]) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent decides what Ctrl-C ends.
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    tune_this_process()
    _import_on_first_use("scipy.stats")  # A third of Great Expectations' import, for rare checks.
    for module in preload:
        import_module(module)
    if bars := sys.modules.get("tqdm"):
        # Its own lock is a semaphore, of which Python would warn once this worker is killed.
        bars.tqdm.set_lock(threading.RLock())
    gc.freeze()
    atexit.register(os._exit, 0)  # Its parent would wait while it takes its modules apart.


def _import_on_first_use(name: str) -> None:
    if name not in sys.modules and (spec := importlib.util.find_spec(name)) and spec.loader:
        spec.loader = importlib.util.LazyLoader(spec.loader)
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        package, _, own_name = name.rpartition(".")
        setattr(sys.modules[package], own_name, module)


def _end_with(parent: int) -> None:
    """A parent that is killed cannot say so, but its children then get another."""
    while os.getppid() == parent:
        time.sleep(0.2)
    os._exit(1)
