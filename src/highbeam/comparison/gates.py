"""Judging regression gates. A gate passes only on evidence: what cannot be judged fails."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from math import inf, isfinite
from typing import NamedTuple

import polars as pl

from highbeam.comparison.bootstrap import widening
from highbeam.schemas.benchmark import FRACTION, Scale
from highbeam.schemas.comparison import ROUNDING, Change
from highbeam.schemas.errors import suggest
from highbeam.schemas.gates import Gate, GateResult

NOISE_LIMITS, NOISE_SHARE = 4, 0.02
"""Noise excuses at most this many times `max_regression`, or this share of the baseline's value."""

REMNANT = 0.1
"""A figure is lost when it keeps less than this share of the baseline's lead over the worst."""

NEAR_WORST = 0.02
"""A figure within this share of its scale from the worst end has next to nothing to lose."""

OWED = "owed"
"""An optional column of the changes, true where the model and not the truth makes a figure null."""

AGAINST = "against"
"""An optional column of the changes, which names each row's baseline where there are several."""

_Reason = tuple[bool, str]
"""Whether a limit holds, and the words that say so."""


class Named(NamedTuple):
    """Figures named as a gate names them."""

    slice: str | None
    metric: str


def gated_rows(gate: Gate | Named, values: pl.DataFrame) -> pl.DataFrame:
    """The rows whose `slice` and `metric` the gate names."""
    rows = values.filter(_named(values, "slice", gate.slice))
    return rows.filter(_named(rows, "metric", gate.metric))


def unknown_name(gate: Gate | Named, values: pl.DataFrame) -> str | None:
    """What the gate names and `values` lacks, with the nearest name. None if it is all there."""
    rows = values.filter(_named(values, "slice", gate.slice))
    if rows.is_empty() and gate.slice is not None:
        return unknown(
            "slice", gate.slice, values["slice"].drop_nulls().unique(maintain_order=True)
        )
    if rows.filter(_named(rows, "metric", gate.metric)).is_empty():
        valid = rows["metric"].unique(maintain_order=True)
        if gate.slice is not None and gate.metric in values["metric"]:
            return f"the slice {gate.slice!r} has no {gate.metric}. {suggest('', valid)}"
        return unknown("metric", gate.metric, valid)
    return None


def unknown(kind: str, name: str, valid: Collection[str] | pl.Series) -> str:
    """The words for a name that is not among the `valid` ones."""
    by_lower_case = {each.lower(): each for each in valid}
    start = f"no {kind} matches {name!r}." if "*" in name else f"unknown {kind} {name!r}."
    if not by_lower_case:
        return f"{start} This benchmark has none."
    hint = suggest(by_lower_case.get(name.lower(), name), valid)
    if kind == "slice" and hint.startswith("Did"):
        # The slices of the same key are listed first, and then one slice of each other key.
        alike = [each for each in valid if each.partition("=")[0] == name.partition("=")[0]]
        others = {each.partition("=")[0]: each for each in reversed(list(valid))}.values()
        hint += f" {suggest('', dict.fromkeys([*alike[:10], *reversed(others)]))}"
    return f"{start} {hint}"


def idle_limit(gate: Gate, metric: str, scale: Scale) -> str | None:
    """The words for a limit that no value of `metric` could break. None if each one can fail."""
    idle = {
        "min": gate.min is not None and gate.min <= scale.low,
        "max": gate.max is not None and gate.max >= scale.high,
        "max_regression": (gate.max_regression or 0) >= scale.high - scale.low,
    }
    for key in filter(idle.get, idle):
        return (
            f"{key} {getattr(gate, key):g} can never fail, since {metric} lies between "
            f"{scale.low:g} and {scale.high:g}. Give the limit in the metric's own unit."
        )
    return None


def judge_all(
    gates: Iterable[Gate],
    changes: pl.DataFrame,
    *,
    has_baseline: bool = True,
    scale: Callable[[str], Scale] = lambda _: FRACTION,
) -> list[GateResult]:
    """A gate with a pattern has one outcome for each figure that it matches.

    It leaves out those that the truth does not define, such as a class in a slice without it.
    """
    results = []
    undefined = pl.all_horizontal(pl.col("baseline", "candidate").is_null())
    if not has_baseline:
        undefined &= pl.col("labels").fill_null(0) == 0
    owed = pl.col(OWED) if OWED in changes else pl.lit(False)
    for gate in gates:
        # What neither run has cannot have regressed, but it does not keep a bound.
        bounded = gate.min is not None or gate.max is not None
        rows = gated_rows(gate, changes).filter(~undefined | (owed & bounded))
        names = rows.select("slice", "metric").unique(maintain_order=True)
        each = [gate.model_copy(update=row) for row in names.iter_rows(named=True)] or [gate]
        judged = partial(judge, changes=changes, has_baseline=has_baseline, among=len(each))
        results += [judged(one, scale=scale(one.metric)) for one in each]
    return results


