"""Predictions that were written twice, which count as false positives."""

from collections.abc import Sequence

import polars as pl

from highbeam.schemas.checks import Check, Finding

DUPLICATE_PREDICTIONS = Check(
    "duplicate_predictions",
    "warning",
    "predictions repeat an earlier one of their sample exactly",
    "Each repeat is scored as a prediction of its own. Look for a copy of a file in the folder, "
    "results appended to older ones, or a distributed sampler that repeats samples.",
    tolerance=0.02,
    min_examined=10,
)


def check_duplicates(predictions: pl.DataFrame, key: Sequence[str], place: pl.Expr) -> Finding:
    """Rows are compared by a 64-bit hash of the columns `key`, which include the sample."""
    hashes = pl.lit(predictions.select(key).hash_rows())
    return DUPLICATE_PREDICTIONS.test(predictions, ~hashes.is_first_distinct(), place)
