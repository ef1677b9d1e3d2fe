"""Data-quality checks, and what workers report about them.

Workers test every row and reduce each shard to `Finding`s. Great Expectations then judges
those counts and the run's profile, so its cost does not grow with the data.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from itertools import islice
from math import floor
from typing import Any, Literal, NamedTuple

import polars as pl

EXAMPLES = 5
"""How many offenders a check names."""


@dataclass(frozen=True)
class Check:
    """A rule. An error blocks the result, and a warning does not.

    A `mistake` is a sign that the input follows another convention. Unless the setting `accept`
    names it, it blocks, or in an official benchmark keeps the run from passing any gate.

    `problem` completes "3 of 81 ...", as in "samples have no predictions". The rule fails when more
    than the share `tolerance` of the rows offend, provided that `min_examined` rows were seen.
    """

    name: str
    severity: Literal["error", "mistake", "warning"]
    problem: str
    remedy: str
    suite: Literal["inputs", "results"] = "inputs"
    tolerance: float = 0.0
    min_examined: int = 0

    def allowed(self, examined: int) -> int:
        """How many of `examined` rows may offend."""
        return examined if examined < self.min_examined else floor(self.tolerance * examined)

    def found(self, offenders: Iterable[str], *, examined: int) -> "Finding":
        """The finding for `offenders`, each a line that names its file, place and value."""
        lines = list(offenders)
        return Finding(self, examined, len(lines), tuple(lines[:EXAMPLES]))

    def test(self, rows: pl.DataFrame, offends: pl.Expr, describe: pl.Expr) -> "Finding":
        """The finding for a table. Only the first offenders are described."""
        mask = rows.select(offends.fill_null(False)).to_series()
        if not (failed := int(mask.sum())):
            return Finding(self, rows.height, 0)
        lines = rows[mask.arg_true().head(EXAMPLES)].select(describe).to_series()
        return Finding(self, rows.height, failed, tuple(map(str, lines)))


@dataclass(frozen=True)
class Finding:
    """What one check saw in one part of the data.

    Checks whose remedies contradict each other say how many objects their remedy `explains`.
    """

    check: Check
    examined: int
    failed: int
    examples: tuple[str, ...] = ()
    explains: int | None = None

    @property
    def blocks(self) -> bool:
        """Whether this part alone stops the run, so that its rows are not safe to score."""
        return self.check.severity == "error" and self.failed > 0 and not self.check.tolerance


@dataclass(frozen=True, kw_only=True)
class Counted(Finding):
    """For a check that no part can judge alone: `counts`, and what to `conclude` from their sum."""

    examined: int = 0
    failed: int = 0
    counts: Counter[Any]
    conclude: Callable[[Check, Counter[Any]], Finding]


@dataclass(frozen=True)
class Verdict:
    """A check's outcome over the whole run: one entry of `quality.json`."""

    name: str
    suite: str
    severity: str
    passed: bool
    examined: int
    failed: int
    allowed: int
    problem: str
    remedy: str
    examples: tuple[str, ...]
    expectation: str
    mistake: bool = False
    """Whether the check recognises a mistake."""
    accepted: bool = False
    """Whether the setting `accept` has overruled it."""

    @property
    def blocks(self) -> bool:
        return self.severity == "error" and not self.passed

    @property
    def statement(self) -> str:
        return state_failure(self.failed, self.examined, self.problem)


def state_failure(failed: int, examined: int, problem: str) -> str:
    """As in "3 of 81 samples have no prediction". A check on the whole run has nothing to count."""
    if failed == examined == 1 and problem.startswith("runs have "):
        return problem.replace("runs have", "the run has", 1)
    return f"{failed:,} of {examined:,} {problem}"


class Judgement(NamedTuple):
    """The verdicts, and by suite the validation results in Great Expectations' own form."""

    verdicts: list[Verdict]
    validations: dict[str, dict[str, Any]]


def merge(findings: Iterable[Finding]) -> list[Finding]:
    """One finding per check, over all the parts. Examples keep the order of the parts."""
    by_check: dict[Check, list[Finding]] = {}
    for finding in findings:
        by_check.setdefault(finding.check, []).append(finding)
    return list(map(_added, by_check.values()))


def _added(parts: list[Finding]) -> Finding:
    if isinstance(first := parts[0], Counted):
        counts = Counter[Any]()
        for part in parts:
            counts.update(part.counts if isinstance(part, Counted) else ())
        return replace(first, counts=counts)
    return Finding(
        first.check,
        sum(part.examined for part in parts),
        sum(part.failed for part in parts),
        tuple(islice((line for part in parts for line in part.examples), EXAMPLES)),
        None if first.explains is None else sum(part.explains or 0 for part in parts),
    )


def pool(findings: Iterable[Finding]) -> list[Finding]:
    """The whole run's findings. Of failed checks that contradict each other, the likeliest."""
    totals = [
        each.conclude(each.check, each.counts) if isinstance(each, Counted) else each
        for each in merge(findings)
    ]
    failed = (total for total in totals if total.failed > total.check.allowed(total.examined))
    rivals = (total for total in failed if total.explains is not None)
    outdone = sorted(rivals, key=lambda total: -(total.explains or 0))[1:]
    return [total for total in totals if total not in outdone]


_BUG = "This is a bug in highbeam or a fault of the storage. Run again, and report it if it stays."

COUNTS_ADD_UP = Check(
    "counts_add_up",
    "error",
    "objects are lost or added between the filters and the match records",
    _BUG,
    "results",
)
RECORDS_READ_BACK = Check(
    "records_read_back", "error", "classes have other records stored than written", _BUG, "results"
)
LABEL_MATCHED_ONCE = Check(
    "label_matched_once", "error", "matches take a label that is already taken", _BUG, "results"
)
SAMPLES_DISTINCT = Check(
    "samples_distinct", "error", "samples have no name, or that of another", _BUG, "results"
)
METRICS_IN_RANGE = Check(
    "metrics_in_range",
    "error",
    "metrics lie outside their range",
    f"A benchmark of your own gives each range in `scale`, by default 0 to 1. {_BUG}",
    "results",
)
