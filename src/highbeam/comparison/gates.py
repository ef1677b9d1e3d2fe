"""Judging regression gates."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import polars as pl

from highbeam.comparison.bootstrap import widening
from highbeam.schemas.comparison import ROUNDING, Change
from highbeam.schemas.errors import suggest
from highbeam.schemas.gates import Gate, GateResult

_Reason = tuple[bool, str]
"""Whether a limit holds, and the words that say so."""


def unknown_name(gate: Gate, values: pl.DataFrame) -> str | None:
    """What the gate names and `values` lacks, with the nearest name. None if it is all there."""
    rows = values.filter(_named(values, "slice", gate.slice))
    if rows.is_empty() and gate.slice is not None:
        return unknown(
            "slice", gate.slice, values["slice"].drop_nulls().unique(maintain_order=True)
        )
    if rows.filter(_named(rows, "metric", gate.metric)).is_empty():
        return unknown("metric", gate.metric, rows["metric"].unique(maintain_order=True))
    return None


def unknown(kind: str, name: str, valid: Collection[str] | pl.Series) -> str:
    """The words for a name that is not among the `valid` ones."""
    by_lower_case = {each.lower(): each for each in valid}
    start = f"no {kind} matches {name!r}." if "*" in name else f"unknown {kind} {name!r}."
    if not by_lower_case:
        return f"{start} This benchmark has none."
    hint = suggest(by_lower_case.get(name.lower(), name), valid)
    if kind == "slice" and hint.startswith("Did"):
        # Those like it first, and then one of each other key.
        alike = [each for each in valid if each.partition("=")[0] == name.partition("=")[0]]
        others = {each.partition("=")[0]: each for each in reversed(list(valid))}.values()
        hint += f" {suggest('', dict.fromkeys([*alike[:10], *reversed(others)]))}"
    return f"{start} {hint}"


def judge_all(
    gates: Iterable[Gate], changes: pl.DataFrame, *, has_baseline: bool = True
) -> list[GateResult]:
    """A gate with a pattern has one outcome for each figure that it matches.

    It leaves out those that the data does not define, such as a class in a slice without it.
    """
    results = []
    for gate in gates:
        rows = changes.filter(_named(changes, "slice", gate.slice))
        rows = rows.filter(_named(rows, "metric", gate.metric))
        undefined = pl.all_horizontal(pl.col("baseline", "candidate").is_null())
        if not has_baseline:
            undefined &= pl.col("labels").fill_null(0) == 0
        names = rows.filter(~undefined).select("slice", "metric").unique(maintain_order=True)
        each = [gate.model_copy(update=row) for row in names.iter_rows(named=True)] or [gate]
        results += [judge(one, changes, has_baseline=has_baseline, among=len(each)) for one in each]
    return results


def judge(
    gate: Gate, changes: pl.DataFrame, *, has_baseline: bool = True, among: int = 1
) -> GateResult:
    """The outcome for one figure, `among` so many. One that is unknown or null never passes."""
    result = partial(GateResult, gate.subject, gate.rule)
    if problem := unknown_name(gate, changes):
        return result("failed", problem)
    rows = changes.filter(_named(changes, "slice", gate.slice))
    row = rows.filter(_named(rows, "metric", gate.metric)).sort("class").row(0, named=True)
    change = Change.of(row)
    if change.candidate is None:
        return result("failed", f"it is null: {change.note}")
    reasons = list(_bounds(gate, change.candidate))
    if gate.max_regression is not None and has_baseline:
        change = _widened(change, row["units"], among) if among > 1 else change
        reasons.append(_regression(change, gate.max_regression, significant=gate.significant))
    if broken := [words for holds, words in reasons if not holds]:
        return result("failed", "; ".join(broken), change.candidate)
    held = [words for _, words in reasons]
    if gate.max_regression is not None and not has_baseline:
        reason = "; ".join([*held, "there is no baseline to regress from"])
        return result("skipped", reason, change.candidate)
    return result("passed", "; ".join(held), change.candidate)


def _named(rows: pl.DataFrame, column: str, name: str | None) -> pl.Expr:
    """`*` stands for any text, unless some row has that very name."""
    if name is None or "*" not in name or name in rows[column]:
        return pl.col(column).eq_missing(name)
    return pl.col(column).str.contains(f"(?s)^{'.*'.join(map(pl.escape_regex, name.split('*')))}$")


def _widened(change: Change, units: int, comparisons: int) -> Change:
    if change.change is None or change.low is None or change.high is None:
        return change
    reach = max(change.change - change.low, change.high - change.change)
    reach *= widening(units, comparisons)
    return replace(change, low=change.change - reach, high=change.change + reach)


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
