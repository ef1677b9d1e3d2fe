"""Keeping Beam out of the caller's logging."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any


@contextmanager
def quiet_libraries() -> Iterator[None]:
    """Beam sets up the root logger if it has no handler, so it has a silent one meanwhile."""
    logging.root.addHandler(silence := logging.NullHandler())
    try:
        yield
    finally:
        logging.root.removeHandler(silence)


def import_beam() -> Any:
    """Beam warns on import about cloud clients that most runs have no use for."""
    with quiet_libraries():
        import apache_beam
    return apache_beam
