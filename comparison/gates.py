"""Judging regression gates."""

from collections.abc import Collection, Iterator

import polars as pl

from highbeam.schemas.comparison import ROUNDING, Change
from highbeam.schemas.errors import suggest
from highbeam.schemas.gates import Gate, GateResult

_Reason = tuple[bool, str]
"""Whether a limit holds, and the words that say so."""


def unknown_name(gate: Gate, values: pl.DataFrame) -> str | None:
    """What the gate names and `values` lacks, with the nearest name. None if it is all there."""
    rows = values.filter(pl.col("slice").eq_missing(gate.slice))
    if rows.is_empty() and gate.slice is not None:
        return unknown(
            "slice", gate.slice, values["slice"].drop_nulls().unique(maintain_order=True)
        )
    if gate.metric not in rows["metric"]:
        return unknown("metric", gate.metric, rows["metric"].unique(maintain_order=True))
    return None


def unknown(kind: str, name: str, valid: Collection[str] | pl.Series) -> str:
    """The words for a name that is not among the `valid` ones."""
    by_lower_case = {each.lower(): each for each in valid}
    if not by_lower_case:
        return f"unknown {kind} {name!r}. This benchmark has none."
    return f"unknown {kind} {name!r}. {suggest(by_lower_case.get(name.lower(), name), valid)}"


def judge(gate: Gate, changes: pl.DataFrame, *, has_baseline: bool = True) -> GateResult:
    """A gate's outcome. It never passes on a metric that is unknown or null."""
    if problem := unknown_name(gate, changes):
        return GateResult(gate.subject, gate.rule, "failed", problem)
    rows = changes.filter(pl.col("slice").eq_missing(gate.slice), metric=gate.metric)
    change = Change.of(rows.sort("class").row(0, named=True))
    if change.candidate is None:
        return GateResult(gate.subject, gate.rule, "failed", f"it is null: {change.note}")
    reasons = list(_bounds(gate, change.candidate))
    if gate.max_regression is not None and has_baseline:
        reasons.append(_regression(change, gate.max_regression, significant=gate.significant))
    if broken := [words for holds, words in reasons if not holds]:
        return GateResult(gate.subject, gate.rule, "failed", "; ".join(broken))
    held = [words for _, words in reasons]
    if gate.max_regression is not None and not has_baseline:
        reason = "; ".join([*held, "there is no baseline to regress from"])
        return GateResult(gate.subject, gate.rule, "skipped", reason)
    return GateResult(gate.subject, gate.rule, "passed", "; ".join(held))


def _bounds(gate: Gate, value: float) -> Iterator[_Reason]:
    if gate.min is not None:
        holds = value >= gate.min - ROUNDING
        yield holds, f"{value:.6g} is {'at least' if holds else 'below'} {gate.min:g}"
    if gate.max is not None:
        holds = value <= gate.max + ROUNDING
        yield holds, f"{value:.6g} is {'at most' if holds else 'above'} {gate.max:g}"


def _regression(change: Change, limit: float, *, significant: bool) -> _Reason:
    if change.change is None:
        return False, f"the change is null: {change.note}"
    if change.direction == "same":
        return True, "unchanged"
    size = abs(change.change)
    moved = f"{change.direction} by {size:.4g} ({change.baseline:.4f} to {change.candidate:.4f})"
    if change.direction == "better" or size <= limit + ROUNDING:
        return True, moved
    if not significant:
        return False, moved
    if change.low is None or change.high is None:
        # Without an interval nothing shows the regression to be noise, so it stands.
        return False, f"{moved}, and it cannot be put down to noise ({change.note})"
    excluded = change.low > ROUNDING if change.change > 0 else change.high < -ROUNDING
    span = f"the interval [{change.low:+.4f}, {change.high:+.4f}]"
    return not excluded, f"{moved}, " + (
        f"and {span} excludes zero" if excluded else f"but {span} allows no change"
    )
