"""Digests of the truth that decides a score and that the match records do not hold.

A benchmark stores one per sample, in the column `TRUTH_DIGEST` of its samples, and runs whose
digests differ are not compared. Stored runs rely on them, so what goes into one must never change.
"""

import numpy as np
import polars as pl
import xxhash
from numpy.typing import ArrayLike

TRUTH_DIGEST = "truth_digest"


def digest(*arrays: ArrayLike) -> int:
    """An unsigned 64-bit hash of the arrays' bytes."""
    hasher = xxhash.xxh3_64()
    for array in arrays:
        hasher.update(np.ravel(array).data)
    return hasher.intdigest()


def with_digests(samples: pl.DataFrame, digests: ArrayLike) -> pl.DataFrame:
    return samples.with_columns(pl.Series(TRUTH_DIGEST, np.asarray(digests, np.uint64)))


def with_region_digests(
    samples: pl.DataFrame, owners: pl.Series, regions: pl.DataFrame
) -> pl.DataFrame:
    """Digests each sample's regions, whatever their order. `owners` are rows of `samples`."""
    rows = regions.to_numpy(order="c") + 0.0  # Turns -0.0 into 0.0.
    sums = np.zeros(samples.height, np.uint64)
    np.add.at(sums, owners.to_numpy(), np.array([digest(row) for row in rows], np.uint64))
    return with_digests(samples, sums)


def rounded(values: pl.Expr) -> pl.Expr:
    """For derived values, whose last digits depend on the form in which the truth was given."""
    return values.round(4).fill_nan(None)


def rounded_heading(yaw: pl.Expr) -> tuple[pl.Expr, pl.Expr]:
    """The cosine and the sine, in which pi and -pi are the same."""
    return rounded(yaw.cos()).alias("cos"), rounded(yaw.sin()).alias("sin")
