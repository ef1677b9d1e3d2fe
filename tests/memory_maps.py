"""A process dies when a file that it has mapped into memory is cut short."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

_MAPS = Path("/proc/self/maps")


def read_unmapped(path, read):
    """What `read` gives. It runs often enough to be caught mapping `path`, or a file below it."""
    if not _MAPS.exists():
        pytest.skip("lists mappings as Linux does")
    with ThreadPoolExecutor() as pool:
        reading = pool.submit(lambda: [read() for _ in range(50)][-1])
        while not reading.done():
            assert str(path) not in _MAPS.read_text()
    return reading.result()
