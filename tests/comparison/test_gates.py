import polars as pl
import pytest

from highbeam.comparison import changes
from highbeam.comparison.gates import idle_limit, judge
from highbeam.schemas import slices
from highbeam.schemas.benchmark import ERROR, FRACTION, PERCENT
from highbeam.schemas.gates import Gate


def values(metric, value, **more):
    return pl.DataFrame([{"metric": metric, "value": value, **more}], slices.SCHEMA)


def table(metric, before, after, interval=(None, None), **more):
    both = changes.subtract(
        values(metric, before, **more),
        values(metric, after, **more),
        lambda name: ERROR if name == "mate" else FRACTION,
    )
    low, high = (pl.lit(end, pl.Float64) for end in interval)
    return changes.without_intervals(both).with_columns(low=low, high=high)


@pytest.mark.parametrize(
    ("limits", "metric", "before", "after", "outcome"),
    [
        ({"min": 0.4}, "nds", 0.9, 0.4, "passed"),
        ({"min": 0.4}, "nds", 0.1, 0.399, "failed"),
        ({"min": 0.4}, "nds", None, 0.5, "passed"),
        ({"max": 0.4}, "mate", 0.1, 0.4, "passed"),
        ({"max": 0.4}, "mate", 0.9, 0.401, "failed"),
        ({"max_regression": 0.01}, "nds", 0.41, 0.40, "passed"),
        ({"max_regression": 0.01}, "nds", 0.41, 0.399, "failed"),
        ({"max_regression": 0.01}, "nds", 0.1, 0.9, "passed"),
        ({"max_regression": 0.01}, "mate", 0.40, 0.41, "passed"),
        ({"max_regression": 0.01}, "mate", 0.40, 0.42, "failed"),
        ({"max_regression": 0.01}, "mate", 0.9, 0.1, "passed"),
        ({"max_regression": 0}, "nds", 0.3, 0.3, "passed"),
        ({"min": 0.1, "max_regression": 0.01}, "nds", 0.5, 0.4, "failed"),
        ({"min": 0}, "nds", 0.5, None, "failed"),
        ({"max_regression": 1}, "nds", 0.5, None, "failed"),
        ({"max_regression": 1}, "nds", None, 0.5, "failed"),
    ],
)
def test_limits_follow_the_way_that_is_better(limits, metric, before, after, outcome):
    assert judge(Gate(metric=metric, **limits), table(metric, before, after)).outcome == outcome


@pytest.mark.parametrize(
    ("metric", "after", "interval", "outcome"),
    [
        ("nds", 0.45, (-0.2, -0.001), "failed"),
        ("nds", 0.45, (-0.2, 0.0), "failed"),
        ("nds", 0.45, (-0.2, 0.001), "passed"),
        ("nds", 0.49, (-0.011, -0.009), "passed"),
        ("nds", 0.45, (None, None), "failed"),
        ("nds", 0.49, (None, None), "passed"),
        ("mate", 0.55, (0.001, 0.2), "failed"),
        ("mate", 0.55, (0.0, 0.2), "failed"),
        ("mate", 0.55, (-0.001, 0.2), "passed"),
    ],
)
def test_a_significant_gate_forgives_only_what_may_be_noise(metric, after, interval, outcome):
    gate = Gate(metric=metric, max_regression=0.02, significant=True)
    assert judge(gate, table(metric, 0.5, after, interval)).outcome == outcome


@pytest.mark.parametrize(("limit", "most"), [(0.02, 0.08), (0.001, 0.01), (0, 0.01)])
def test_noise_excuses_four_times_the_limit_or_a_fiftieth_of_the_baseline(limit, most):
    gate = Gate(metric="nds", max_regression=limit, significant=True)
    at, past = (judge(gate, table("nds", 0.5, 0.5 - most - e, (-0.3, 0.1))) for e in (0, 1e-6))
    assert (at.outcome, past.outcome) == ("passed", "failed")
    assert "inconclusive" in past.reason


def test_widening_does_not_carry_an_interval_past_the_zero_at_which_it_ends():
    gate = Gate(metric="nds", max_regression=0.02, significant=True)
    ending, near = (
        judge(gate, table("nds", 0.5, 0.45, (-0.1, high)).with_columns(units=20), among=5)
        for high in (0.0, -0.001)
    )
    assert (ending.outcome, near.outcome) == ("failed", "passed")
    assert "widened for the pattern's 5 figures" in near.reason


@pytest.mark.parametrize(
    ("key", "scale", "idle", "live"),
    [
        ("max_regression", FRACTION, 1, 0.99),
        ("max_regression", PERCENT, 100, 1),
        ("min", FRACTION, 0, 0.01),
        ("min", ERROR, -1, 0.01),
        ("max", FRACTION, 40, 0.99),
    ],
)
def test_a_limit_that_no_value_could_break_is_named(key, scale, idle, live):
    assert f"{key} {idle} can never fail" in idle_limit(Gate(metric="m", **{key: idle}), "m", scale)
    assert idle_limit(Gate(metric="m", **{key: live}), "m", scale) is None


@pytest.mark.parametrize(
    ("names", "words"),
    [
        ({"metric": "nsd", "slice": "night"}, "unknown metric 'nsd'. Did you mean 'nds'?"),
        ({"metric": "NDS", "slice": "night"}, "Did you mean 'nds'?"),
        ({"metric": "nds", "slice": "nihgt"}, "unknown slice 'nihgt'. Did you mean 'night'?"),
        ({"metric": "nds"}, "unknown metric"),
    ],
)
def test_a_gate_on_an_unknown_name_fails(names, words):
    result = judge(Gate(**names, min=0), table("nds", 0.5, 0.5, slice="night"))
    assert result.failed
    assert words in result.reason


def test_without_a_baseline_only_the_bounds_are_judged():
    first_night = table("nds", None, 0.5)
    gates = [{"max_regression": 0}, {"max_regression": 0, "min": 0.6}, {"min": 0.4}]
    results = [judge(Gate(metric="nds", **each), first_night, has_baseline=False) for each in gates]
    assert [each.outcome for each in results] == ["skipped", "failed", "passed"]


def test_a_slice_that_holds_other_labels_has_no_change():
    before, after = (values("nds", 0.5, slice="fog", labels=count) for count in (10, 11))
    both = changes.without_intervals(changes.subtract(before, after, lambda _: FRACTION))
    result = judge(Gate(metric="nds", slice="fog", max_regression=1), both)
    assert result.failed
    assert "other labels" in result.reason


def test_a_metric_that_only_the_slice_lacks_is_not_called_unknown():
    both = pl.concat([table("nds", 0.5, 0.5), table("recall", 0.5, 0.5, slice="hidden")])
    reason = judge(Gate(metric="nds", slice="hidden", min=0.1), both).reason
    assert reason == "the slice 'hidden' has no nds. Choose from: recall."
