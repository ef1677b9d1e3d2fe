"""The checks that only a user's own tracks need."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from highbeam.plugin import Batch, Check, Finding, Totals
from highbeam.protocols.tracks.settings import TrackSettings
from highbeam.tracking import mistakes

TIME_UNKNOWN = Check(
    "time_unknown",
    "warning",
    "samples have a timestamp of unknown unit, so first_found_s and longest_gap_s are null",
    "Set timestamp_unit to s, ms, us or ns.",
)


def recognise_mistakes(batch: Batch, settings: TrackSettings) -> Batch:
    """Scores play no part in these metrics, so every prediction is evidence alike."""
    scored = mistakes.SCORED_BY[settings.criterion]
    recogniser = mistakes.recogniser(settings, scored, score=pl.lit(1.0))
    findings = [_as_for_tracks(each) for each in recogniser(batch).findings]
    return replace(batch, findings=findings)


def _as_for_tracks(finding: Finding) -> Finding:
    """Labels that are given twice block as `track_twice`. Under two ids they are two objects."""
    if finding.check.name != "duplicate_labels":
        return finding
    return replace(finding, check=replace(finding.check, severity="warning"))


def check_times(totals: Totals) -> Iterator[Finding]:
    yield TIME_UNKNOWN.test(
        totals.samples, pl.col("time_s").is_null(), "sample " + pl.col("sample")
    )
