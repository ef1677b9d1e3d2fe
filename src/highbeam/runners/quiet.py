"""Keeping Beam out of the caller's logging."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_ENGINE = logging.getLogger("apache_beam.runners.portability.fn_api_runner.fn_runner")


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Beam sets up the root logger if it has no handler, so it has a silent one meanwhile."""

    def wanted(record: logging.LogRecord) -> bool:
        # Beam warns that its in-memory mode is not parallel. It is, where steps release the GIL.
        return "direct_num_workers is not equal to 1" not in str(record.msg)

    logging.root.addHandler(silence := logging.NullHandler())
    _ENGINE.addFilter(wanted)
    try:
        yield
    finally:
        _ENGINE.removeFilter(wanted)
        logging.root.removeHandler(silence)


def import_beam() -> Any:
    """Beam warns on import about cloud clients that most runs have no use for."""
    with quiet_libraries():
        import apache_beam
    return apache_beam
