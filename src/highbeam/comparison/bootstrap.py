"""The seeded, paired bootstrap over independent units, such as scenes or routes."""

from collections.abc import Iterable, Iterator
from math import sqrt

import numpy as np
import scipy  # Loads scipy.special on first use, which an evaluation never comes to.
from numpy.typing import NDArray

from highbeam.schemas.bootstrap import Weights

REPLICATES = 1000
CONFIDENCE = 0.95

MIN_UNITS = 8
"""With fewer units, no bootstrap interval comes near its stated coverage."""

MIN_DEFINED = 0.9
"""The share of the replicates in which a metric must be defined to have an interval."""

_BATCH_CELLS = 1 << 24


def draw_weights(units: int, replicates: int = REPLICATES, seed: int = 0) -> Weights:
    """How often each unit comes up in `units` draws with replacement, for each replicate.

    Applying the same weights to both runs is what pairs them.
    """
    return np.concatenate(list(draw_batches(units, replicates, seed)))


def draw_batches(units: int, replicates: int, seed: int) -> Iterator[Weights]:
    """The rows of `draw_weights`, in batches that stay small however many the units are."""
    random, size = np.random.default_rng(seed), min(max(_BATCH_CELLS // units, 1), REPLICATES)
    for start in range(0, replicates, size):
        rows = min(size, replicates - start)
        yield random.multinomial(units, np.full(units, 1 / units), rows).astype(np.float64)


def too_few(units: int, unit: str) -> str:
    """The note of a figure whose labels lie in so few units that it has no interval."""
    return f"too few {unit}s for an interval: {units}, and it takes {MIN_UNITS}"


def interval(replicates: NDArray[np.float64], units: int) -> tuple[float, float] | None:
    """The expanded percentile interval. None with too few units, or too many NaN replicates.

    Plain percentiles are too narrow for few units, as a normal interval is beside Student's. So
    the tails are those at which a normal distribution would give Student's interval.
    """
    defined = replicates[np.isfinite(replicates)]
    if units < MIN_UNITS or len(defined) < MIN_DEFINED * len(replicates):
        return None
    tail = scipy.special.ndtr(
        sqrt(units / (units - 1)) * scipy.special.stdtrit(units - 1, (1 - CONFIDENCE) / 2)
    )
    low, high = np.quantile(defined, [tail, 1 - tail])
    return float(low), float(high)


def widening(units: int, comparisons: int) -> float:
    """How much wider each interval must be for all of them to hold together, by Bonferroni.

    The replicates are too few to show such far tails, so Student's distribution gives them.
    """
    tail = (1 - CONFIDENCE) / 2
    return float(
        scipy.special.stdtrit(units - 1, tail / comparisons)
        / scipy.special.stdtrit(units - 1, tail)
    )


def weighted_mean(values: NDArray[np.float64], weights: Weights) -> NDArray[np.float64]:
    """For each replicate, the mean of the units' values that are not NaN. Of none it is NaN."""
    known = ~np.isnan(values)
    with np.errstate(invalid="ignore"):
        return np.asarray((weights @ np.where(known, values, 0.0)) / (weights @ known))


def mean_of_known(values: Iterable[NDArray[np.float64]]) -> NDArray[np.float64]:
    """For each replicate, the mean of those values that are not NaN there. Of none it is NaN."""
    total, count = np.zeros(1), np.zeros(1)
    for each in values:
        known = ~np.isnan(each)
        total, count = total + np.where(known, each, 0), count + known
    return total / np.where(count, count, np.nan)
