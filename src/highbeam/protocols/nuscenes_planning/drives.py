"""Where the vehicle and the labelled objects really went, as seen from each key sample.

A key sample is one that is scored. Its frame is its lidar's, with x right and y forward. Step k is
the k-th sample after it. A path is (keys, STEPS, 2) positions in that frame, in metres.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray

from highbeam.protocols.nuscenes_planning.settings import (
    EGO_HEIGHT_M,
    SECONDS_PER_STEP,
    SPEED_EDGES_M_S,
    STANDING_M_S,
    STEPS,
    TURN_M,
)

Floats: TypeAlias = NDArray[np.float64]
Ints: TypeAlias = NDArray[np.int64]
Bools: TypeAlias = NDArray[np.bool_]

POSE = ("x", "y", "z", "qw", "qx", "qy", "qz")
STEP_SECONDS = SECONDS_PER_STEP * np.arange(1, STEPS + 1)


class Poses(NamedTuple):
    """(N, 3, 3) rotations and (N, 3) origins, which lead from N frames to their parents."""

    rotation: Floats
    origin: Floats

    @classmethod
    def of(cls, rows: pl.DataFrame, prefix: str = "") -> "Poses":
        numbers = rows.select(prefix + name for name in POSE).to_numpy()
        w, x, y, z = (numbers[:, 3:] / np.linalg.norm(numbers[:, 3:], axis=1, keepdims=True)).T
        rotation = [
            [1 - 2 * (y * y + z * z), 2 * (x * y - w * z), 2 * (x * z + w * y)],
            [2 * (x * y + w * z), 1 - 2 * (x * x + z * z), 2 * (y * z - w * x)],
            [2 * (x * z - w * y), 2 * (y * z + w * x), 1 - 2 * (x * x + y * y)],
        ]
        return cls(np.moveaxis(np.array(rotation), 2, 0).copy(), numbers[:, :3].copy())

    def outwards(self, points: ArrayLike) -> Floats:
        """One point, or one in each frame, in the parents' coordinates."""
        located: Floats = self.origin + (self.rotation @ np.asarray(points)[..., None])[..., 0]
        return located


@dataclass(frozen=True)
class Drives:
    """`frames` are the samples of whole scenes, in time order. `keys` are some of its rows."""

    frames: pl.DataFrame
    keys: Ints

    @cached_property
    def ego(self) -> Poses:
        """Each frame's vehicle on the map."""
        return Poses.of(self.frames, "ego_")

    @cached_property
    def mounting(self) -> Poses:
        """Each frame's lidar on its vehicle."""
        return Poses.of(self.frames, "sensor_")

    @cached_property
    def lidar(self) -> Poses:
        """Each frame's lidar on the map."""
        rotation = self.ego.rotation @ self.mounting.rotation
        return Poses(rotation, self.ego.outwards(self.mounting.origin))

    @cached_property
    def steps(self) -> Ints:
        """(keys, STEPS): the frame of each step, and -1 past the end of the scene."""
        return self._frames_after(np.arange(1, STEPS + 1))

    def seen_from(self, frames: Ints, points: Floats) -> Floats:
        """The x and y of points on the map, each in the lidar frame that `frames` names."""
        offsets = points - self.lidar.origin[frames]
        seen: Floats = np.einsum("...ij,...i->...j", self.lidar.rotation[frames, :, :2], offsets)
        return seen

    def seen_by_uniad(self, frames: Ints, sources: Ints, points: Floats) -> Floats:
        """Likewise, for points that belong to the frames `sources`.

        UniAD carries them across the map in single precision, which moves them by up to 0.2 mm.
        That is kept, because it can decide a cell.
        """
        exact, rounded = self.ego.origin, self.ego.origin.astype(np.float32)
        on_map = (points - exact[sources]).astype(np.float32) + rounded[sources]
        return self.seen_from(frames, on_map - rounded[frames] + exact[frames])

    def turned_into(self, frames: Ints, rotations: Floats) -> Floats:
        """Rotations on the map, each in the lidar frame that `frames` names."""
        return self.lidar.rotation[frames].swapaxes(-1, -2) @ rotations

    def true_paths(self) -> Floats:
        """Those of the lidar. A missing step is NaN."""
        paths = self.seen_from(self.keys[:, None], self.lidar.origin[self.steps])
        return np.where(self.steps[..., None] >= 0, paths, np.nan)

    def true_paths_of_uniad(self) -> Floats:
        """Those of the underside of a box that stands in for the vehicle, around the lidar."""
        undersides = self.lidar.outwards([0, 0, -EGO_HEIGHT_M / 2])[self.steps]
        paths = self.seen_by_uniad(self.keys[:, None], self.steps, undersides)
        return np.where(self.steps[..., None] >= 0, paths, np.nan)

    def speeds(self) -> Floats:
        """Since the sample before, in m/s. A scene's first sample takes its speed from the next."""
        before, following = self._frames_after(np.array([-1, 1])).T
        other = np.select([before >= 0, following >= 0], [before, following], self.keys)
        moved = self.seen_from(self.keys, self.lidar.origin[other])
        microseconds = self.frames["timestamp"].to_numpy()
        seconds = np.abs(microseconds[other] - microseconds[self.keys]) / 1e6
        speeds: Floats = np.hypot(*moved.T) / np.where(seconds > 0, seconds, np.inf)
        return speeds

    def straight_paths(self) -> Floats:
        """Straight on at the present speed, which needs no perception at all."""
        forward = np.outer(self.speeds(), STEP_SECONDS)
        return np.stack([np.zeros_like(forward), forward], axis=2)

    def describe_keys(self) -> pl.DataFrame:
        """Each key's `manoeuvre`, by the last step that it has, and its speed with its band."""
        last = (self.steps >= 0).sum(axis=1) - 1
        x, y = self.true_paths()[np.arange(len(last)), last].T
        standing = np.hypot(x, y) < STANDING_M_S * STEP_SECONDS[last]
        manoeuvre = np.select(
            [last < 0, standing, x <= -TURN_M, x >= TURN_M],
            ["", "standing", "left", "right"],
            "straight",
        )
        return pl.DataFrame({"manoeuvre": manoeuvre, "speed_m_s": self.speeds()}).with_columns(
            pl.col("manoeuvre").replace("", None),
            speed=pl.lit(pl.Series(SPEED_BANDS)).gather(
                pl.sum_horizontal(pl.col("speed_m_s") >= edge for edge in SPEED_EDGES_M_S)
            ),
        )

    def _frames_after(self, counts: Ints) -> Ints:
        scene, frames = self.frames["scene"].rle_id().to_numpy(), self.keys[:, None] + counts
        within = np.clip(frames, 0, len(scene) - 1)
        return np.where((frames == within) & (scene[within] == scene[self.keys, None]), frames, -1)


SPEED_BANDS = [
    *(f"{low}-{high}" for low, high in zip((0, *SPEED_EDGES_M_S), SPEED_EDGES_M_S, strict=False)),
    f"{SPEED_EDGES_M_S[-1]}+",
]
