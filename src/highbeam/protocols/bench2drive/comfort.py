"""Comfort: whether the ego's motion stays within the bounds of human driving."""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

BLOCK_STEPS = 20
MIN_STEPS = 3
"""A parabola needs three points."""
_WINDOW = 7
_STEP_S = 0.1  # The official value, although the simulator steps by 0.05 s.

LONGITUDINAL_M_S2 = (-4.05, 2.40)
LATERAL_M_S2 = 4.89
JERK_M_S3 = 8.37
LONGITUDINAL_JERK_M_S3 = 4.13
YAW_RATE_RAD_S = 0.95
YAW_ACCELERATION_RAD_S2 = 1.93


class Trace(NamedTuple):
    """The ego's motion. Each field is (steps, 3), in the world frame, in m/s² and degrees/s."""

    acceleration: Floats
    angular_velocity: Floats
    forward_vector: Floats
    right_vector: Floats


def comfort(trace: Trace, *, old_rule: bool = False) -> float:
    """The share of 20-step blocks in which every sample is strictly within every bound.

    Steps after the last whole block are dropped, and a shorter trace is one block, of at least
    `MIN_STEPS`. A block with a NaN fails. The `old_rule` is that of Bench2Drive's earlier tables.
    """
    steps = min(len(trace.acceleration), BLOCK_STEPS)
    acceleration, turning, forward, right = (
        vectors[: len(vectors) // steps * steps].reshape(-1, steps, 3) for vectors in trace
    )
    planar = acceleration[..., :2]
    smooth, slope = _savitzky_golay(steps)
    with np.errstate(invalid="ignore", over="ignore"):
        longitudinal = (planar * forward[..., :2]).sum(-1) @ smooth
        lateral = (planar * right[..., :2]).sum(-1) @ smooth
        magnitude = np.hypot(planar[..., 0], planar[..., 1]) @ smooth
        # The older script takes degrees for radians, unwraps the rate as if it were an angle, and
        # does not bound its derivative. That is kept on purpose.
        yaw_rate = np.unwrap(turning[..., 2]) if old_rule else np.radians(turning[..., 2])
        within = (
            (longitudinal > LONGITUDINAL_M_S2[0])
            & (longitudinal < LONGITUDINAL_M_S2[1])
            & (abs(lateral) < LATERAL_M_S2)
            & (abs(magnitude @ slope) < JERK_M_S3)
            & (abs(longitudinal @ slope) < LONGITUDINAL_JERK_M_S3)
            & (abs(yaw_rate @ smooth) < YAW_RATE_RAD_S)
            & (old_rule | (abs(yaw_rate @ slope) < YAW_ACCELERATION_RAD_S2))
        )
    return float(within.all(axis=1).mean())


@cache
def _savitzky_golay(steps: int) -> tuple[Floats, Floats]:
    """The filter and its first derivative, as (steps, steps) matrices that multiply rows.

    They are SciPy's `savgol_filter`, which would take each worker most of a second to import: a
    parabola is fitted to the window round each step, or near the ends to the outermost one.
    """
    smooth, slope = np.zeros((2, steps, steps))
    window = min(_WINDOW, steps)
    for step in range(steps):
        near = np.arange(window) + np.clip(step - window // 2, 0, steps - window)
        parabola = np.linalg.pinv(np.vander((near - step) * _STEP_S, 3, increasing=True))
        smooth[near, step], slope[near, step] = parabola[:2]
    return smooth, slope
