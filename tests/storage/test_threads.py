import itertools
import threading

import pytest

from highbeam.storage import threads


def each_answer_takes(seconds, monkeypatch):
    monkeypatch.setattr(threads, "perf_counter", itertools.count(step=seconds).__next__)


def test_quick_requests_stay_on_the_calling_thread(monkeypatch):
    each_answer_takes(0.0001, monkeypatch)
    used = threads.for_each(lambda _: threading.current_thread(), range(1000))
    assert set(used) == {threading.current_thread()}


@pytest.mark.parametrize("count", [0, 1, 2, 64, 65, 1000])
def test_slow_requests_are_each_answered_once_and_in_order(monkeypatch, count):
    each_answer_takes(1, monkeypatch)
    assert threads.for_each(str, iter(range(count))) == list(map(str, range(count)))
