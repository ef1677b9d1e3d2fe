"""A synthetic planner, which misjudges the vehicle's speed and drifts to one side."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec
import numpy as np

from highbeam.protocols.nuscenes_planning.drives import STEP_SECONDS
from highbeam.storage import files
from highbeam.synthetic.world import Scene


@dataclass(frozen=True)
class Planner:
    """`noise_m_s` is the spread of its error in each component of the velocity."""

    noise_m_s: float = 0.3
    seed: int = 0


def plan(planner: Planner, scene: Scene) -> dict[str, list[list[float]]]:
    """Each sample's path, with x right and y forward."""
    rng, samples = np.random.default_rng([planner.seed, scene.number, 4]), scene.samples
    ego, microseconds = samples["ego"].to_numpy(), samples["timestamp"].to_numpy()
    speed = 1e6 * np.linalg.norm(ego[-1] - ego[0]) / max(microseconds[-1] - microseconds[0], 1)
    velocities = rng.normal([0, speed], planner.noise_m_s, (samples.height, 2))
    paths = velocities[:, None] * STEP_SECONDS[:, None]
    return dict(zip(samples["sample"], paths.tolist(), strict=True))


def write_paths(planner: Planner, scenes: Iterable[Scene], path: str) -> None:
    paths = {sample: steps for scene in scenes for sample, steps in plan(planner, scene).items()}
    files.write(path, msgspec.json.encode(paths))
