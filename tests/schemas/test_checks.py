from dataclasses import replace

import polars as pl
import pytest

from highbeam.schemas.checks import EXAMPLES, Check, Finding, pool

STRICT = Check("finite", "error", "rows are not finite", "Fix them.")
TOLERANT = replace(STRICT, name="near", tolerance=0.1, min_examined=20)


@pytest.mark.parametrize(("examined", "allowed"), [(0, 0), (19, 19), (20, 2), (29, 2), (30, 3)])
def test_a_tolerance_rounds_down_and_waits_for_enough_rows(examined, allowed):
    assert (STRICT.allowed(examined), TOLERANT.allowed(examined)) == (0, allowed)


def test_only_a_strict_error_blocks_before_the_whole_is_known():
    assert Finding(STRICT, 5, 1).blocks
    assert not Finding(STRICT, 5, 0).blocks
    assert not Finding(TOLERANT, 50, 50).blocks
    assert not Finding(replace(STRICT, severity="warning"), 5, 5).blocks


def test_every_offender_is_counted_the_first_are_named_and_a_null_is_none():
    rows = pl.DataFrame({"x": [0, None, *range(1, 9)]})
    finding = STRICT.test(rows, pl.col("x") > 0, pl.format("x is {}", "x"))
    assert (finding.examined, finding.failed) == (10, 8)
    assert finding.examples == tuple(f"x is {x}" for x in range(1, EXAMPLES + 1))


def test_pooling_adds_up_each_check_in_the_order_of_the_parts():
    parts = [
        STRICT.found("abc", examined=3),
        TOLERANT.found("", examined=7),
        STRICT.found("defg", examined=9),
    ]
    assert pool(parts) == [Finding(STRICT, 12, 7, tuple("abcde")), Finding(TOLERANT, 7, 0)]
