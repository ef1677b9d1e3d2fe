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


def test_the_traces_score_as_in_the_official_script(data):
    folder = data / "bench2drive" / "comfort_synthetic"
    expected = json.loads((folder / "expected.json").read_text())
    found = {name: comfort(read_trace(f"{folder}/{name}.metric_info.json")) for name in expected}
    assert found == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("quantity", "bound"),
    [("forward", 2.4), ("forward", -4.05), ("right", 4.89), ("right", -4.89), ("yaw_rate", -0.95)],
)
def test_each_bound_binds(quantity, bound):
    assert [comfort(trace(**{quantity: bound * by})) for by in (0.999, 1.001)] == [1, 0]


@pytest.mark.parametrize(("quantity", "jerk"), [("forward", 4.13), ("right", 8.37)])
def test_jerk_takes_a_step_for_a_tenth_of_a_second(quantity, jerk):
    ramp = np.arange(5) * 0.1 * jerk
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
