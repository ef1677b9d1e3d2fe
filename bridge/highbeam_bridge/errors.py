"""highbeam's errors, which reach this process as exit statuses, and its warnings."""


class HighbeamError(Exception):
    """An error whose message names the cause and, where there is one, the remedy."""

    exit_status = 1


class RunError(HighbeamError):
    """The command is missing or does not fit, or its engine or storage failed."""


class InputError(HighbeamError, ValueError):
    """Wrong usage, or an input that cannot be read."""

    exit_status = 2


class QualityError(HighbeamError):
    """A data-quality check blocked the result."""

    exit_status = 3


class HighbeamWarning(UserWarning):
    """The figures were computed, but may not mean what they seem to."""
