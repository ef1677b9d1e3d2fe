"""The errors that users see, each with its exit status."""

from collections.abc import Iterable
from difflib import get_close_matches


class HighbeamError(Exception):
    """An error whose message names the cause and, where there is one, the remedy."""

    exit_status = 1


class RunError(HighbeamError):
    """The engine or the storage failed."""


class InputError(HighbeamError, ValueError):
    """Wrong usage, or an input that cannot be read."""

    exit_status = 2


class QualityError(HighbeamError):
    """A data-quality check blocked the result."""

    exit_status = 3


class GateError(HighbeamError):
    """A regression gate failed."""

    exit_status = 4


class HighbeamWarning(UserWarning):
    """A check failed without blocking the result."""


def suggest(name: str, valid: Iterable[str]) -> str:
    """A sentence that offers the valid name nearest to a misspelt one, or else lists them."""
    names = list(valid)
    if nearest := get_close_matches(name, names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names[:20])}{', ...' if len(names) > 20 else ''}."