def judge(
    gate: Gate,
    changes: pl.DataFrame,
    *,
    has_baseline: bool = True,
    among: int = 1,
    scale: Scale = FRACTION,
) -> GateResult:
    """The outcome for one figure, which a pattern may have matched `among` others."""
    result = partial(GateResult, gate.subject, gate.rule, metric=gate.metric, slice=gate.slice)
    if problem := unknown_name(gate, changes):
        return result("failed", problem)
    row = gated_rows(gate, changes).sort("class").row(0, named=True)
    change = Change.of(row)
    if change.candidate is None:
        return result("failed", f"it is null: {change.note}")
    reasons = list(_bounds(gate, change.candidate))
    if gate.max_regression is not None and has_baseline:
        holds, words = _regression(gate, change, row["units"], among)
        if holds and _is_lost(change, scale, among):
            holds, words = False, f"{words}. That is a total loss, which no limit allows"
        reasons.append((holds, f"against {row[AGAINST]}, {words}" if row.get(AGAINST) else words))
    if broken := [words for holds, words in reasons if not holds]:
        return result("failed", "; ".join(broken), change.candidate)
    held = [words for _, words in reasons]
    if gate.max_regression is not None and not has_baseline:
        reason = "; ".join([*held, "there is no baseline to regress from"])
        return result("skipped", reason, change.candidate)
    return result("passed", "; ".join(held), change.candidate)


def over_limit(gate: Gate) -> pl.Expr:
    """Whether a row of the changes is a larger regression than `max_regression`."""
    size = pl.col("change").abs()
    return pl.col("direction").ne_missing("better") & (size > (gate.max_regression or 0) + ROUNDING)


def _named(rows: pl.DataFrame, column: str, name: str | None) -> pl.Expr:
    """`*` stands for any text, unless some row has that very name."""
    if name is None or "*" not in name or name in rows[column]:
        return pl.col(column).eq_missing(name)
    return pl.col(column).str.contains(f"(?s)^{'.*'.join(map(pl.escape_regex, name.split('*')))}$")


def _bounds(gate: Gate, value: float) -> Iterator[_Reason]:
    if gate.min is not None:
        holds = value >= gate.min - ROUNDING
        yield holds, f"{value:.6g} is {'at least' if holds else 'below'} {gate.min:g}"
    if gate.max is not None:
        holds = value <= gate.max + ROUNDING
        yield holds, f"{value:.6g} is {'at most' if holds else 'above'} {gate.max:g}"


def _is_lost(change: Change, scale: Scale, among: int) -> bool:
    """Whether next to nothing is left of a figure, which no limit and no noise allows.

    A pattern also matches rare classes, whose figures come and go near the worst end.
    """
    baseline, candidate = change.baseline, change.candidate
    worst = scale.low if scale.higher_is_better else scale.high
    if worst == -inf and (baseline or 0) > 0:  # Nothing is left of it at zero, or below.
        worst, candidate = 0.0, max(candidate or 0, 0)
    if change.direction != "worse" or baseline is None or candidate is None or not isfinite(worst):
        return False
    span = scale.high - scale.low
    negligible = NEAR_WORST * (span if isfinite(span) else 1) if among > 1 else 0
    lead = abs(baseline - worst)
    return lead > negligible and abs(candidate - worst) < REMNANT * lead


def _regression(gate: Gate, change: Change, units: int, among: int) -> _Reason:
    if change.change is None or change.baseline is None:
        return False, f"the change cannot be judged: {change.note}"
    if change.direction == "same":
        return True, "unchanged"
    size, limit = abs(change.change), gate.max_regression or 0
    way = change.direction or "moved"
    moved = f"{way} by {size:.4g} ({change.baseline:.4f} to {change.candidate:.4f})"
    if change.direction == "better" or size <= limit + ROUNDING:
        return True, moved
    if not gate.significant:
        return False, moved
    if change.low is None or change.high is None:
        return False, f"{moved}, and it cannot be put down to noise ({change.note})"

    low, high, widened = change.low, change.high, ""
    if among > 1 and not change.ends_at_zero:
        reach = max(change.change - low, high - change.change) * widening(units, among)
        low, high = change.change - reach, change.change + reach
        widened = f", widened for the pattern's {among:,} figures,"
    span = f"the interval [{low:+.4f}, {high:+.4f}]{widened}"
    if change.ends_at_zero:
        return False, f"{moved}, and inconclusive: {span} ends at zero, which excuses nothing"
    if low > 0 if change.change > 0 else high < 0:
        return False, f"{moved}, and {span} excludes zero"
    if size > (most := max(NOISE_LIMITS * limit, NOISE_SHARE * abs(change.baseline))) + ROUNDING:
        excuse = f"noise excuses at most {most:.4g}"
        return False, f"{moved}, and inconclusive: {span} allows no change, but {excuse}"
    return True, f"{moved}, but {span} allows no change"
