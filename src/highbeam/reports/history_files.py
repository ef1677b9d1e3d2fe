"""The files that show the nightly history: two tables and the trend page."""

import io
from collections.abc import Sequence

import polars as pl

from highbeam.reports.history_report import render_history
from highbeam.schemas.history import METRICS, NIGHTS, Night
from highbeam.schemas.run import REPORT

_KEYS = pl.Schema({"date": pl.Date, "model": pl.String})
_TEXTS = ("benchmark", "status", "reason", "predictions", "run", "comparison")


def history_files(nights: Sequence[Night]) -> dict[str, bytes]:
    """The files by name. The same nights give the same bytes, and no nights give no files."""
    if not nights:
        return {}
    outcomes = pl.DataFrame(
        [
            (
                night.date,
                night.model,
                *(getattr(night, name) for name in _TEXTS),
                (night.baseline.rescored or night.baseline.run) if night.baseline else None,
                night.baseline.date if night.baseline else None,
            )
            for night in nights
        ],
        {
            **_KEYS,
            **dict.fromkeys(_TEXTS, pl.String),
            "baseline": pl.String,
            "baseline_date": pl.Date,
        },
        orient="row",
    )
    metrics = pl.DataFrame(
        [
            (night.date, night.model, *metric)
            for night in nights
            for metric in night.metrics.items()
        ],
        {**_KEYS, "metric": pl.String, "value": pl.Float64},
        orient="row",
    )
    return {NIGHTS: _parquet(outcomes), METRICS: _parquet(metrics), REPORT: render_history(nights)}


def _parquet(table: pl.DataFrame) -> bytes:
    buffer = io.BytesIO()
    table.write_parquet(buffer)
    return buffer.getvalue()
