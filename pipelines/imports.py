"""Importing Beam without its noise."""

import logging
from typing import Any


def import_beam() -> Any:
    """Beam warns on import about cloud clients that most runs have no use for."""
    root = logging.getLogger()
    # With a handler in place, Beam's logging does not configure the user's root logger.
    root.addHandler(silence := logging.NullHandler())
    try:
        import apache_beam
    finally:
        root.removeHandler(silence)
    return apache_beam
