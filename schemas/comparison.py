"""A comparison of two runs, and the files of its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import polars as pl

from highbeam.schemas.display import Table
from highbeam.schemas.gates import GateResult
from highbeam.schemas.notebook import notebook_html

FORMAT_VERSION = 1

MANIFEST = "comparison.json"
CHANGES = "changes.parquet"
LABELS = "labels.parquet"
MOVERS = "movers.parquet"
REPORT = "report.html"
SUMMARY = "summary.md"
JUNIT = "junit.xml"

ROUNDING = 1e-12
"""A difference this small comes from floating point, and not from the models."""

NO_INTERVAL = "no interval"
"""How the note of a change without an interval starts, unless its units are too few."""


@dataclass(frozen=True)
class Change:
    """One metric in both runs: a row of `changes.parquet`.

    `change` is the candidate's value less the baseline's, and `low` and `high` bound its interval.
    The change is `significant` if that excludes zero. `note` says why something is None.
    """

    slice: str | None
    metric: str
    baseline: float | None
    candidate: float | None
    change: float | None
    low: float | None
    high: float | None
    direction: Literal["better", "worse", "same"] | None
    significant: bool | None
    note: str | None

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Change":
        return cls(**{name: row[name] for name in cls.__dataclass_fields__})

    @property
    def ends_at_zero(self) -> bool:
        """Whether the change lies in so few scenes that some draws hold none of it.

        The interval then includes zero, which is no sign that the change is noise.
        """
        ends = (end for end in (self.low, self.high) if end is not None)
        return abs(self.change or 0) > ROUNDING and any(abs(end) <= ROUNDING for end in ends)

    @property
    def may_be_noise(self) -> bool:
        return self.significant is False and not self.ends_at_zero


@dataclass(frozen=True)
class Draws:
    """How the intervals were drawn."""

    unit: str
    replicates: int
    seed: int


@dataclass(frozen=True)
class Comparison:
    """What changed from the run at `baseline` to the run at `candidate`.

    `changes` has a row for each metric and slice, `labels` one for each label lost or gained, and
    `movers` one for each scene, those that moved most first. The last two may be None.
    `summary` is what `highbeam compare` prints.
    """

    path: str
    benchmark: str
    baseline: str
    candidate: str
    verdict: str
    headline: Mapping[str, Change] = field(repr=False)
    gates: Sequence[GateResult] = field(repr=False)
    warnings: Sequence[str] = field(repr=False)
    resampling: Draws | None = field(repr=False)
    changes: pl.DataFrame = field(repr=False)
    labels: pl.DataFrame | None = field(repr=False)
    movers: pl.DataFrame | None = field(repr=False)
    drift: Sequence[str] = field(default=(), repr=False)
    summary: str = field(default="", repr=False)
    tables: Sequence[Table] = field(default=(), repr=False)

    def _repr_html_(self) -> str:
        return notebook_html(self.verdict, self.tables)

    @property
    def passed(self) -> bool:
        """Whether no gate failed."""
        return not any(gate.failed for gate in self.gates)


@dataclass(frozen=True)
class Manifest:
    """`comparison.json`."""

    format_version: int
    run_id: str
    benchmark: str
    baseline: str
    candidate: str
    passed: bool
    verdict: str
    headline: dict[str, Change]
    gates: list[GateResult]
    warnings: list[str]
    resampling: Draws | None
    files: list[str]
    drift: list[str] = field(default_factory=list)
