"""Poses, and the pose at any time between recorded ones."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import scipy  # Loads scipy.spatial on first use.
from numpy.typing import ArrayLike, NDArray

from highbeam.formats.tables.times import NS_PER_SECOND

_LONGEST_GAP_S, _LONGEST_GAP_STEPS = 1, 10


class Pose(NamedTuple):
    """One rigid motion, or N of them: first the turn, then the shift."""

    shift: NDArray[np.float64]
    turn: scipy.spatial.transform.Rotation

    @classmethod
    def of(cls, values: ArrayLike) -> Pose:
        """From x, y and z, and then a quaternion's x, y, z and w."""
        array = np.array(values)
        return cls(array[..., :3], scipy.spatial.transform.Rotation.from_quat(array[..., 3:]))

    def then(self, outer: Pose) -> Pose:
        return Pose(outer.turn.apply(self.shift) + outer.shift, outer.turn * self.turn)

    def inverse(self) -> Pose:
        return Pose(-self.turn.inv().apply(self.shift), self.turn.inv())

    def values(self) -> NDArray[np.float64]:
        return np.concatenate([self.shift, self.turn.as_quat()], axis=-1)


class Trajectory(NamedTuple):
    """The `values` (N, 7) of poses, at rising `stamps` in nanoseconds."""

    stamps: NDArray[np.int64]
    values: NDArray[np.float64]

    def around(self, times: NDArray[np.int64]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """The poses before and after each time. At a stamp, or beyond an end, they are one."""
        before = self.stamps.searchsorted(times, "right") - 1
        return before.clip(0), self.stamps.searchsorted(times).clip(max=len(self.stamps) - 1)

    def at(self, times: NDArray[np.int64]) -> Pose:
        """Along a straight line, and by the shortest turn, between the poses on either side."""
        before, after = self.around(times)
        gaps = self.stamps[after] - self.stamps[before]
        share = np.where(gaps, (times - self.stamps[before]) / np.maximum(gaps, 1), 0)[:, None]
        start, end = Pose.of(self.values[before]), Pose.of(self.values[after])
        turn = (start.turn.inv() * end.turn).as_rotvec()
        turned = scipy.spatial.transform.Rotation.from_rotvec(share * turn)
        return Pose(start.shift + share * (end.shift - start.shift), start.turn * turned)

    def is_silent(self, times: NDArray[np.int64]) -> NDArray[np.bool_]:
        """Whether a time is beyond the ends, or in a gap so long that poses were lost."""
        before, after = self.around(times)
        step = np.median(np.diff(self.stamps)) if len(self.stamps) > 1 else 0
        longest = max(_LONGEST_GAP_S * NS_PER_SECOND, _LONGEST_GAP_STEPS * step)
        beyond = (times < self.stamps[0]) | (times > self.stamps[-1])
        return np.asarray(beyond | (self.stamps[after] - self.stamps[before] > longest))
