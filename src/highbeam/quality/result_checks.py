"""Checks on results, which catch a bug before it is published."""

import polars as pl

from highbeam.schemas import checks
from highbeam.schemas.benchmark import Batch
from highbeam.schemas.checks import Finding


def check_counts(batch: Batch, records: pl.DataFrame) -> Finding:
    """Every object that passed the filters is one record, of `kind` label or prediction."""
    kept = {"label": batch.labels.height, "prediction": batch.predictions.height}
    recorded = {kind: int((records["kind"] == kind).sum()) for kind in kept}
    return Finding(
        checks.COUNTS_ADD_UP,
        examined=sum(kept.values()),
        failed=sum(abs(kept[kind] - recorded[kind]) for kind in kept),
        examples=tuple(
            f"{kept[kind]} {kind}s passed the filters, and {recorded[kind]} were recorded"
            for kind in kept
            if kept[kind] != recorded[kind]
        ),
    )


def check_matched_once(matches: pl.DataFrame) -> Finding:
    """`matches` has one row per true positive, with the columns that identify its label."""
    return checks.LABEL_MATCHED_ONCE.test(
        matches, ~pl.struct(pl.all()).is_first_distinct(), pl.struct(pl.all()).struct.json_encode()
    )
