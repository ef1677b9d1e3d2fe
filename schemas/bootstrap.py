"""What a benchmark supplies so that two of its runs can be compared with intervals."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Weights: TypeAlias = NDArray[np.float64]
"""Shape (replicates, units): how many times each unit counts. Whole numbers, zero included."""

Replicates: TypeAlias = Mapping[str, NDArray[np.float64]]
"""Each metric under each row of weights, shape (replicates,). NaN where it is undefined."""

OverClasses: TypeAlias = Callable[[Mapping[str, Replicates]], Replicates]

ACROSS = ""
"""Stands beside the classes' names for the figures of `Resampling.statistics_across`."""


def _only(parts: Mapping[str, Replicates]) -> Replicates:
    (metrics,) = parts.values()
    return metrics


@dataclass(frozen=True)
class Statistic:
    """The metrics of a run, or of a slice, as a function of how often each unit counts.

    A unit is what may be taken as independent, such as a scene. `units` names the columns of the
    weights, and must follow from the truth alone: sorted names will do. With weights of one,
    `under` gives the run's own metrics, and one that it leaves out has no interval. The work
    belongs in `under`, which is called a few times, each with many rows of weights.

    A metric needs labels in several units to have an interval. By default it has them in each unit
    on which `under` gives it a value. Where that is not so, `labelled` gives those units' numbers:
    under a metric's name for the metrics of one class, and under None for all the others.

    With `Resampling.by_class`, `under` gives any figures of one class, with the replicates on the
    last axis. `over_classes` then makes the metrics of those, and must hold on to no records.
    """

    units: Sequence[str]
    under: Callable[[Weights], Replicates]
    over_classes: OverClasses = _only
    labelled: Mapping[str | None, Collection[int]] | None = None


Statistics: TypeAlias = Mapping[str | None, Statistic]
"""That of the whole run, under None, and that of each slice."""
