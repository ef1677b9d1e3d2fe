"""Many requests to the storage, made side by side if it is slow to answer."""

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from time import perf_counter
from typing import TypeVar

from highbeam.storage import buckets

T = TypeVar("T")
R = TypeVar("R")

_REQUESTS_AT_ONCE = 16
_QUICK_ANSWER_S = 0.00025
_GRACE_S = 0.02


def for_each(request: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """The answers, in order. Once they are slow to come, several requests are made at a time.

    A bucket or a network disk takes its time over each. The page cache does not, and there threads
    would only fight over Python's lock.
    """
    answers, remaining, due = [], iter(items), perf_counter() + _GRACE_S
    for item in remaining:
        answers.append(request(item))
        due += _QUICK_ANSWER_S
        if perf_counter() > due:
            return answers + _on_threads(request, list(remaining))
    return answers


def _on_threads(request: Callable[[T], R], items: Sequence[T]) -> list[R]:
    """A thread takes a batch of items, since handing one over can cost more than its request."""
    size = 1 + len(items) // (4 * _REQUESTS_AT_ONCE)
    batches = (items[start : start + size] for start in range(0, len(items), size))
    answer = buckets.configured(lambda batch: list(map(request, batch)))
    with ThreadPoolExecutor(_REQUESTS_AT_ONCE) as pool:
        return list(chain(*pool.map(answer, batches)))
