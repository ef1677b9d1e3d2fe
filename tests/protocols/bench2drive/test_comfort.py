import json

import numpy as np
import pytest
from scipy.signal import savgol_filter

from highbeam.protocols.bench2drive.comfort import Trace, comfort
from highbeam.protocols.bench2drive.reading.leaderboard import read_trace


def trace(steps=20, forward=0.0, right=0.0, yaw_rate=0.0):
    """Heading north, so that a mix-up of the world's axes with the car's shows."""
    acceleration, turning = np.zeros((2, steps, 3))
    acceleration[:, 0], acceleration[:, 1], turning[:, 2] = right, forward, yaw_rate
    return Trace(
        acceleration, turning, *(np.tile(v, (steps, 1)) for v in ([0, 1.0, 0], [1.0, 0, 0]))
    )


def test_the_traces_score_as_in_the_older_official_script(data):
    folder = data / "bench2drive" / "comfort_synthetic"
    expected = json.loads((folder / "expected.json").read_text())
    traces = {name: read_trace(f"{folder}/{name}.metric_info.json") for name in expected}
    found = {name: comfort(each, old_rule=True) for name, each in traces.items()}
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("quantity", "bound"),
    [
        ("forward", 2.4),
        ("forward", -4.05),
        ("right", 4.89),
        ("right", -4.89),
        ("yaw_rate", -np.degrees(0.95)),
    ],
)
def test_each_bound_binds(quantity, bound):
    assert [comfort(trace(**{quantity: bound * by})) for by in (0.999, 1.001)] == [1, 0]


def test_the_old_rule_takes_degrees_for_radians_and_lets_the_yaw_rate_jump():
    assert [comfort(trace(yaw_rate=each), old_rule=True) for each in (0.94, 0.96)] == [1, 0]
    assert comfort(trace(yaw_rate=[-0.7] * 10 + [0.7] * 10), old_rule=True) == 1


def test_yaw_acceleration_is_the_slope_of_the_rate_before_smoothing():
    random, outcomes = np.random.default_rng(0), set()
    for rate in random.normal(0, 0.25, (100, 20)):
        slope = savgol_filter(rate, 7, 2, deriv=1, delta=0.1)
        expected = abs(slope).max() < 1.93 and abs(savgol_filter(rate, 7, 2)).max() < 0.95
        assert comfort(trace(yaw_rate=np.degrees(rate))) == expected
        outcomes.add(bool(expected))
    assert outcomes == {True, False}


@pytest.mark.parametrize(
    ("quantity", "slope"), [("forward", 4.13), ("right", 8.37), ("yaw_rate", np.degrees(1.93))]
)
def test_a_slope_takes_a_step_for_a_tenth_of_a_second(quantity, slope):
    ramp = np.arange(5) * 0.1 * slope
    assert [comfort(trace(5, **{quantity: ramp * by})) for by in (0.999, 1.001)] == [1, 0]


def test_steps_after_the_last_whole_block_are_dropped_and_a_nan_fails_its_block():
    assert comfort(trace(59, forward=[0] * 20 + [np.nan] + [0] * 19 + [99] * 19)) == 0.5


def test_the_filter_matrices_agree_with_filtering_each_series():
    random, outcomes = np.random.default_rng(0), set()
    for steps in random.integers(3, 21, 100):
        forward = random.normal(0, 0.6, steps)
        smooth = savgol_filter(forward, min(7, steps), 2)
        norm = savgol_filter(abs(forward), min(7, steps), 2)
        jerks = savgol_filter([smooth, norm], min(7, steps), 2, deriv=1, delta=0.1)
        expected = (abs(jerks).max(axis=1) < [4.13, 8.37]).all() and smooth.max() < 2.4
        assert comfort(trace(steps, forward)) == expected
        outcomes.add(bool(expected))
    assert outcomes == {True, False}
