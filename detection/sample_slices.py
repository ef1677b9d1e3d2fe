"""The slices that the columns of a run's samples define, for any benchmark."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from highbeam.detection.pairs import Indices


class Partition(NamedTuple):
    """Slices that do not overlap. `member_of` gives each row's slice, or `len(names)` for none."""

    names: Sequence[str]
    member_of: Indices


def partition_by(values: pl.Series) -> Partition:
    """A Boolean column is one slice, of its own name. Any other has `name=value` for each value.

    The slices of an Enum keep its order, and are there even when they are empty.
    """
    if values.dtype == pl.Boolean:
        return Partition([values.name], (~values.fill_null(False)).to_numpy().astype(np.int64))
    levels = values.dtype if isinstance(values.dtype, pl.Enum) else _levels(values)
    codes = values.cast(levels).to_physical().cast(pl.Int64).fill_null(len(levels.categories))
    return Partition([f"{values.name}={level}" for level in levels.categories], codes.to_numpy())


def sample_partitions(samples: pl.DataFrame) -> Iterator[Partition]:
    """One for each text or Boolean column that says something of the samples."""
    for values in samples.drop("sample"):
        if values.dtype in (pl.String, pl.Boolean) and values.null_count() < len(values):
            yield partition_by(values)


def members(member_of: Indices, slices: int) -> list[Indices]:
    """The rows of each slice, in their order."""
    order = np.argsort(member_of.astype(np.min_scalar_type(slices)), kind="stable")
    return np.split(order, np.bincount(member_of, minlength=slices + 1).cumsum()[:-1])[:slices]


def _levels(values: pl.Series) -> pl.Enum:
    return pl.Enum(values.drop_nulls().unique().sort())
