from dataclasses import replace

import pytest

from highbeam.quality import verdicts
from highbeam.schemas.checks import Check, Finding

STRICT = Check("finite", "error", "rows are not finite", "Fix them.")
TOLERANT = replace(STRICT, name="near", tolerance=0.1)


def judge(findings):
    return verdicts.judge(findings, {}, []).verdicts


@pytest.mark.parametrize(("offenders", "passed"), [(2, True), (3, False)])
def test_a_tolerance_holds_for_the_whole_run_and_not_for_each_shard(offenders, passed):
    (verdict,) = judge([Finding(TOLERANT, 4, offenders), Finding(TOLERANT, 16, 0)])
    assert (verdict.passed, verdict.examined, verdict.allowed) == (passed, 20, 2)


def test_each_check_has_its_own_verdict_whatever_its_name_suite_or_number_of_parts():
    findings = [
        Finding(STRICT, 5, 0),
        Finding(replace(STRICT, suite="results"), 5, 1),
        Finding(replace(STRICT, severity="warning"), 5, 1),
        Finding(STRICT, 5, 0),
        Finding(TOLERANT, 0, 0),
    ]
    outcomes = [(verdict.passed, verdict.blocks) for verdict in judge(findings)]
    assert outcomes == [(True, False), (False, True), (False, False), (True, False)]


def test_no_findings_give_no_verdicts():
    assert judge([]) == []
