"""What a run's scores put into its manifest and its folder."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import polars as pl

from highbeam.reports.run_report import render_run
from highbeam.reports.terminal import format_scores, headline_table
from highbeam.schemas import run
from highbeam.schemas.benchmark import Benchmark, Scores
from highbeam.schemas.checks import Judgement
from highbeam.schemas.errors import InputError
from highbeam.schemas.profile import METRICS, metrics_table, profile_file
from highbeam.storage import documents
from highbeam.storage.runs import Quality


def describe_run(
    run_id: str, benchmark: Benchmark[Any], scores: Scores, *, partial: bool
) -> dict[str, Any]:
    """The fields of a manifest that do not come from reading and matching."""
    if not scores.headline:
        raise InputError(f"{benchmark.name} has an empty headline. Name its main metric there.")
    settings, official = benchmark.settings, benchmark.official
    departures = settings.departures()
    return {
        "format_version": run.FORMAT_VERSION,
        "highbeam_version": version("highbeam"),
        "run_id": run_id,
        "created": datetime.now(UTC).isoformat(timespec="seconds"),
        "settings": settings.model_dump(mode="json"),
        "departures": departures,
        "official": official,
        "partial": partial,
        "headline": dict(scores.headline),
        "summary": format_scores(scores, departures if official else {}, partial=partial),
        "tables": [headline_table(scores), *scores.tables],
        "files": [],
    }


def run_files(
    benchmark: Benchmark[Any],
    manifest: run.Manifest,
    scores: Scores,
    judgement: Judgement,
    staged: Sequence[str],
) -> tuple[run.Manifest, Mapping[str, bytes | pl.DataFrame]]:
    """The files that are still to be written, and the manifest that lists them and the `staged`."""
    metrics = dict(scores.metrics)
    contents = {
        **scores.files,
        run.METRICS: documents.encode(metrics),
        run.QUALITY: documents.encode(Quality(True, judgement.verdicts)),
        profile_file(METRICS): metrics_table(metrics),
        **{
            f"validations/{n}.json": documents.encode(of) for n, of in judgement.validations.items()
        },
        run.REPORT: render_run(benchmark, manifest, scores, judgement.verdicts),
    }
    return replace(manifest, files=[*contents, *staged]), contents
