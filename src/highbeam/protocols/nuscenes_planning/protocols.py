"""The three published protocols. They share their metrics' names, and are not comparable."""

from collections.abc import Callable
from dataclasses import dataclass

from highbeam.protocols.nuscenes_planning import obstacles
from highbeam.protocols.nuscenes_planning.collisions import AsRectangle, OnGrid
from highbeam.protocols.nuscenes_planning.drives import Bools, Drives, Floats


@dataclass(frozen=True)
class Protocol:
    true_paths: Callable[[Drives], Floats]
    obstacles: Callable[[obstacles.Traffic], obstacles.Obstacles]
    vehicle: OnGrid | AsRectangle
    averages_steps: bool
    """Whether the figure at a time is the mean of all the steps until then, or the last alone."""
    counts_missing_steps: bool
    """Whether a step past the scene's end counts as perfect, or leaves its whole sample out."""

    def counted(self, drives: Drives) -> Bools:
        """Which key samples are in the figures."""
        return (drives.steps[:, -1] >= 0) | self.counts_missing_steps


PROTOCOLS = {
    "uniad": Protocol(
        Drives.true_paths_of_uniad,
        obstacles.of_uniad,
        OnGrid(flipped=False),
        averages_steps=False,
        counts_missing_steps=True,
    ),
    "vad": Protocol(
        Drives.true_paths,
        obstacles.of_vad,
        OnGrid(flipped=True),
        averages_steps=True,
        counts_missing_steps=False,
    ),
    "sparsedrive": Protocol(
        Drives.true_paths,
        obstacles.of_sparsedrive,
        AsRectangle(),
        averages_steps=True,
        counts_missing_steps=False,
    ),
}
