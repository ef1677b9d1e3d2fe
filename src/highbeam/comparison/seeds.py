"""Several trainings of one model, which differ only in their seed, taken as one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import sqrt

import numpy as np
import polars as pl

from highbeam.comparison.replicates import Resampled
from highbeam.schemas.bootstrap import Replicates


def mean_figures(seeds: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """From tables like `slices.parquet`, one with their mean `value`, and its `spread`.

    That is the sample standard deviation. Both are null unless every seed has a value.
    """
    value = pl.col("value")
    whole = value.count() == len(seeds)
    return (
        pl.concat(seeds)
        .group_by("slice", "metric", maintain_order=True)
        .agg(
            pl.col("class", "labels").first(),
            pl.col("note").drop_nulls().first(),
            value=pl.when(whole).then(value.mean()),
            spread=pl.when(whole).then(value.std()),
        )
    )


@dataclass(frozen=True)
class OverSeeds:
    """The seeds' mean under the bootstrap's weights, which is also as uncertain as they differ.

    Drawing scenes alone would call one lucky training a better model. Drawing among two or three
    seeds would understate their spread, so each replicate moves by Student's distribution instead.
    """

    seeds: Sequence[Resampled]
    spreads: Mapping[str, float]
    entropy: Sequence[int]
    """Another for each model, so that their draws are independent."""

    @property
    def units(self) -> Sequence[str]:
        return self.seeds[0].units

    def labelled_units(self, metric: str) -> int:
        return max(each.labelled_units(metric) for each in self.seeds)

    def replicates(self) -> Replicates:
        drawn, count = [each.replicates() for each in self.seeds], len(self.seeds)
        means = {}
        for metric in set(self.spreads).intersection(*drawn):
            mean = np.mean([each[metric] for each in drawn], axis=0)
            student = np.random.default_rng(self.entropy).standard_t(count - 1, len(mean))
            means[metric] = mean + student * self.spreads[metric] / sqrt(count)
        return means
