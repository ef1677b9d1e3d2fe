"""The built-in suites, which give each check its verdict."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from math import inf, isfinite
from typing import Any

import polars as pl

from highbeam.quality.expectations import BETWEEN, NOT_NULL, Result, suite_document, validate
from highbeam.schemas import checks
from highbeam.schemas.benchmark import Benchmark, Scale
from highbeam.schemas.checks import Finding, Judgement, Verdict, pool
from highbeam.schemas.profile import METRICS, SAMPLES, Profile, Rule

_ROUNDING = 1e-9
_IF_MEANT = " If the input is as you mean it"


def judge(findings: Sequence[Finding], profile: Profile, rules: Sequence[Rule]) -> Judgement:
    """One verdict per check: first those that the workers counted, and then the `rules`."""
    results: dict[str, list[Result]] = defaultdict(list)
    verdicts = _judge_counts(pool(findings), results)
    found, kinds = [], {}
    for rule in rules:
        if rule.table not in profile:
            continue
        if (rows := rule.rows(profile[rule.table])).is_empty():
            found.append(Finding(rule.check, 0, 0))
        else:
            (result,) = validate(rows, [_expectation(rule)])
            results[rule.check.suite].append(result)
            offenders = rows[result.offenders].select(rule.describe).to_series().to_list()
            lines = offenders or ([] if result.passed else [str(result.unjudged)])
            found.append(rule.check.found(lines, examined=rows.height))
        kinds[rule.check] = rule.expectation
    verdicts += [_verdict(each, not each.failed, kinds[each.check]) for each in pool(found)]
    return Judgement(verdicts, {name: suite_document(name, own) for name, own in results.items()})


def rule_on_mistakes(verdicts: Sequence[Verdict], benchmark: Benchmark[Any]) -> list[Verdict]:
    """A recognised mistake blocks, unless it is accepted or the figure is an official one."""

    def ruled(verdict: Verdict) -> Verdict:
        # A stored verdict has been ruled on before, perhaps under another `accept`.
        remedy, accepted = verdict.remedy.partition(_IF_MEANT)[0], benchmark.settings.accept
        verdict = replace(verdict, remedy=remedy, accepted=verdict.name in accepted)
        if verdict.accepted:
            return verdict
        remedy += f"{_IF_MEANT}, --set accept=[{verdict.name}]."
        if benchmark.official:
            return replace(verdict, remedy=f"{remedy} Until then, this run passes no gate.")
        return replace(verdict, severity="error", remedy=remedy)

    return [ruled(each) if each.mistake and not each.passed else each for each in verdicts]


def shared_rules(
    metrics: Mapping[str, float | None], scale: Callable[[str], Scale]
) -> Iterator[Rule]:
    """Each sample is named once, and a metric is null or within its scale. NaN is neither."""
    named = pl.format("sample {}", pl.col("sample").fill_null("without a name"))
    for expectation in (NOT_NULL, "expect_column_values_to_be_unique"):
        yield Rule(checks.SAMPLES_DISTINCT, SAMPLES, expectation, {"column": "sample"}, named)
    by_range = defaultdict(list)
    for name, value in metrics.items():
        if value is not None:
            by_range[scale(name).low, scale(name).high].append(name)
    for (low, high), names in by_range.items():
        limits = {"min_value": max(low, -1e308) - _ROUNDING, "max_value": high + _ROUNDING}
        yield Rule(
            checks.METRICS_IN_RANGE,
            METRICS,
            BETWEEN,
            {"column": "value"} | {key: each for key, each in limits.items() if isfinite(each)},
            pl.format("{} is {}", "metric", "shown"),
            _one_row_each(names),
        )


def _one_row_each(names: Sequence[str]) -> Callable[[pl.DataFrame], pl.DataFrame]:
    """Makes a row of each metric, so that one expectation serves hundreds of them.

    NaN becomes minus infinity, which is out of every range. The library would pass it as a null.
    """

    def rows(table: pl.DataFrame) -> pl.DataFrame:
        values = [table[name].item() for name in names]
        columns = {"metric": names, "shown": list(map(str, values)), "value": values}
        return pl.DataFrame(columns).with_columns(pl.col("value").fill_nan(-inf))

    return rows


def _judge_counts(totals: Sequence[Finding], results: dict[str, list[Result]]) -> list[Verdict]:
    """Workers test the rows. Here a check is one row, with its offenders beyond those allowed."""
    passed = {}
    for suite in dict.fromkeys(total.check.suite for total in totals):
        own = [total for total in totals if total.check.suite == suite]
        excess = [total.failed - total.check.allowed(total.examined) for total in own]
        expectation = {
            "type": BETWEEN,
            "kwargs": {"column": "excess_offenders", "max_value": 0},
            "meta": {"rows": [total.check.name for total in own]},
        }
        (result,) = validate(pl.DataFrame({"excess_offenders": excess}), [expectation])
        results[suite].append(result)
        for row, total in enumerate(own):
            passed[total.check] = not result.unjudged and row not in result.offenders
    return [_verdict(total, passed[total.check], BETWEEN) for total in totals]


def _expectation(rule: Rule) -> dict[str, Any]:
    return {
        "type": rule.expectation,
        "kwargs": dict(rule.arguments),
        "meta": {"table": rule.table, "check": rule.check.name},
        "severity": "critical" if rule.check.severity == "error" else "warning",
    }


def _verdict(total: Finding, passed: bool, expectation: str) -> Verdict:
    check = total.check
    return Verdict(
        name=check.name,
        suite=check.suite,
        severity="error" if check.severity == "error" else "warning",
        passed=passed,
        examined=total.examined,
        failed=total.failed,
        allowed=check.allowed(total.examined),
        problem=check.problem,
        remedy=check.remedy,
        examples=total.examples,
        expectation=expectation,
        mistake=check.severity == "mistake",
    )
