"""From findings to verdicts."""

from collections.abc import Sequence

from highbeam.quality import expectations
from highbeam.schemas.checks import Finding, Verdict, pool


def judge(findings: Sequence[Finding]) -> list[Verdict]:
    """One verdict a check, in the order in which the checks were first made."""
    totals = pool(findings)
    columns = [
        expectations.Column(
            total.check.suite,
            f"{number}_{total.check.name}",
            [part.failed for part in findings if part.check == total.check],
            total.check.allowed(total.examined),
        )
        for number, total in enumerate(totals)
    ]
    outcomes = expectations.validate(columns)
    return [
        Verdict(
            name=total.check.name,
            suite=total.check.suite,
            severity=total.check.severity,
            passed=passed,
            examined=total.examined,
            failed=total.failed,
            allowed=column.allowed,
            problem=total.check.problem,
            remedy=total.check.remedy,
            examples=total.examples,
            expectation=expectations.EXPECTATION,
        )
        for total, column, passed in zip(totals, columns, outcomes, strict=True)
    ]
