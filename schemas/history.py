"""The history of nightly evaluations."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Literal

from highbeam.schemas.comparison import Change
from highbeam.schemas.errors import GateError, InputError, QualityError, RunError
from highbeam.schemas.gates import GateResult

FORMAT_VERSION = 1

NIGHTS = "history.parquet"
METRICS = "metrics.parquet"

Status = Literal[
    "passed",
    "failed",
    "missing",
    "stale",
    "unreadable",
    "blocked",
    "uncompared",
    "crashed",
    "unfinished",
]

ERRORS = {
    "crashed": RunError,
    "unfinished": RunError,
    "missing": InputError,
    "stale": InputError,
    "unreadable": InputError,
    "uncompared": InputError,
    "blocked": QualityError,
    "failed": GateError,
}
"""The error whose exit status reports a night that did not pass, lowest status first."""


@dataclass(frozen=True)
class Digests:
    """What decides a night's outcome, by content.

    `protocol` covers the benchmark, its settings and every input but the predictions. `rules`
    covers the gates and the choice of baseline.
    """

    predictions: str
    protocol: str
    rules: str

    def scores_like(self, other: "Digests | None") -> bool:
        return other is not None and replace(other, rules=self.rules) == self


@dataclass(frozen=True)
class Baseline:
    """The run that a night was compared with. One from outside the history has no date."""

    run: str
    run_id: str
    date: datetime.date | None


@dataclass(frozen=True, kw_only=True)
class Night:
    """One model on one date, as one attempt left it.

    `attempt`, `run` and `comparison` are folders, relative to the history's own so that it can be
    moved. `headline` maps a label to a metric's name, and `changes` has the same keys.
    `leads` say where to look for a regression.
    """

    format_version: int = FORMAT_VERSION
    model: str
    date: datetime.date
    benchmark: str
    attempt: str
    status: Status
    reason: str
    warnings: list[str] = field(default_factory=list)
    predictions: str | None = None
    digests: Digests | None = None
    run: str | None = None
    metrics: dict[str, float | None] = field(default_factory=dict)
    headline: dict[str, str] = field(default_factory=dict)
    baseline: Baseline | None = None
    comparison: str | None = None
    changes: dict[str, Change] = field(default_factory=dict)
    leads: list[str] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)

    @property
    def judged(self) -> bool:
        """Whether the night was scored and put to its gates."""
        return self.status in ("passed", "failed")


def standing(attempts: Iterable[Night]) -> list[Night]:
    """Of attempts in the order of their recording, the last of each night, by date and model."""
    last = {(night.date, night.model): night for night in attempts}
    return [last[key] for key in sorted(last)]
