"""The history of nightly evaluations."""

import datetime
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from highbeam.schemas.comparison import Change
from highbeam.schemas.errors import GateError, InputError, QualityError, RunError
from highbeam.schemas.gates import GateResult

FORMAT_VERSION = 2

NIGHTS = "history.parquet"
METRICS = "metrics.parquet"

Status = Literal[
    "passed",
    "baseline",
    "ungated",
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
"""The error whose exit status reports a night that went wrong, lowest status first."""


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
    """A run that a night was judged against. One from outside the history has no date.

    `rescored` stood in for it, if its predictions had to be scored again on the night's truth.
    `model` is given where the run is another model's.
    """

    run: str
    run_id: str
    date: datetime.date | None
    rescored: str | None = field(default=None, compare=False)
    model: str | None = None

    @property
    def name(self) -> str:
        return str(self.model or self.date or self.run.rpartition("/")[2])


@dataclass(frozen=True, kw_only=True)
class Night:
    """One model on one date, as one attempt left it.

    `attempt`, `run` and `comparison` are folders, relative to the history's own so that it can be
    moved. `headline` maps a label to a metric's name, and `changes` has the same keys.
    `leads` say where to look for a regression.

    `baseline` is the run that `comparison` shows. Each gated figure is held to the night in which
    it was best, so there may be `other_baselines`. `behind` lists the dates of those baselines that
    were better in some gated figure, and that later nights must therefore meet too.
    `accepted` is the date that the user had pinned as the baseline. Earlier nights stop counting.
    """

    format_version: int = field(default=FORMAT_VERSION, compare=False)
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
    other_baselines: list[Baseline] = field(default_factory=list)
    behind: list[datetime.date] = field(default_factory=list)
    accepted: datetime.date | None = None
    comparison: str | None = None
    changes: dict[str, Change] = field(default_factory=dict)
    leads: list[str] = field(default_factory=list)
    gates: list[GateResult] = field(default_factory=list)
    drift: list[str] = field(default_factory=list)

    @property
    def succeeded(self) -> bool:
        """Whether nothing went wrong, so that later nights may be judged against this one."""
        return self.status not in ERRORS

    @property
    def judged(self) -> bool:
        """Whether the night was scored and put to its gates, if it has any."""
        return self.succeeded or self.status == "failed"

    @property
    def baselines(self) -> list[Baseline]:
        return [self.baseline, *self.other_baselines] if self.baseline else []


def _note_acceptance(entry: dict[str, Any]) -> dict[str, Any]:
    """In version 1, a night that passed without a baseline was a fresh start."""
    afresh = entry.get("status") == "passed" and not entry.get("baseline")
    return entry | {"accepted": entry.get("date") if afresh else None}


MIGRATIONS = {1: _note_acceptance}


def standing(attempts: Iterable[Night]) -> list[Night]:
    """The attempt that stands for each night, sorted by date and model.

    `attempts` are in the order of their recording, and a night's last one stands. However, an
    attempt without a score only adds a warning to an earlier one that has a score.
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
