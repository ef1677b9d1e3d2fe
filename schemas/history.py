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
    covers the gates and the choice of baseline. A release that adds a setting changes `protocol`,
    so whether a stored run still serves is told from its manifest instead.
    """

    predictions: str
    protocol: str
    rules: str


@dataclass(frozen=True)
class Baseline:
    """The run that a night was judged against. One from outside the history has no date.

    `rescored` stood in for it, if its predictions had to be scored again on the night's truth.
    """

    run: str
    run_id: str
    date: datetime.date | None
    rescored: str | None = field(default=None, compare=False)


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
    drift: list[str] = field(default_factory=list)

    @property
    def judged(self) -> bool:
        """Whether the night was scored and put to its gates."""
        return self.status in ("passed", "failed")


def standing(attempts: Iterable[Night]) -> list[Night]:
    """Of attempts in the order of their recording, one for each night, by date and model.

    It is the last one, but an attempt without a score only adds a warning to one that has a score.
    """
    last, scored = {}, {}
    for night in attempts:
        key = night.date, night.model
        last[key] = night
        if night.run:
            scored[key] = night
        elif kept := scored.get(key):
            later = f"A later attempt has no score ({night.status}). {night.reason}"
            last[key] = replace(kept, warnings=[*kept.warnings, later])
    return [last[key] for key in sorted(last)]
